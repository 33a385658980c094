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
    if flags & (os.O_ACCMODE | os.O_TRUNC):
        raise Refusal(errno.EACCES)


def json_lines(records: Iterable[object]) -> str:
    return "".join(to_json(record) + "\n" for record in records)


class Bytes(Handle):
    def __init__(self, data: Data, is_cached: bool = False) -> None:
        self.data, self.is_cached = data, is_cached

    async def read(self, offset: int, size: int) -> bytes:
        return self.data[offset : offset + size]


class Snapshot(Node):
    """A file that is made when it is looked up, so that its size is true.

    While it is open, a lookup gives another node: a reader's size must not change under it.
    """

    is_transient = has_lasting_attributes = True  # Each lookup brings new ones.

    def __init__(
        self, text: Callable[[], str | Data], settle: Callable[[], Awaitable[None]] | None = None
    ) -> None:
        self._text, self._settle = text, settle
        self._data: Data = b""
        self._readers = 0

    async def refresh(self) -> None:
        if self._settle:
            await self._settle()
        if not self._readers:
            self.take()

    def take(self) -> None:
        text = self._text()
        data = text.encode() if isinstance(text, str) else text
        if data != self._data:
            self._data, self.size, self.mtime = data, len(data), time.time_ns()

    def reader(self) -> Handle:
        return Bytes(self._data)

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        handle = self.reader()
        self._readers += 1
        self.is_spent = True
        handle.release = self._closed  # type: ignore[method-assign]
        return handle

    def _closed(self) -> None:
        self._readers -= 1
        self.is_spent = self._readers > 0
