"""`post_new_command`: the user's program, run after new mail by the server or by notmuch's hook."""

import fcntl
import os
import sys

import trio

from memoryfs.base.clock import now, when
from memoryfs.base.config import Config
from memoryfs.base.home import Home
from memoryfs.base.variables import SYSTEM_PATH
from memoryfs.catalog.events import MailReceived
from memoryfs.runtime.runner import Outcome, Runner, append_to_log, locked
from memoryfs.runtime.syncer import Syncer

_SECONDS = 300


class PostNew:
    """Runs `post_new_command` in the server, once new mail is on disk."""

    def __init__(self, home: Home, config: Config, syncer: Syncer, runner: Runner) -> None:
        self._home = home
        self._config = config
        self._syncer = syncer
        self._runner = runner

    def mail_received(self, event: MailReceived) -> None:
        if self._config.settings.post_new_command:
            self._runner.request("post_new_command", self._run_once_synced)

    async def _run_once_synced(self) -> None:
        await self._syncer.flush()
        async with locked(f"{self._home.state}/post-new.running") as lock:
            if command := self._config.settings.post_new_command:
                await _run(self._runner, self._home, command, lock)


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


def _run_for_hook(home: Home, command: str) -> None:
    """Run the command for notmuch's hook, each of whose calls is a process of its own.

    One process runs the command, one waits to run it next, and any others exit at once.
    """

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
    _run_for_hook(Home(sys.argv[1]), sys.argv[2])
