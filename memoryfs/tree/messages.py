"""Messages as files, and the folders that hold them."""

import errno
from collections.abc import Callable, Iterator
from typing import ClassVar

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Place, Row, header_text, id_in
from memoryfs.catalog.views import View
from memoryfs.formats import mime
from memoryfs.runtime import workers
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree import inode_numbers
from memoryfs.tree.folders import BoxFolder, Table
from memoryfs.tree.generated import Bytes, Snapshot, refuse_writing
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.services import Services

MESSAGE_SIZE = 128 * limits.MIB  # an upper bound, for files that give a framed message

_USUAL_READ = 8192  # bytes that a program such as `head` asks for
_SPARE_ROWS = 8  # in case the first rows are shorter than the average


def current_row(services: Services, inode: int) -> Row:
    """Return the row that a numbered inode stands for, or raise ESTALE if it is gone."""
    if row := services.find.by_seq(inode_numbers.kind_and_seq(inode)[1]):
        return row
    raise Refusal(errno.ESTALE)


class MessageFile(Node):
    """One message as a read-only file: its main headers and its text."""

    has_lasting_attributes = True
    fresh_row: Row | None = None  # saves a query if the node was just made from this row

    def __init__(self, services: Services, inode: int, size: int, stamp: int) -> None:
        self._services = services
        self.inode = inode
        self.size = size
        self.mtime = stamp * 1000

    def row(self) -> Row:
        return self.fresh_row or current_row(self._services, self.inode)

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        row = self.row()
        path, headers = self._services.find.path_of(row), header_text(row.record)
        return Bytes(
            await workers.produce(mime.read_body, path, headers), self.has_lasting_attributes
        )


class Lines(Handle):
    """An open listing, whose text is fetched piece by piece as far as it is read."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = pieces
        self._made = bytearray()

    async def read(self, offset: int, size: int) -> bytes:
        time_slice = TimeSlice()
        while len(self._made) < offset + size and (piece := next(self._pieces, None)) is not None:
            await time_slice.give_way()
            self._made += piece
        return bytes(self._made[offset : offset + size])


class Listing(Snapshot):
    """A folder's `.list` or `.json`, with a line for each message, newest first.

    The size comes from the catalog's totals, so a lookup need not make the text.
    """

    def __init__(self, folder: "MessageFolder", column: str) -> None:
        super().__init__(lambda: b"")  # `take` and `reader` below supply the content.
        self._folder = folder
        self._column = column

    def take(self) -> None:
        self._view = self._folder.view()
        self._through_seq = self._folder.services.catalog.last_seq
        count, line_bytes, json_bytes = self._view.totals()
        self._count = count
        self.size = line_bytes if self._column == "line" else json_bytes

    def reader(self) -> Handle:
        rows = _USUAL_READ * self._count // max(self.size, 1) + _SPARE_ROWS
        return Lines(self._view.text(self._column, self._through_seq, rows))


class MessageFolder(BoxFolder):
    """A folder that shows the messages of one view of the catalog, such as inbox/.

    `on_remove` names the mark that `rm` sets here, and `on_arrival` the mark that `mv` into this
    folder sets. Without a mark, the operation is refused.
    """

    unlisted: ClassVar[Table] = {
        ".list": lambda folder: Listing(folder, "line"),
        ".json": lambda folder: Listing(folder, "json"),
        ".count": lambda folder: Snapshot(lambda: f"{folder.view().totals()[0]}\n"),
    }

    def __init__(
        self,
        services: Services,
        box: Box,
        label: str,
        view: Callable[[], View],
        on_remove: str = "",
        on_arrival: str = "",
    ) -> None:
        super().__init__(services, box)
        self.label = label
        self.view = view
        self._on_remove = on_remove
        self._on_arrival = on_arrival
        self._base = inode_numbers.number(inode_numbers.folder_kind(label))

    async def settle(self) -> None:
        self.check()
        # waiting/ is made of other boxes' rows.
        await self.services.freshness.wait(self.box, across_boxes=self.label == "waiting")

    def lookup(self, name: str, caller: int) -> Node | None:
        if name.startswith("."):
            return super().lookup(name, caller)
        row = self.row_named(name)
        return self.file(row) if row else None

    def file(self, row: Row) -> Node:
        return MessageFile(self.services, self._base | row.seq, row.size, row.stamp)

    def copies(self, id: str) -> list[Row]:
        """Return the rows with this id that the folder might show."""
        return self.services.find.copies(self.box, id)

    def row_named(self, name: str) -> Row | None:
        """Return the row of the message with this file name, if it is in this folder."""
        id, wanted = id_in(name), name.encode(errors="replace")
        copies = self.copies(id) if id.isascii() else []
        return next((row for row in copies if row.name == wanted and self.view().holds(row)), None)

    def entries(self) -> Entries:
        services, base = self.services, self._base
        for page in self.view().pages("name, size"):
            for stamp, seq, name, size in page:
                yield name, MessageFile(services, base | seq, size, stamp)

    def remove(self, name: str) -> None:
        with self.reporting(self.label):
            if not self._on_remove or name.startswith("."):
                raise Refusal(errno.EPERM, "mail stays here; only `memoryfs purge` destroys it")
            self.services.marks.mark(self.box, id_in(name), self._on_remove)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        with self.reporting(self.label):
            row = self.own_row(node, name)
            if not self._on_arrival:
                raise Refusal(errno.EPERM, "mail cannot be moved here")
            self.services.marks.mark(self.box, row.id, self._on_arrival)

    def own_row(self, node: Node, name: str) -> Row:
        """Return the row of a node that is moved or linked here, or refuse it."""
        row = node.row() if isinstance(node, MessageFile) else None
        if not row or row.box != self.box.number or row.place > Place.SENT:
            raise Refusal(errno.EPERM, "only this box's current mail can go here; use outbox/")
        if row.name != name.encode(errors="replace"):
            raise Refusal(errno.EPERM, "a message keeps its name")
        return row
