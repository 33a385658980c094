"""Read-only files whose content the server makes."""

import errno
import os
import time
from collections.abc import Awaitable, Callable, Iterable

from memoryfs.base.refusal import Refusal
from memoryfs.catalog.rows import to_json
from memoryfs.runtime.workers import Data
from memoryfs.tree.node import Handle, Node


def refuse_writing(flags: int) -> None:
    """Raise EACCES if these open flags would write or truncate."""
    if flags & (os.O_ACCMODE | os.O_TRUNC):
        raise Refusal(errno.EACCES)


def json_lines(records: Iterable[object]) -> str:
    return "".join(to_json(record) + "\n" for record in records)


class Bytes(Handle):
    """An open file whose whole content is in memory."""

    def __init__(self, data: Data, is_cached: bool = False) -> None:
        self.data = data
        self.is_cached = is_cached

    async def read(self, offset: int, size: int) -> bytes:
        return self.data[offset : offset + size]


class Snapshot(Node):
    """A file that is made when it is looked up, so that its size is true.

    While it is open, a lookup gives another node: a reader's size must not change under it.
    """

    is_transient = True
    has_lasting_attributes = True  # Each lookup sends the kernel new attributes anyway.

    def __init__(
        self, text: Callable[[], str | Data], settle: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._text = text
        self._settle = settle
        self._data: Data = b""
        self._readers = 0

    async def refresh(self) -> None:
        if self._settle:
            await self._settle()
        if not self._readers:
            self.take()

    def take(self) -> None:
        """Make the content anew, and set the size and time to match."""
        text = self._text()
        data = text.encode() if isinstance(text, str) else text
        if data != self._data:
            self._data = data
            self.size = len(data)
            self.mtime = time.time_ns()

    def reader(self) -> Handle:
        """Return a handle that reads the content as it was last taken."""
        return Bytes(self._data)

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        handle = _SnapshotHandle(self, self.reader())
        self._readers += 1
        self.is_spent = True
        return handle

    def closed(self) -> None:
        self._readers -= 1
        self.is_spent = self._readers > 0


class _SnapshotHandle(Handle):
    """An open snapshot, which tells its node when it is closed."""

    def __init__(self, snapshot: Snapshot, content: Handle) -> None:
        self._snapshot = snapshot
        self._content = content

    async def read(self, offset: int, size: int) -> bytes:
        return await self._content.read(offset, size)

    def release(self) -> None:
        self._snapshot.closed()
