"""What /proc says of the process behind a request."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from memoryfs.base import linux

_PF_SIGNALED = 0x400
# Fields of /proc/PID/stat, counted from after the name.
_STATE = 0
_PARENT = 1
_FLAGS = 6
_START_TIME = 19
_EXIT_CODE = 49
_MOST_WATCHED = 32


def read_proc(path: str) -> bytes:
    """Read a file below /proc. The result is empty if the process is gone."""
    try:
        descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
        try:
            return os.read(descriptor, 65536)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


@lru_cache(8)  # One send asks three times, and several may be under way.
def process_of(thread: int) -> int:
    """Give the pid of the process that a thread belongs to."""
    try:
        os.close(linux.pidfd_open(thread))  # Far cheaper than /proc, and works only for a process.
    except OSError:
        found = re.search(rb"\nTgid:\s*(\d+)", read_proc(f"{thread}/status"))
        return int(found[1]) if found else thread
    return thread


def is_dying_of_signal(process: int) -> bool:
    return _fatal_signal(process) is not None


def _fatal_signal(process: int) -> int | None:
    fields = read_proc(f"{process}/stat").rpartition(b") ")[2].split()
    if fields and int(fields[_FLAGS]) & _PF_SIGNALED:
        return int(fields[_EXIT_CODE]) & 0x7F
    return None


def children_of(thread: int) -> list[int]:
    """List the processes that a thread has started, newest first."""
    return [int(each) for each in read_proc(f"{thread}/task/{thread}/children").split()[::-1]]


def with_descendants(threads: list[int]) -> list[int]:
    """These threads and what they have started, as far as it is cheap to watch."""
    family = threads[:_MOST_WATCHED]
    for member in family:
        family += children_of(member)[: _MOST_WATCHED - len(family)]
    return family


class Offspring:
    """The processes that a thread starts from now on, which inherit the files it has open."""

    def __init__(self, thread: int) -> None:
        self._thread = thread
        self._passed_over = set(children_of(thread))

    def has_new_victim(self) -> bool:
        """Whether a signal is ending one more of them. SIGPIPE is how pipelines end anyway."""
        young = [each for each in children_of(self._thread) if each not in self._passed_over]
        victims = {
            each
            for each in with_descendants(young)
            if each not in self._passed_over and _fatal_signal(each) not in (None, signal.SIGPIPE)
        }
        self._passed_over |= victims
        return bool(victims)


class Process(NamedTuple):
    """One process, told from a later one with the same pid by when it started."""

    pid: int
    born: int  # in ticks since boot

    @property
    def has_ended(self) -> bool:
        """Whether the process is gone. It is never true of `UNSEEN`, which /proc cannot show."""
        return find_process(self.pid) != self


UNSEEN = Process(0, 0)  # stands for a process in another pid namespace


def find_process(pid: int) -> Process:
    """The live process with this pid, or `UNSEEN`."""
    return next(lineage(pid), (UNSEEN, ""))[0]


def lineage(pid: int) -> Iterator[tuple[Process, str]]:
    """The process, if it lives, and then its ancestors, each with its name."""
    while pid:
        start, _, rest = read_proc(f"{pid}/stat").rpartition(b")")
        fields = rest.split()
        if not fields or fields[_STATE] == b"Z":
            return
        yield Process(pid, int(fields[_START_TIME])), os.fsdecode(start.partition(b"(")[2])
        pid = int(fields[_PARENT])


def shares_pids(caller: int) -> bool:
    """Whether the caller is in our pid namespace, as one in a container may not be."""
    with suppress(OSError):
        return os.path.samefile(f"/proc/{caller}/ns/pid", "/proc/self/ns/pid")
    return False
