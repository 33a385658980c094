"""`post_new_command`: the user's program, run after new mail by the server or by notmuch's hook."""

import fcntl
import os
import sys
from contextlib import suppress

import trio

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import now, when
from memoryfs.base.variables import SYSTEM_PATH
from memoryfs.maildirs.store import Store
from memoryfs.runtime.runner import Outcome, Runner, append_to_log, locked

_SECONDS = 300


def run_after_mail(store: Store, runner: Runner) -> None:
    async def job() -> None:
        with suppress(Refusal):  # One path that cannot be synced must not stop it for all mail.
            await store.syncer.flush()
        async with locked(f"{store.home.state}/post-new.running") as lock:
            if command := store.settings.post_new_command:
                await _run(runner, store.home, command, lock)

    def observe(what: str, *_: object) -> None:
        if store.settings.post_new_command and what == "received":
            runner.request("post_new_command", job)

    store.filing.observers.append(observe)


async def _run(runner: Runner, home: Home, command: str, lock: int) -> None:
    environment = {
        "HOME": os.path.expanduser("~"),
        "PATH": SYSTEM_PATH,
        "MEMORYFS_IN_POST_NEW_COMMAND": "1",
    }
    if config := os.environ.get("NOTMUCH_CONFIG"):
        environment["NOTMUCH_CONFIG"] = os.path.abspath(config)
    outcome = Outcome("is not an absolute path")
    if os.path.isabs(command):
        outcome = await runner.run([command], environment, _SECONDS, lock=lock)
    verdict = f"{when(now())} {command} {outcome.fault}\n" if outcome.fault else ""
    append_to_log(f"{home.logs}/post-new.log", outcome.output + os.fsencode(verdict))


def _run_in_turn(home: Home, command: str) -> None:
    """For the hook, each of whose calls is a process: one runs, one waits, and the rest leave."""

    async def run(lock: int) -> None:
        async with trio.open_nursery() as nursery:
            await _run(Runner(nursery), home, command, lock)
            nursery.cancel_scope.cancel()

    home.prepare()
    locks = f"{home.state}/post-new"
    with open(f"{locks}.waiting", "w") as waiting, open(f"{locks}.running", "w") as running:
        try:
            fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return
        fcntl.flock(running, fcntl.LOCK_EX)
        waiting.close()
        trio.run(run, running.fileno())


if __name__ == "__main__":
    _run_in_turn(Home(sys.argv[1]), sys.argv[2])
