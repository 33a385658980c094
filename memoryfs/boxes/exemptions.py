"""Which boxes hold a question without owing a reply to it."""

from collections.abc import Iterable

from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class Exemptions:
    """The copies of questions that went to a subscriber, or that a project passed to a session.

    They are recorded because memberships change, and a rebuild must give the same answer.
    """

    def __init__(self, state: StateDatabase) -> None:
        self._state = state

    def add(self, id: str, boxes: Iterable[Box]) -> None:
        for box in boxes:
            self._state.change("REPLACE INTO exemptions VALUES (?, ?)", id, box.number)

    def covers(self, id: str, box: int) -> bool:
        query = "SELECT 1 FROM exemptions WHERE id = ? AND box = ?"
        return bool(self._state.rows(query, id, box))
