"""Ending blocked reads whose process got a signal.

pyfuse3 never hears of FUSE_INTERRUPT, so until we answer, not even SIGKILL ends such a reader.
"""

from collections.abc import Callable
from contextlib import suppress

import trio

from memoryfs.runtime.proc import with_descendants
from memoryfs.runtime.thread_watch import WatchedThread, holders_of_files_in
from memoryfs.runtime.time_slices import TimeSlice

_LOOK_SECONDS = 0.075
_FIRST_LOOK_SECONDS = 0.002
_ENDED = b"ZX"  # the states in /proc of a zombie and of a dead thread


class BlockedRead:
    """Watches the threads that may be waiting in one blocked read.

    A read request does not say who reads, so these are the file's opener and its descendants.
    """

    def __init__(self, opener: int, mount: str, wake: Callable[[], None], is_first: bool) -> None:
        self._wake = wake
        self._is_first = is_first
        self.is_interrupted = False
        self._threads: dict[int, WatchedThread] = {}
        for thread in with_descendants([opener]):
            self._watch(thread)
        if opener and opener not in self._threads:
            for process in holders_of_files_in(mount):
                self._watch(process)

    def close(self) -> None:
        for thread in self._threads.values():
            thread.close()

    def look(self) -> None:
        """Interrupt the read if a watched thread has ended or got a signal.

        This is cheap while the reader sleeps, because a signal moves it to state D.
        """
        for thread in self._threads.values():
            if thread.is_asleep():
                continue
            # A reader that splices is in D from the start, behind a readahead. The kernel has only
            # a few slots for those, and releases wait for one too. So we fail its first read,
            # and the kernel asks again without readahead.
            state = thread.state()
            if state in _ENDED or (state == b"D" and self._is_first) or thread.has_signal():
                self.is_interrupted = True
                self._wake()

    def has_ended(self) -> bool:
        """Return whether the reader has died or got a signal.

        Ask just before answering, or a killed reader would swallow what it is given.
        """
        states = ((thread, thread.state()) for thread in self._threads.values())
        return any(s in _ENDED or (s != b"S" and thread.has_signal()) for thread, s in states)

    def _watch(self, id: int) -> None:
        with suppress(OSError):
            thread = WatchedThread(id)
            if id in self._threads or thread.state() in _ENDED:
                thread.close()
            else:
                self._threads[id] = thread


class Signals:
    """Polls all blocked reads for signals: each soon after it blocks, and then at intervals."""

    def __init__(self) -> None:
        self.blocked: set[BlockedRead] = set()
        self._new: list[BlockedRead] = []
        self._arrival = trio.Event()

    def add(self, blocked: BlockedRead) -> None:
        self.blocked.add(blocked)
        self._new.append(blocked)
        self._arrival.set()

    def remove(self, blocked: BlockedRead) -> None:
        self.blocked.discard(blocked)
        blocked.close()

    async def run(self) -> None:
        next_round = trio.current_time()
        while True:
            with trio.move_on_at(next_round if self.blocked else float("inf")):
                await self._arrival.wait()
                await trio.sleep(_FIRST_LOOK_SECONDS)
            due = self.blocked.intersection(self._new)
            self._new = []
            self._arrival = trio.Event()
            if trio.current_time() >= next_round:
                due = self.blocked
                next_round = trio.current_time() + _LOOK_SECONDS
            time_slice = TimeSlice()
            for blocked in list(due):
                if blocked in self.blocked:
                    blocked.look()
                    await time_slice.give_way()
