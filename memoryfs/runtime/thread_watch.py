"""Watching, through /proc, a thread that is blocked in a request to the mount."""

import os
import re
from contextlib import ExitStack, suppress
from io import FileIO

from memoryfs.runtime.proc import read_proc

# Either file changes when a sleeping thread has run. The first takes half as long to read.
_PULSE = "schedstat" if os.path.exists("/proc/self/schedstat") else "stat"


_signal_sets = re.compile(rb"SigPnd:\s*(\w+)\s+ShdPnd:\s*(\w+)\s+SigBlk:\s*(\w+)")


class WatchedThread:
    """Tells whether a thread is asleep or has a signal pending.

    Its files in /proc stay open, which makes each check several times cheaper.
    """

    def __init__(self, id: int) -> None:
        self.id = id
        with ExitStack() as files:
            self._stat, self._pulse = (
                files.enter_context(FileIO(f"/proc/{id}/task/{id}/{name}")).fileno()
                for name in ("stat", _PULSE)
            )
            self.close = files.pop_all().close
        self._pulse_asleep: bytes | None = None

    def state(self) -> bytes:
        """Give the thread's state letter from /proc, or X if it is gone."""
        return _start_of(self._stat).rpartition(b") ")[2][:1] or b"X"

    def is_asleep(self) -> bool:
        pulse = _start_of(self._pulse)
        if pulse != self._pulse_asleep and self.state() == b"S":
            self._pulse_asleep = pulse
        return pulse == self._pulse_asleep

    def has_signal(self) -> bool:
        """Whether a signal that the thread does not block is pending, or the thread is gone."""
        found = _signal_sets.search(read_proc(f"{self.id}/status"))
        return not found or bool((int(found[1], 16) | int(found[2], 16)) & ~int(found[3], 16))


def holders_of_files_in(mount: str) -> list[int]:
    """List the processes that have a file open on the mount.

    This finds the reader when the opener has left its descriptor to an orphan.
    """
    found = []
    for process in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError):
            links = (os.readlink(entry) for entry in list(os.scandir(f"/proc/{process}/fd")))
            if any(link.startswith(f"{mount}/") for link in links):
                found.append(int(process))
    return found


def _start_of(descriptor: int) -> bytes:
    try:
        return os.pread(descriptor, 64, 0)
    except ProcessLookupError:
        return b""
