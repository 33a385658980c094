"""Files that give each reader a text of its own: doorbell, changed, next and receipts."""

import errno
import os
import stat
from collections.abc import Callable

from memoryfs.attention.claims import BUDGET
from memoryfs.attention.overview import receipt, receipts_text
from memoryfs.attention.pager import Pager
from memoryfs.base.refusal import Refusal
from memoryfs.runtime.workers import Data
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.node import Handle, Node
from memoryfs.tree.services import Services

# Sizes are upper bounds. A size of 0 would make `cat`s that splice, and Node, read nothing.
LINE_SIZE = 4096  # small enough that `tail` reads from the start


class Reader(Handle):
    """An open file that gives one text.

    The text counts as delivered once all of it is read or, if the file is writable, on `ack`.
    """

    is_listener = False
    size_bound = LINE_SIZE
    opener = 0  # the thread that opened it

    def __init__(self, services: Services, pager: Pager, flags: int) -> None:
        self.services = services
        self.pager = pager
        self._needs_ack = flags & os.O_ACCMODE == os.O_RDWR
        self.text: Data | None = None
        self._given = 0
        self._is_delivered = False

    async def start(self) -> None:
        """Make the text at open if that needs no waiting, so that its size is true."""
        self.text = await self.make_text()

    async def make_text(self) -> Data:
        raise NotImplementedError

    async def delivered(self) -> None:
        pass

    async def read(self, offset: int, size: int) -> bytes:
        if self.text is None:
            self.text = await self.make_text()
        if offset <= self._given:
            self._given = max(self._given, offset + size)
        if self._given >= len(self.text) and not self._needs_ack:
            await self._finish()
        return self.text[offset : offset + size]

    async def write(self, offset: int, data: bytes) -> None:
        if data.strip().lower() not in (b"ack", b"") or not self._given:
            raise Refusal(errno.EINVAL)
        if data.strip():
            await self._finish()

    async def _finish(self) -> None:
        if not self._is_delivered:
            self._is_delivered = True
            await self.delivered()


class WaitingReader(Reader):
    """A reader whose read blocks until `is_due`, or until its box is stopped, renamed or gone."""

    def __init__(self, services: Services, pager: Pager, flags: int) -> None:
        super().__init__(services, pager, flags)
        self.on_change: Callable[[], None] = lambda: None  # The open file listens here.
        self._name = pager.box.name
        self._stops = pager.stops
        self.is_reading = False

    def is_due(self) -> bool:
        raise NotImplementedError

    async def due_text(self) -> Data:
        raise NotImplementedError

    async def start(self) -> None:
        self.pager.waiters[self] = None

    def look_again(self) -> None:
        self.on_change()

    def is_ready(self, reading: bool) -> bool:
        if self.text is not None:
            return True
        self.is_reading |= reading
        return self._is_cut_short() or self.is_due()

    def gave_up(self) -> None:
        self.is_reading = False

    async def make_text(self) -> Data:
        self.is_reading = False
        if not self.pager.box.exists:
            raise Refusal(errno.ENOENT)
        if not self._is_cut_short():
            return await self.due_text()
        if self.pager.stops != self._stops:
            raise Refusal(errno.ECANCELED)
        return f"renamed: this box is now {self.pager.box.name}\n".encode()

    def release(self) -> None:
        self.pager.waiters.pop(self, None)

    def _is_cut_short(self) -> bool:
        changed = (self.pager.box.name, self.pager.stops) != (self._name, self._stops)
        return not self.pager.box.exists or (self.is_listener and changed)


class DoorbellReader(WaitingReader):
    """Reads `doorbell`: it waits for a ring and gives one line, leaving the mail unread."""

    is_listener = True
    _ring: tuple[str, int] | None = None  # the line, and the newest seq that it covers
    _has_news = False  # whether that line may be out of date

    def look_again(self) -> None:
        # Each reader keeps the ring at once, before the first to take it silences the bell.
        self._has_news = True
        if self.text is None and self.is_ready(False):
            self.on_change()

    def is_due(self) -> bool:
        pager = self.pager
        if not pager.unread and not pager.notices.texts:
            self._ring = None
        elif (self._has_news or not self._ring) and pager.verdict().rings:
            self._ring = pager.page(), self.services.catalog.last_seq
        self._has_news = False
        return bool(self._ring)

    async def due_text(self) -> Data:
        assert self._ring
        return self._ring[0].encode()

    async def delivered(self) -> None:
        if self._ring and self.text == self._ring[0].encode():
            self._note_heard()

    def _note_heard(self) -> None:
        if self._ring:
            self.pager.doorbell.was_heard(self._ring[1])
            self.pager.events.add("rang")


class Changed(WaitingReader):
    """Reads `changed`: it waits until anything has happened in the box since the open."""

    _has_changed = False

    def look_again(self) -> None:
        self._has_changed = True
        self.on_change()

    def is_due(self) -> bool:
        return self._has_changed

    async def due_text(self) -> Data:
        return b"changed\n"


class Next(Reader):
    """Reads `next`: it gives the notices and some unread mail, and never waits."""

    size_bound = 4 * BUDGET

    async def make_text(self) -> Data:
        self._claim = self.services.claims.claim_next(self.pager)
        return await self._claim.text(BUDGET)

    async def delivered(self) -> None:
        await self._claim.ack()

    def release(self) -> None:
        self._claim.release()


class NewReceipts(Reader):
    """Reads a box's `receipts`: it gives the read receipts that were not shown before."""

    async def make_text(self) -> Data:
        services = self.services
        self._unseen = services.receipts.unseen(self.pager.box, 20)
        boxes = services.boxes.by_number
        records = [receipt(id, boxes[box].name, "read", at) for id, box, at in self._unseen]
        return receipts_text(records[::-1]).encode()

    async def delivered(self) -> None:
        if self._unseen:
            self.services.receipts.mark_seen(self.pager.box, self._unseen[0][2])


class ReaderFile(Node):
    """A file that makes a `Reader` when it is opened. Each open gets a node of its own."""

    mode = stat.S_IFREG | 0o600
    is_transient = True

    def __init__(self, folder: BoxFolder, kind: type[Reader], *arguments: str) -> None:
        self._folder = folder
        self.size = kind.size_bound
        self._make: Callable[[int], Reader] = lambda flags: kind(
            folder.services, folder.pager, flags, *arguments
        )
        self._reader: Reader | None = None
        self.is_spent = False

    def check(self) -> None:
        if self._reader and self._reader.text is not None:
            self.size = len(self._reader.text)

    async def open(self, flags: int, caller: int) -> Handle:
        if flags & os.O_ACCMODE == os.O_WRONLY or flags & os.O_TRUNC:
            raise Refusal(errno.EACCES)
        self.is_spent = True
        await self._folder.services.freshness.wait(self._folder.box)
        reader = self._reader = self._make(flags)
        reader.opener = caller
        try:
            await reader.start()
        except BaseException:
            reader.release()
            raise
        return reader
