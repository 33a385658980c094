"""Tags: the sender's header gives the first ones, and state.db holds each box's changes."""

import errno
from collections.abc import Iterable

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.boxes import Box
from memoryfs.boxes.database import StateDatabase
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Row
from memoryfs.formats import tag_syntax


class Tags:
    def __init__(self, state: StateDatabase, catalog: Catalog) -> None:
        self._state, self._catalog = state, catalog
        latest = dict(state.rows("SELECT box, max(stamp) FROM tag_changes GROUP BY box"))
        self._changed_boxes = set(latest)
        self._last_change: int = max(latest.values(), default=0)

    def of(self, row: Row, so_far: Iterable[str]) -> list[str]:
        tags = set(so_far)
        if row.box in self._changed_boxes:
            query = "SELECT tag, present FROM tag_changes WHERE box = ? AND id = ?"
            for tag, present in self._state.rows(query, row.box, row.id):
                (tags.add if present else tags.discard)(tag)
        return sorted(tags)

    def record(self, box: Box, row: Row, changes: dict[str, bool]) -> None:
        """The caller then refreshes the row."""
        for tag in changes:
            tag_syntax.check(tag)
        had = set(row.record["tags"])
        tag_syntax.check_count(len([tag for tag in had | changes.keys() if changes.get(tag, True)]))
        self._last_change += 1
        self._changed_boxes.add(box.number)
        with self._state.atomically():
            for tag, present in changes.items():
                if present or tag in had:
                    self.make_folder(box, tag)  # so that it outlasts its last message
                values = (box.number, row.id, tag, present, self._last_change)
                self._state.change("REPLACE INTO tag_changes VALUES (?, ?, ?, ?, ?)", *values)
        self._catalog.set_fact("tag change", self._last_change)

    def not_in_catalog(self) -> list[tuple[int, str]]:
        """The boxes and ids whose changes a crash kept from the catalog."""
        known = self._catalog.fact("tag change") or 0
        self._catalog.set_fact("tag change", self._last_change)
        return self._state.rows("SELECT DISTINCT box, id FROM tag_changes WHERE stamp > ?", known)

    def list_row(self, row: Row, tags: list[str]) -> None:
        for tag in tags if row.is_current else ():
            values = (row.box, tag, row.stamp, row.seq, len(row.line), len(row.json))
            self._catalog.run("INSERT INTO tags VALUES (?, ?, ?, ?, ?, ?)", values)

    def unlist_row(self, row: Row) -> None:
        self._catalog.run("DELETE FROM tags WHERE item = ?", (row.seq,))

    def folders(self, box: Box) -> list[str]:
        made = self._state.rows("SELECT tag FROM tag_folders WHERE box = ?", box.number)
        used = "SELECT tag FROM tag_totals WHERE owner = ?"
        return sorted({*(tag for (tag,) in made), *self._catalog.column(used, box.number)})

    def in_use(self, box: Box, tag: str) -> bool:
        query = "SELECT 1 FROM tags WHERE owner = ? AND tag = ?"
        return bool(self._catalog.value(query, box.number, tag))

    def has_folder(self, box: Box, tag: str) -> bool:
        return tag_syntax.is_well_formed(tag) and (
            self.in_use(box, tag) or self._was_made(box, tag)
        )

    def make_folder(self, box: Box, tag: str) -> None:
        tag_syntax.check(tag)
        if self._was_made(box, tag):
            return
        count = self._state.rows("SELECT count(*) FROM tag_folders WHERE box = ?", box.number)
        if count[0][0] >= limits.TAGS_PER_BOX:
            raise Refusal(errno.E2BIG, f"a box may have {limits.TAGS_PER_BOX} tags at most")
        self._state.change("INSERT INTO tag_folders VALUES (?, ?)", box.number, tag)

    def remove_folder(self, box: Box, tag: str) -> None:
        if self.in_use(box, tag):
            raise Refusal(errno.ENOTEMPTY, f"{tag} is still set on mail")
        self._state.change("DELETE FROM tag_folders WHERE box = ? AND tag = ?", box.number, tag)

    def _was_made(self, box: Box, tag: str) -> bool:
        query = "SELECT 1 FROM tag_folders WHERE box = ? AND tag = ?"
        return bool(self._state.rows(query, box.number, tag))
