"""`.history` in a notebook: every saved version of each note."""

import errno
import os
from functools import partial

from memoryfs.base.clock import sortable, when
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Record, Row
from memoryfs.formats import maildir, note_header
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree.disk import Area
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.generated import Bytes, Snapshot, json_lines, refuse_writing
from memoryfs.tree.node import Entries, Handle, Node
from memoryfs.tree.services import Services


class VersionFile(Node):
    """One saved version of a note, as a read-only file."""

    is_transient = True

    def __init__(self, services: Services, row: Row) -> None:
        self._services = services
        self._seq = row.seq
        self.mtime = row.stamp * 1000

    async def refresh(self) -> None:
        self.size = await _size_of(self._services, self._row())

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        return Bytes(await self._services.notes.content(self._row()))

    def _row(self) -> Row:
        if not (row := self._services.find.by_seq(self._seq)):
            raise Refusal(errno.ENOENT)
        return row


class VersionList(Snapshot):
    """The file `.json`, with a record for each version of a note, or `.latest`, with the last."""

    def __init__(self, services: Services, box: Box, path: str, only_latest: bool) -> None:
        super().__init__(lambda: "".join(self._lines), self._gather)
        self._services = services
        self._box = box
        self._path = path
        self._only_latest = only_latest
        self._lines: list[str] = []

    async def _gather(self) -> None:
        history = self._services.history
        versions = history.last_version if self._only_latest else history.versions
        lines, time_slice = [], TimeSlice()
        for version in versions(self._box.number, self._path):
            if row := self._services.find.by_seq(version.seq):
                lines.append(json_lines([await self._record(row)]))
            await time_slice.give_way()
        self._lines = lines

    async def _record(self, row: Row) -> Record:
        name = self._services.history.author(row)
        author = self._services.boxes.get(name)  # It may have been renamed since.
        return {
            "id": row.id,
            "time": when(row.stamp),
            "size": await _size_of(self._services, row),
            "author": author.name if author else name,
            "file": _version_name(row),
        }


class HistoryFolder(BoxFolder):
    """The versions of the note at one path, and a folder for each path below it."""

    has_lasting_name = False

    def __init__(self, services: Services, area: Area, owner: Box, path: str) -> None:
        super().__init__(services, owner)
        self._area = area
        self._path = path

    async def settle(self) -> None:
        self._area.check_access()
        await super().settle()

    def lookup(self, name: str, caller: int) -> Node | None:
        if name in (".json", ".latest"):
            make = partial(VersionList, self.services, self.box, self._path, name == ".latest")
            return self.services.keep((self, name), make)
        row = (
            self.services.find.get(self.box, name[-maildir.ID_LENGTH :]) if name.isascii() else None
        )
        is_note = row and row.origin == maildir.Origin.NOTES
        if row and is_note and name == _version_name(row):
            return self._version(row) if self.services.history.path_of(row) == self._path else None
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
            return history_folder(self.services, self._area, self.box, path)
        return None


def history_folder(services: Services, area: Area, owner: Box, path: str) -> Node:
    """Return the folder of `.history` for this path; the empty path gives its top."""
    return services.keep(
        (area, ".history", path), lambda: HistoryFolder(services, area, owner, path)
    )


def _version_name(row: Row) -> str:
    return f"{sortable(row.stamp)}-{row.id}"


async def _size_of(services: Services, row: Row) -> int:
    stated = note_header.read(services.find.path_of(row)).size  # not in store format 1
    return stated or len(await services.notes.content(row))
