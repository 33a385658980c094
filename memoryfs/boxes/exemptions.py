"""Which boxes hold a question without owing a reply to it."""

from collections.abc import Iterable

from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class Exemptions:
    """The copies of questions that went to a subscriber, or that a project passed to a session.

    They are recorded because memberships change, and a rebuild must give the same answer.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, id: str, boxes: Iterable[Box]) -> None:
        for box in boxes:
            self._database.change("REPLACE INTO exemptions VALUES (?, ?)", id, box.number)

    def covers(self, id: str, box: int) -> bool:
        """Whether the box is exempt from replying to this message."""
        query = "SELECT 1 FROM exemptions WHERE id = ? AND box = ?"
        return bool(self._database.rows(query, id, box))
