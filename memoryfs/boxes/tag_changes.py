"""The tags that each box has set and cleared by hand, and the folders that it has in by-tag/."""

import errno

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class TagChanges:
    """Stores the tags that boxes set and clear, and their folders in by-tag/.

    Each change has a number, by which the catalog knows how far it has come.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        latest = dict(database.rows("SELECT box, max(stamp) FROM tag_changes GROUP BY box"))
        self._changed_boxes = set(latest)  # spares most boxes a query for each message
        self.last_number: int = max(latest.values(), default=0)

    def of(self, box: int, id: str) -> list[tuple[str, bool]]:
        """Each tag that the box has changed on a message, and whether it is now set."""
        if box not in self._changed_boxes:
            return []
        query = "SELECT tag, present FROM tag_changes WHERE box = ? AND id = ?"
        return self._database.rows(query, box, id)

    def record(self, box: Box, id: str, changes: dict[str, bool], folders: list[str]) -> None:
        """Store the changes and make the `folders`, all or none."""
        self.last_number += 1
        self._changed_boxes.add(box.number)
        with self._database.atomically():
            for tag in folders:
                self.make_folder(box, tag)
            for tag, present in changes.items():
                values = (box.number, id, tag, present, self.last_number)
                self._database.change("REPLACE INTO tag_changes VALUES (?, ?, ?, ?, ?)", *values)

    def forget(self, box: int, id: str) -> None:
        self._database.change("DELETE FROM tag_changes WHERE box = ? AND id = ?", box, id)

    def since(self, number: int) -> list[tuple[int, str]]:
        """The box and id of each message that has a later change than `number`."""
        query = "SELECT DISTINCT box, id FROM tag_changes WHERE stamp > ?"
        return self._database.rows(query, number)

    def folders(self, box: Box) -> list[str]:
        rows = self._database.rows("SELECT tag FROM tag_folders WHERE box = ?", box.number)
        return [tag for (tag,) in rows]

    def has_folder(self, box: Box, tag: str) -> bool:
        query = "SELECT 1 FROM tag_folders WHERE box = ? AND tag = ?"
        return bool(self._database.rows(query, box.number, tag))

    def make_folder(self, box: Box, tag: str) -> None:
        if self.has_folder(box, tag):
            return
        count = self._database.rows("SELECT count(*) FROM tag_folders WHERE box = ?", box.number)
        if count[0][0] >= limits.TAGS_PER_BOX:
            raise Refusal(errno.E2BIG, f"a box may have {limits.TAGS_PER_BOX} tags at most")
        self._database.change("INSERT INTO tag_folders VALUES (?, ?)", box.number, tag)

    def remove_folder(self, box: Box, tag: str) -> None:
        self._database.change("DELETE FROM tag_folders WHERE box = ? AND tag = ?", box.number, tag)
