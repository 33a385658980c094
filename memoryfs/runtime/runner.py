"""Running the user's programs beside the mail: never in its way, and never twice at once."""

import fcntl
import logging
import os
import signal
import subprocess
import sys
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from math import inf
from typing import IO, NamedTuple

import trio

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.runtime import keeper

log = logging.getLogger(__name__)

_LOCK_POLL_SECONDS = 0.05
_LAST_WORDS_SECONDS = 0.1
_READ_PAUSE_SECONDS = 0.005  # A flood then waits for us, instead of keeping the loop busy.


class Outcome(NamedTuple):
    """How a run of a program ended, and what it printed."""

    fault: str = ""
    output: bytes = b""  # the end of what it printed
    status: int | None = None  # None unless it started and ended by itself

    @property
    def complaint(self) -> str:
        """One line: the fault and the program's last words. Empty if all went well."""
        said = one_line(self.output[-300:].decode(errors="replace"))
        return f"{self.fault}: {said}" if self.fault and said else self.fault


class Runner:
    """Runs the user's programs in the background, one job at a time for each key."""

    def __init__(self, nursery: trio.Nursery) -> None:
        self._nursery = nursery
        self.running: set[Hashable] = set()
        self._wanted: set[Hashable] = set()

    def request(self, key: Hashable, job: Callable[[], Awaitable[None]]) -> None:
        """Have the key's job done soon. Any number of requests during a run give one more."""
        self._wanted.add(key)
        if key not in self.running:
            self.running.add(key)
            self._nursery.start_soon(self._repeat, key, job)

    async def run(
        self,
        argv: Sequence[str],
        environment: Mapping[str, str],
        timeout: float,
        folder: str = "/",
        stdin: IO[bytes] | int = subprocess.DEVNULL,
        lock: int | None = None,
    ) -> Outcome:
        """Run a program in its own process group, which a timeout (0 is none) or a cancel ends.

        What it leaves running when it exits by itself is its own affair. A `lock` from
        `locked` is held until the program ends, and the timeout holds, even if we are killed.
        """
        if lock is not None:
            terms = map(str, (os.getpid(), lock, timeout or inf))
            argv = [sys.executable, "-I", "-S", keeper.__file__, *terms, *argv]
        try:
            process = await trio.lowlevel.open_process(
                argv,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=environment,
                cwd=folder,
                start_new_session=True,
                pass_fds=[] if lock is None else [lock],
            )
        except (OSError, ValueError) as error:
            return Outcome(f"could not start: {error}")
        output, ended = bytearray(), trio.Event()
        self._nursery.start_soon(_collect, process, output, ended)
        try:
            with trio.move_on_after(timeout or inf):
                await process.wait()
        finally:
            if (status := process.returncode) is None:
                await _stop(process)
        with trio.move_on_after(_LAST_WORDS_SECONDS):
            await ended.wait()
        return Outcome(_fault(status, timeout), bytes(output), status)

    async def _repeat(self, key: Hashable, job: Callable[[], Awaitable[None]]) -> None:
        while key in self._wanted:
            self._wanted.remove(key)
            try:
                await job()
            except (OSError, Refusal) as error:
                log.warning("cannot run for %s: %s", key, error)
        self.running.remove(key)


@asynccontextmanager
async def locked(path: str) -> AsyncIterator[int]:
    """Wait until no run holds this lock file, not even a dead server's, and give the lock."""
    with open(path, "w") as file:
        while True:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                await trio.sleep(_LOCK_POLL_SECONDS)
        try:
            yield file.fileno()
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)  # The keeper's copy closes only a moment later.


def append_to_log(path: str, text: bytes) -> None:
    """Append to a log, first moving it to `path`.1 if it would pass its limit."""
    with suppress(OSError):  # The disk may be full.
        if os.path.exists(path) and os.path.getsize(path) + len(text) > limits.LOG_BYTES:
            os.replace(path, f"{path}.1")
        with open(path, "ab") as file:
            file.write(text[-limits.LOG_BYTES :])


async def _collect(process: trio.Process, output: bytearray, ended: trio.Event) -> None:
    """Keep the end of the process's output.

    This outlasts the process, so that a child left behind does not die of a closed pipe.
    """
    assert process.stdout
    async with process.stdout:
        async for chunk in process.stdout:
            output += chunk
            del output[: -limits.LOG_BYTES]
            await trio.sleep(_READ_PAUSE_SECONDS)
    ended.set()


async def _stop(process: trio.Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, number)
        with trio.move_on_after(keeper.GRACE_SECONDS, shield=True):
            await process.wait()


def _fault(status: int | None, timeout: float) -> str:
    if status is None:
        return f"was stopped after {timeout:g} s"
    if status < 0:
        return f"was killed by signal {-status}"
    return f"exited with status {status}" if status else ""
