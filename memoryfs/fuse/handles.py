"""Open files and folders."""

import errno
import os
from itertools import islice

import pyfuse3
import trio

from memoryfs.base.refusal import Refusal
from memoryfs.fuse.signals import BlockedRead, Signals
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.readers import WaitingReader


class OpenFile:
    """One open of a file: the tree's handle, and the reads and polls that wait for it."""

    def __init__(self, inode: int, handle: Handle, flags: int, opener: int) -> None:
        self.inode = inode
        self.handle = handle
        self.opener = opener  # a thread's id
        self._may_block = not flags & os.O_NONBLOCK
        self._has_blocked = False
        self._sleepers: list[trio.Event] = []
        self._poller: pyfuse3.PollHandle | None = None
        self.failure: Refusal | None = None
        if isinstance(handle, WaitingReader):
            handle.on_change = self.wake

    def wake(self) -> None:
        """Make the blocked reads and the poll look at the handle again."""
        for sleeper in self._sleepers:
            sleeper.set()
        self._sleepers.clear()
        if poller := self._poller:
            self._poller = None
            poller.notify()

    def is_readable(self, poller: pyfuse3.PollHandle | None) -> bool:
        self._poller = poller or self._poller
        try:
            return bool(self.failure) or self.handle.is_ready(False)
        except Refusal:  # The read will report it.
            return True

    async def wait(self, signals: Signals, mount: str) -> None:
        """Return when the handle is ready, or raise."""
        if not self._may_block:
            raise Refusal(errno.EAGAIN)
        blocked = BlockedRead(self.opener, mount, self.wake, is_first=not self._has_blocked)
        self._has_blocked = True
        signals.add(blocked)
        try:
            while not self.failure and not blocked.is_interrupted:
                self._sleepers.append(sleeper := trio.Event())
                await sleeper.wait()
                if not self.failure and self.handle.is_ready(True) and not blocked.is_interrupted:
                    if not blocked.has_ended():
                        return
                    break
            raise self.failure or Refusal(errno.EINTR)
        finally:
            signals.remove(blocked)


class OpenFolder:
    """A listing in progress. A position in it is the number of entries given before."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        self._entries: Entries = iter(())
        self._start = 0
        self._recent: list[tuple[bytes, Node]] = []  # The kernel may ask for some of them again.

    def resume(self, position: int) -> Entries:
        if not position or not self._start <= position <= self._start + len(self._recent):
            self._entries = islice(self._folder.entries(), position, None)
            self._recent = []
        else:
            del self._recent[: position - self._start]
        self._start = position
        recent = self._recent
        yield from recent
        for entry in self._entries:
            recent.append(entry)
            yield entry
