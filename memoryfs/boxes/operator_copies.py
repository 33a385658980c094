"""Which copies of mail are the operator's own words."""

from collections.abc import Iterable

from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class OperatorCopies:
    """Records each box to which the server itself has delivered a piece of operator mail.

    A header alone proves nothing, since any program can drop a file, or a copy, into a maildir.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, id: str, boxes: Iterable[Box]) -> None:
        for box in boxes:
            self._database.change("REPLACE INTO operator_copies VALUES (?, ?)", id, box.number)

    def covers(self, id: str, box: int) -> bool:
        """Whether the server delivered this message to the box as the operator's."""
        query = "SELECT 1 FROM operator_copies WHERE id = ? AND box = ?"
        return bool(self._database.rows(query, id, box))
