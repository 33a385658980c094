"""by-id/: everything about one message."""

import errno
import os
from collections.abc import Callable, Hashable
from typing import ClassVar

from memoryfs.attention.overview import receipt, receipts_text
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.task_records import State
from memoryfs.catalog.rows import Place, Record, Row, to_json
from memoryfs.catalog.views import View
from memoryfs.formats import mime
from memoryfs.runtime import workers
from memoryfs.tree.folders import BoxFolder, Table
from memoryfs.tree.generated import Bytes, Snapshot, json_lines, refuse_writing
from memoryfs.tree.groupings import thread_name
from memoryfs.tree.inode_numbers import Kind, number
from memoryfs.tree.messages import MessageFile, MessageFolder, current_row
from memoryfs.tree.node import Entries, Handle, Node, Symlink
from memoryfs.tree.one_message import AnswerReader
from memoryfs.tree.readers import ReaderFile
from memoryfs.tree.services import Services
from memoryfs.tree.tasks import Pick, TaskOnBoard, task_file, task_record, with_framed


class WholeMessage(MessageFile):
    """The file `message`: a few headers and the whole decoded body."""

    has_lasting_attributes = False  # It grows by a line when it is superseded.

    def __init__(self, services: Services, row: Row) -> None:
        super().__init__(services, number(Kind.MESSAGE, row.seq), row.size, row.stamp)

    def check(self) -> None:
        self.size = self.row().size


class Stored(Handle):
    """An open message file of the maildir, read straight from the disk."""

    is_cached = True

    def __init__(self, path: bytes) -> None:
        self._descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)

    async def read(self, offset: int, size: int) -> bytes:
        return os.pread(self._descriptor, size, offset)

    def release(self) -> None:
        os.close(self._descriptor)


class Raw(MessageFile):
    """The file `raw`: the message's bytes as they are stored."""

    def __init__(self, services: Services, row: Row) -> None:
        size = os.lstat(services.find.path_of(row)).st_size
        super().__init__(services, number(Kind.RAW, row.seq), size, row.stamp)

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        return Stored(self._services.find.path_of(self.row()))


class Quoted(Snapshot):
    """The files `quoted` and `after`: some messages, framed as `next` shows them."""

    def __init__(self, folder: "Message", rows: Callable[[], list[Row]]) -> None:
        super().__init__(lambda: self._framed)
        self._folder = folder
        self._rows = rows
        self._framed: workers.Data = b""

    async def refresh(self) -> None:
        self._framed = await with_framed(self._folder.services, b"", self._rows())
        await super().refresh()


class RowFolder(BoxFolder):
    """A folder about one message, whose inode number comes from that message's row."""

    has_lasting_name = False
    kind: ClassVar[Kind]

    def __init__(self, services: Services, box: Box, row: Row) -> None:
        super().__init__(services, box)
        self.inode = number(self.kind, row.seq)
        self.mtime = row.stamp * 1000

    @property
    def key(self) -> Hashable:
        return self.inode

    def row(self) -> Row:
        return current_row(self.services, self.inode)


class Attachment(Node):
    """A file in `parts/`, which is decoded when it is opened."""

    is_transient = has_lasting_attributes = True

    def __init__(self, parts: "Attachments", name: str, size: int) -> None:
        self._parts = parts
        self._name = name
        self.size = size
        self.mtime = parts.mtime

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        path = self._parts.services.find.path_of(self._parts.row())
        return Bytes(await workers.produce(mime.read_part, path, self._name), is_cached=True)


class Attachments(RowFolder):
    """The folder `parts/`, with a file for each attachment."""

    kind = Kind.PARTS
    _latest: ClassVar[tuple[str, dict[str, int]]] = ("", {})  # Each lookup would parse it again.

    async def settle(self) -> None:
        await super().settle()
        row = self.row()
        if "attachments" not in row.record:
            Attachments._latest = row.id, {}
        elif Attachments._latest[0] != row.id:
            Attachments._latest = (
                row.id,
                await workers.parse(mime.read_part_sizes, self.services.find.path_of(row)),
            )
        self._sizes = Attachments._latest[1]

    def lookup(self, name: str, caller: int) -> Node | None:
        return self._part(name) if name in self._sizes else None

    def entries(self) -> Entries:
        return ((name.encode(), self._part(name)) for name in self._sizes)

    def _part(self, name: str) -> Attachment:
        return self.services.keep(
            (self.inode, name), lambda: Attachment(self, name, self._sizes[name])
        )


class Replies(MessageFolder):
    """The folder `replies/`, with the replies to any version of the message."""

    has_lasting_name = False

    def __init__(self, services: Services, box: Box, row: Row) -> None:
        super().__init__(services, box, "replies", self._view)
        self.inode = number(Kind.REPLIES, row.seq)

    @property
    def key(self) -> Hashable:
        return self.inode

    def _view(self) -> View:
        versions = self.services.find.versions(current_row(self.services, self.inode))
        return self.services.views.replies(self.box, versions)


class Message(RowFolder):
    """The folder `by-id/ID/`. Its tables name the files about one message."""

    kind = Kind.BY_ID
    listed: ClassVar[Table] = {
        "message": lambda f: WholeMessage(f.services, f.row()),
        "raw": lambda f: Raw(f.services, f.row()),
        "parts": lambda f: Attachments(f.services, f.box, f.row()),
        "receipts": lambda f: Snapshot(
            lambda: receipts_text(f.receipts()), f.catch_up_across_boxes
        ),
    }
    unlisted: ClassVar[Table] = {
        "answer": lambda f: Symlink(lambda: ".answer"),  # Recursive tools would wait on it.
        "warnings": lambda f: Snapshot(f.warnings),
        ".json": lambda f: Snapshot(lambda: f.row().json),
        "receipts.json": lambda f: Snapshot(
            lambda: json_lines(f.receipts()), f.catch_up_across_boxes
        ),
        "outcome.json": lambda f: Snapshot(f.outcome, f.catch_up_across_boxes),
        "replies": lambda f: Replies(f.services, f.box, f.row()),
        "thread": lambda f: Symlink(lambda: f"../../by-thread/{thread_name(f.services, f.row())}"),
        "quoted": lambda f: Quoted(f, lambda: [f.row()]),
        "after": lambda f: Quoted(f, lambda: f.services.boards.awaited_answers(f.row())),
        "task": lambda f: task_file(f.services, f.row().id),
        "stop-reason": lambda f: Snapshot(f.stop_reason),
    }
    one_for_each_reader: ClassVar[Table] = {
        ".answer": lambda f: ReaderFile(f, AnswerReader, f.row().id),
        "pick": lambda f: ReaderFile(f, Pick, f.row().id),
    }

    async def catch_up_across_boxes(self) -> None:
        await self.services.freshness.wait(across_boxes=True)

    def outcome(self) -> bytes:
        """Give all that has come of the message, as of one moment."""
        services, row = self.services, self.row()
        task = task_record(services, row.id) if row.expects_reply else None
        rest = to_json({"record": row.record, "receipts": self.receipts(), "task": task})
        # Thousands of reports of progress would take long to decode and encode again.
        pages = services.views.replies(self.box, services.find.versions(row)).pages("json")
        replies = b",".join(json.rstrip() for page in pages for _, _, json in page)
        return b'{"replies":[%s],%s\n' % (replies, rest[1:].encode())

    def stop_reason(self) -> str:
        reason = self.services.deadlocks.reason_to_stop(self.pager, self.row())
        return f"{reason}\n" if reason else ""

    def warnings(self) -> str:
        lines = self.services.sending.warnings(self.box, self.row())
        lines += self.services.absences.warnings(self.box, self.row())
        return "".join(f"{line}\n" for line in lines)

    def receipts(self) -> list[Record]:
        row = self.row()
        if row.place == Place.HELD:
            waits = {"owes": bool(row.expects_reply), "state": "unknown"}
            return [receipt(row.id, name, "held", row.stamp) | waits for name in row.record["to"]]
        records = self.services.overview.receipt_records(self.box, row)
        task = self.services.boards.records.get(row.id) if row.expects_reply else None
        if task and task.id == row.id and task.state == State.OPEN:  # Its board owes for it.
            board = self.services.boxes.by_number[task.board].name
            return [each | {"owes": each["box"] == board} for each in records]
        return records


class ById(BoxFolder):
    """The folder `by-id/`. It lists nothing, and finds a message by its id or a prefix."""

    def lookup(self, name: str, caller: int) -> Node | None:
        try:
            row = self.services.find.named(self.box, name)
        except Refusal as refusal:
            if refusal.code == errno.ENXIO:
                return self._task_on_board(name)
            self.pager.errors.add("by-id", refusal)
            raise
        if name == row.id:
            return Message(self.services, self.box, row)
        return self.services.keep((self, name, row.id), lambda: Symlink(lambda: row.id))

    def _task_on_board(self, name: str) -> Node | None:
        try:
            id = self.services.boards.named(self.box, name).id
        except Refusal:
            return None
        return self.services.keep((self, id), lambda: TaskOnBoard(self.services, self.box, id))
