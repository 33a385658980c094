"""The counts and sizes that the catalog keeps ready for each box."""

import json
import sqlite3

from memoryfs.catalog.rows import Place

# Totals are kept for each Place and for these two.
UNREAD = len(Place)
INTERRUPTS = UNREAD + 1
Totals = list[list[int]]  # of messages, of bytes in .list and of bytes in .json


class TotalsByBox(dict[int, Totals]):
    """Each box's totals, read from their table when first needed, as most boxes never are."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def __missing__(self, box: int) -> Totals:
        stored = self._run("SELECT totals FROM totals WHERE box = ?", (box,)).fetchone()
        self[box] = json.loads(stored[0]) if stored else [[0, 0, 0] for _ in range(INTERRUPTS + 1)]
        return self[box]

    def stored_boxes(self) -> set[int]:
        return {box for (box,) in self._run("SELECT box FROM totals")}
