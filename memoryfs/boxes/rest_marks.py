"""Which resting boxes the server has not changed, so that a start after a crash can skip them."""

from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class RestMarks:
    """Keeps a copy of each resting box's signatures, until the server next touches that box.

    The catalog's own cannot tell: a power cut may undo their erasure, but state.db is synced along
    with the mail. So a box is known to be in step only if both databases have the same.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def all(self) -> dict[int, str]:
        return dict(self._database.rows("SELECT * FROM rest_marks"))

    def put(self, box: Box, signatures: str) -> None:
        if self._get(box) != signatures:
            self._database.change("REPLACE INTO rest_marks VALUES (?, ?)", box.number, signatures)

    def remove(self, box: Box) -> None:
        if self._get(box) is not None:
            self._database.change("DELETE FROM rest_marks WHERE box = ?", box.number)

    def _get(self, box: Box) -> str | None:
        rows = self._database.rows("SELECT signatures FROM rest_marks WHERE box = ?", box.number)
        return rows[0][0] if rows else None
