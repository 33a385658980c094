"""The questions that the doorbell and wakes ask about unread mail."""

import json

from memoryfs.boxes.box import Box
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Row
from memoryfs.catalog.views import ANY_OF

_RINGING = "INDEXED BY ringing WHERE box = ? AND unread AND priority >= 0"
_INTERRUPTS = "INDEXED BY interrupts WHERE box = ? AND unread AND priority > 0"


class Ringing:
    """Finds a box's ringing mail, which is all that is unread and not of low priority."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def after(self, box: Box, seq: int, most: int) -> list[tuple[int, int | str]]:
        """The seq and author of the first `most` ringing messages that came after `seq`."""
        query = f"SELECT seq, author FROM mail {_RINGING} AND seq > ? LIMIT ?"
        return self._catalog.run(query, (box.number, seq, most)).fetchall()

    def has_any_through(self, box: Box, seq: int) -> bool:
        query = f"SELECT 1 FROM mail {_RINGING} AND seq <= ?"
        return bool(self._catalog.value(query, box.number, seq))

    def has_interrupt_after(self, box: Box, seq: int) -> bool:
        query = f"SELECT 1 FROM mail {_INTERRUPTS} AND seq > ?"
        return bool(self._catalog.value(query, box.number, seq))

    def first_since(self, box: Box, stamp: int) -> int | None:
        """The seq of the first ringing message that was delivered after `stamp`."""
        query = f"SELECT min(seq) FROM mail {_RINGING} AND stamp > ?"
        seq: int | None = self._catalog.value(query, box.number, stamp)
        return seq

    def most_urgent(self, box: Box, from_seq: int, authors: list[int | str] | None) -> Row | None:
        """The newest interrupt, else the newest ringing message, by these authors or by any."""
        return self._catalog.row(
            f"{_RINGING} AND seq >= ? AND (? OR author {ANY_OF}) ORDER BY priority DESC, seq DESC",
            box.number,
            from_seq,
            authors is None,
            json.dumps(authors or []),
        )

    def oldest_unread(self, box: Box) -> int | None:
        """The stamp of the oldest unread message, of any priority."""
        query = "SELECT min(stamp) FROM mail INDEXED BY unread WHERE box = ? AND unread"
        stamp: int | None = self._catalog.value(query, box.number)
        return stamp
