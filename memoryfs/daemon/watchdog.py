"""Ending a server that is alive and no longer answers, so that it can be started again."""

import os
import select
import signal
import sys
import threading
import time
from contextlib import suppress

from memoryfs.base import linux
from memoryfs.base.home import Home
from memoryfs.daemon import probe

SILENT_SECONDS = 30
WORKING_SECONDS = 600  # Work that never ends is a fault too.


class Silence:
    """Counts the seconds for which a server has not answered.

    It counts looks and reads no clock, so time in which the machine slept is left out.
    """

    def __init__(self) -> None:
        self.seconds = self._idle_seconds = 0

    def add_second(self, state: str) -> None:
        """Count one more silent second. In `state` R or D the server computes or awaits a disk."""
        self.seconds += 1
        self._idle_seconds = 0 if state in ("R", "D") else self._idle_seconds + 1

    @property
    def is_too_long(self) -> bool:
        return self._idle_seconds >= SILENT_SECONDS or self.seconds >= WORKING_SECONDS


def watch(pid: int, home: str, mount: str) -> threading.Thread:
    """Start a thread that watches the server until that has ended, and kills it if it hangs."""
    arguments = pid, linux.pidfd_open(pid), Home(home), mount
    thread = threading.Thread(target=_kill_when_silent, args=arguments, daemon=True)
    thread.start()
    return thread


def _kill_when_silent(pid: int, ended: int, home: Home, mount: str) -> None:
    silence, question = Silence(), _ask(mount)
    while not select.select([ended], [], [], 1)[0]:
        # Until a server has mounted, the bare folder answers: a start may take any time.
        if question.is_alive() or probe.is_stopped(pid):
            silence.add_second(probe.process_state(pid))
            if silence.seconds == probe.PATIENCE_SECONDS:
                with suppress(OSError):  # Hooks around a tool then stop waiting for the mount.
                    home.silence_mark(pid).touch()
        else:
            if silence.seconds:
                _unmark(home, pid)
            silence, question = Silence(), _ask(mount)
        if silence.is_too_long:
            cause = f"the server did not answer for {silence.seconds} s, and is replaced"
            with suppress(OSError), open(f"{home.logs}/server.log", "a") as log:
                print(time.strftime("%F %T"), f"WARNING memoryfs.watchdog: {cause}", file=log)
            os.kill(pid, signal.SIGKILL)
            break
    _unmark(home, pid)
    os.close(ended)


def _unmark(home: Home, pid: int) -> None:
    with suppress(OSError):
        home.silence_mark(pid).unlink()


def _ask(mount: str) -> threading.Thread:
    """Start a thread that lives until the mount has answered."""

    def ask() -> None:
        with suppress(OSError):
            os.statvfs(mount)

    question = threading.Thread(target=ask, daemon=True)
    question.start()
    return question


if __name__ == "__main__":
    watch(int(sys.argv[1]), *sys.argv[2:]).join()
