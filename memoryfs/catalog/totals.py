"""The counts and sizes that the catalog keeps ready for each box."""

import json
import sqlite3

from memoryfs.catalog.rows import Place

# Totals are kept for each Place and for these two.
UNREAD = len(Place)
INTERRUPTS = UNREAD + 1
Total = tuple[int, int, int]  # of messages, of bytes in .list and of bytes in .json
_NOTHING = 0, 0, 0


class TotalsByBox(dict[int, list[Total]]):
    """Each box's totals, read from their table when first needed, as most boxes never are."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def __missing__(self, box: int) -> list[Total]:
        stored = self._run("SELECT totals FROM totals WHERE box = ?", (box,)).fetchone()
        totals = json.loads(stored[0]) if stored else [_NOTHING] * (INTERRUPTS + 1)
        self[box] = [(n, lines, jsons) if n else _NOTHING for n, lines, jsons in totals]
        return self[box]

    def stored_boxes(self) -> set[int]:
        return {box for (box,) in self._run("SELECT box FROM totals")}
