"""Read receipts: when each recipient first read a message."""

from memoryfs.base.clock import now
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class Receipts:
    """Keeps the time of reading, and whether the sender has been shown the receipt."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, id: str, reader: Box, sender: int) -> None:
        """Record that the message was read now, unless it had been before."""
        statement = "INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)"
        self._database.change(statement, id, reader.number, now(), sender)

    def withdraw(self, id: str, reader: Box, since: int) -> None:
        """Delete the receipt, unless it is older than the stamp `since`."""
        statement = "DELETE FROM receipts WHERE id = ? AND box = ? AND stamp >= ?"
        self._database.change(statement, id, reader.number, since)

    def read_time(self, id: str, reader: int) -> int | None:
        rows = self._database.rows(
            "SELECT stamp FROM receipts WHERE id = ? AND box = ?", id, reader
        )
        return rows[0][0] if rows else None

    def unseen(self, sender: Box, most: int) -> list[tuple[str, int, int]]:
        """The id, reader and stamp of receipts that the sender was not shown, newest first."""
        query = "SELECT id, box, stamp FROM receipts WHERE unseen_by AND unseen_by = ?"
        return self._database.rows(f"{query} ORDER BY stamp DESC LIMIT ?", sender.number, most)

    def mark_seen(self, sender: Box, until: int) -> None:
        seen = "UPDATE receipts SET unseen_by = 0 WHERE unseen_by AND unseen_by = ? AND stamp <= ?"
        self._database.change(seen, sender.number, until)
