"""Tags: the sender's header gives the first ones, and each box may change its own."""

import errno
from collections.abc import Iterable

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.tag_changes import TagChanges
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Row
from memoryfs.formats import tag_syntax


class Tags:
    """Works out the tags of rows, and keeps the lists behind by-tag/."""

    def __init__(self, catalog: Catalog, tag_changes: TagChanges) -> None:
        self._catalog = catalog
        self._tag_changes = tag_changes

    def of(self, row: Row, so_far: Iterable[str]) -> list[str]:
        """The tags `so_far`, with the box's own changes applied."""
        tags = set(so_far)
        for tag, present in self._tag_changes.of(row.box, row.id):
            if present:
                tags.add(tag)
            else:
                tags.discard(tag)
        return sorted(tags)

    def record(self, box: Box, row: Row, changes: dict[str, bool]) -> None:
        """Store that each tag is set (true) or cleared. The caller then refreshes the row."""
        for tag in changes:
            tag_syntax.check(tag)
        had = set(row.record["tags"])
        tag_syntax.check_count(len([tag for tag in had | changes.keys() if changes.get(tag, True)]))
        # A folder of its own lets a tag outlast its last message.
        folders = [tag for tag, present in changes.items() if present or tag in had]
        self._tag_changes.record(box, row.id, changes, folders)
        self._catalog.set_fact("tag change", self._tag_changes.last_number)

    def not_in_catalog(self) -> list[tuple[int, str]]:
        """The boxes and ids whose changes a crash kept from the catalog."""
        known = self._catalog.fact("tag change") or 0
        self._catalog.set_fact("tag change", self._tag_changes.last_number)
        return self._tag_changes.since(known)

    def list_row(self, row: Row, tags: list[str]) -> None:
        """Add the row to the by-tag/ list of each tag, if it is current."""
        if not row.is_current:
            return
        for tag in tags:
            values = (row.box, tag, row.stamp, row.seq, len(row.line), len(row.json))
            self._catalog.run("INSERT INTO tags VALUES (?, ?, ?, ?, ?, ?)", values)

    def unlist_row(self, row: Row) -> None:
        self._catalog.run("DELETE FROM tags WHERE item = ?", (row.seq,))

    def in_use(self, box: Box, tag: str) -> bool:
        query = "SELECT 1 FROM tags WHERE owner = ? AND tag = ?"
        return bool(self._catalog.value(query, box.number, tag))

    def folders(self, box: Box) -> list[str]:
        used = self._catalog.column("SELECT tag FROM tag_totals WHERE owner = ?", box.number)
        return sorted({*self._tag_changes.folders(box), *used})

    def has_folder(self, box: Box, tag: str) -> bool:
        if not tag_syntax.is_well_formed(tag):
            return False
        return self.in_use(box, tag) or self._tag_changes.has_folder(box, tag)

    def make_folder(self, box: Box, tag: str) -> None:
        tag_syntax.check(tag)
        self._tag_changes.make_folder(box, tag)

    def remove_folder(self, box: Box, tag: str) -> None:
        if self.in_use(box, tag):
            raise Refusal(errno.ENOTEMPTY, f"{tag} is still set on mail")
        self._tag_changes.remove_folder(box, tag)
