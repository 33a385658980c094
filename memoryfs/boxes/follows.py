"""Which box follows which."""

from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase


class Follows:
    """Records who follows whom.

    A follower gets a notice when the followed box goes idle or ends.
    """

    def __init__(self, database: StateDatabase, boxes: Boxes) -> None:
        self._database = database
        self._boxes = boxes

    def add(self, follower: Box, followed: Box) -> None:
        self._database.change(
            "REPLACE INTO follows VALUES (?, ?)", followed.number, follower.number
        )

    def remove(self, follower: Box, followed: Box) -> None:
        statement = "DELETE FROM follows WHERE followed = ? AND follower = ?"
        self._database.change(statement, followed.number, follower.number)

    def followers(self, box: Box) -> list[Box]:
        rows = self._database.rows("SELECT follower FROM follows WHERE followed = ?", box.number)
        return [self._boxes.by_number[number] for (number,) in rows]
