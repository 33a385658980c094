"""The versions of notes. Each is a message whose Memoryfs-Note header says what happened."""

import os
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place, Row
from memoryfs.formats.headers import Head
from memoryfs.formats.note_header import NoteHeader

DELETED = "deleted"
CREATED = "created"  # empty from the start: editors make such files, so it is not a version
_VERSIONS = "SELECT item, digest, note_id FROM notes WHERE owner = ? AND path = ? ORDER BY item"


@dataclass
class HistoryEntry:
    """One thing that happened to a note: a save, a rename or a deletion."""

    seq: int
    digest: str  # of the content, DELETED or CREATED
    message_id: str


class History:
    """Records and lists the versions of notes. Paths are relative to `memory/`."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def add(self, row: Row, head: Head) -> tuple[bool, list[int]]:
        """Record a note's row. Gives whether it is current, and the seqs of those it outdates."""
        note = NoteHeader.parse(head.note)
        if not note.digest:
            return False, []
        latest = [self.latest(row.box, each) for each in (note.path, note.moved_from)]
        path = os.fsencode(note.path)
        move = "UPDATE notes SET path = ? WHERE owner = ? AND path = ?"
        self._catalog.run(move, (path, row.box, os.fsencode(note.moved_from)))
        digest = os.fsencode(note.digest).decode("latin-1")
        values = (row.seq, row.box, path, digest, head.message_id)
        self._catalog.run("INSERT INTO notes VALUES (?, ?, ?, ?, ?)", values)
        return digest != DELETED, [each.seq for each in latest if each]

    def recent(self, box: int, most: int) -> list[Row]:
        """List the current versions of the notes that changed last, newest first."""
        condition = f"INDEXED BY by_place WHERE box = ? AND place = {Place.MEMORY}"
        return self._catalog.rows(f"{condition} ORDER BY stamp DESC LIMIT ?", box, most)

    def latest(self, box: int, path: str) -> HistoryEntry | None:
        found = self._catalog.run(f"{_VERSIONS} DESC LIMIT 1", (box, os.fsencode(path))).fetchone()
        return HistoryEntry(*found) if found else None

    def entries(self, box: int, path: str) -> list[HistoryEntry]:
        """List all that happened to a note, oldest first, with deletions and renames."""
        return [
            HistoryEntry(*each) for each in self._catalog.run(_VERSIONS, (box, os.fsencode(path)))
        ]

    def versions(self, box: int, path: str) -> list[HistoryEntry]:
        """List each content of a note that differs from the one before, oldest first."""
        saved = [each for each in self.entries(box, path) if each.digest not in (DELETED, CREATED)]
        return [v for i, v in enumerate(saved) if not i or v.digest != saved[i - 1].digest]

    def last_version(self, box: int, path: str) -> list[HistoryEntry]:
        """Give the last of `versions`, if there is one, without reading the earlier ones."""
        found = self._catalog.run(f"{_VERSIONS} DESC", (box, os.fsencode(path)))
        with closing(found):
            entries = (HistoryEntry(*each) for each in found)
            saved = (each for each in entries if each.digest not in (DELETED, CREATED))
            _, same = next(groupby(saved, key=lambda each: each.digest), ("", ()))
            return list(same)[-1:]

    def paths(self, box: int, folder: str = "") -> list[str]:
        """List the path of every note that is or was below a folder."""
        start = os.fsencode(folder and folder + "/")
        query = "SELECT DISTINCT path FROM notes WHERE owner = ? AND path BETWEEN ? AND ?"
        return [
            os.fsdecode(p) for p in self._catalog.column(query, box, start, start + b"\xff\xff")
        ]

    def notes_that_held(self, digests: set[str]) -> set[tuple[int, str]]:
        """The box and path of every note that has had one of these contents."""
        rows = self._catalog.run("SELECT owner, path, digest FROM notes", ()) if digests else ()
        return {(box, os.fsdecode(path)) for box, path, digest in rows if digest in digests}

    def has_versions(self, box: int, path: str) -> bool:
        """Whether the note at `path`, or any note below it, has a saved version."""
        query = (
            "SELECT 1 FROM notes WHERE owner = ? AND path BETWEEN ? AND ? AND digest NOT IN (?, ?)"
        )
        exact = os.fsencode(path)
        ranges = (exact, exact), (exact + b"/", exact + b"/\xff\xff")
        return any(self._catalog.value(query, box, *each, DELETED, CREATED) for each in ranges)

    def author(self, row: Row) -> str:
        """Give the name that the box which saved this version had at the time."""
        return str(row.record["from"])

    def path_of(self, row: Row) -> str:
        path = self._catalog.value("SELECT path FROM notes WHERE item = ?", row.seq)
        return os.fsdecode(path or b"")
