"""memory/: notes, and the history of each."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress

from memoryfs.base import limits
from memoryfs.base.clock import sortable
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Row
from memoryfs.formats import maildir, mime
from memoryfs.runtime import workers
from memoryfs.tree.disk import Area, AreaFolder, DiskFile, DiskFolder
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.generated import Bytes, refuse_writing
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.note import Note
from memoryfs.tree.services import Services


class Notebook(Area):
    """The area of a box's notes, in which every change is stored as a version."""

    def __init__(self, services: Services, box: Box) -> None:
        super().__init__(services, box, "memory")
        self._notes = services.notes
        self._spool = services.spool
        self._syncer = services.syncer
        self._pager = services.pagers.of(box)

    def check_size(self, size: int) -> None:
        if size > limits.NOTE_BYTES:
            raise Refusal(
                errno.EFBIG, f"a note may be {limits.NOTE_BYTES // limits.MIB} MiB at most"
            )

    def new_file(self, parent: DiskFolder, name: str) -> DiskFile:
        return Note(parent, name, self._spool, self._syncer, self._pager)

    def saved(self, path: str) -> None:
        self._store_version(path, lambda: self._notes.record(self.box, path))

    def changed(self, path: str, mtime: int = 0) -> None:
        with suppress(Refusal):  # The call has had its effect, and the box has been told.
            self._store_version(path, lambda: self._notes.record(self.box, path, "", mtime))

    def moved(self, old: str, new: str) -> None:
        with suppress(Refusal):
            self._store_version(new, lambda: self._notes.record_move(self.box, old, new))

    async def sync(self) -> None:
        await self._syncer.flush(f"/{self.box.name}/")

    def _store_version(self, path: str, record: Callable[[], None]) -> None:
        try:
            record()
        except (OSError, Refusal) as error:
            cause = f"the change is made, but is not in the history: {Refusal.of(error)}"
            self._pager.report_fault(f"memory/{path}", cause)
            raise Refusal(Refusal.of(error).code, cause) from None


class Memory(AreaFolder):
    """The folder memory/, which holds a box's notes and the unlisted `.history`."""

    def __init__(self, services: Services, box: Box) -> None:
        super().__init__(Notebook(services, box))
        self._services = services

    def lookup(self, name: str, caller: int) -> Node | None:
        if name == ".history":
            return history_folder(self._services, self.area.box, "")
        return super().lookup(name, caller)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if name == ".history":
            raise Refusal(errno.EPERM)
        super().move_in(name, source, node, caller)


class VersionFile(Node):
    """One saved version of a note, as a read-only file in `.history`."""

    is_transient = True

    def __init__(self, services: Services, row: Row) -> None:
        self._services = services
        self._seq = row.seq
        self.mtime = row.stamp * 1000
        self._content = b""

    async def refresh(self) -> None:
        if not (row := self._services.find.by_seq(self._seq)):
            raise Refusal(errno.ENOENT)
        self._content = await workers.parse(mime.read_exact_body, self._services.find.path_of(row))
        self.size = len(self._content)

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        return Bytes(self._content)


class HistoryFolder(BoxFolder):
    """The versions of the note at one path, and a folder for each path below it."""

    has_lasting_name = False

    def __init__(self, services: Services, box: Box, path: str) -> None:
        super().__init__(services, box)
        self._path = path

    def lookup(self, name: str, caller: int) -> Node | None:
        row = (
            self.services.find.get(self.box, name[-maildir.ID_LENGTH :]) if name.isascii() else None
        )
        if row and name == _version_name(row) and self.services.history.path_of(row) == self._path:
            return self._version(row)
        return self._below(name)

    def entries(self) -> Entries:
        history = self.services.history
        for version in history.versions(self.box.number, self._path):
            if row := self.services.find.by_seq(version.seq):
                yield _version_name(row).encode(), self._version(row)
        start = len(f"{self._path}/") if self._path else 0
        names = (p[start:].partition("/")[0] for p in history.paths(self.box.number, self._path))
        for name in dict.fromkeys(names):
            if folder := self._below(name):
                yield os.fsencode(name), folder

    def _version(self, row: Row) -> Node:
        return self.services.keep((self, row.seq), lambda: VersionFile(self.services, row))

    def _below(self, name: str) -> Node | None:
        path = os.path.join(self._path, name)
        if self.services.history.has_versions(self.box.number, path):
            return history_folder(self.services, self.box, path)
        return None


def history_folder(services: Services, box: Box, path: str) -> Node:
    """Return the folder of `.history` for this path; the empty path gives its top."""
    return services.keep((box, ".history", path), lambda: HistoryFolder(services, box, path))


def _version_name(row: Row) -> str:
    return f"{sortable(row.stamp)}-{row.id}"
