"""Which messages the index of all boxes still lacks, and the rows behind the ids that it finds."""

import json

from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import ANY_OF, PAGE
from memoryfs.runtime.time_slices import TimeSlice

# An id that is added again gets a higher number, so a change during its indexing is not lost.
_TABLE = """CREATE TABLE IF NOT EXISTS all_boxes_backlog (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id UNIQUE)"""
_ADD = "REPLACE INTO all_boxes_backlog (id) SELECT id FROM mail WHERE"
_SHOWN = f"place <= {Place.MEMORY} AND NOT echo"
_SEQS_AT_A_TIME = 500

Hit = tuple[int, int, bytes]  # a row's stamp, box and JSON


class AllBoxesBacklog:
    """A queue of ids. A row joins it once it is no longer stale, so a send adds nothing here."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        catalog.run(_TABLE)

    def size(self) -> int:
        """Give how many ids wait, at most."""
        ends = (f"(SELECT {end}(number) FROM all_boxes_backlog)" for end in ("max", "min"))
        return self._catalog.value(f"SELECT {' - '.join(ends)} + 1") or 0

    def add(self, seqs: list[int]) -> None:
        self._catalog.run(f"{_ADD} seq {ANY_OF}", (json.dumps(seqs),))

    async def add_stale(self) -> None:
        """Add the rows that their own boxes have yet to index."""
        query = "SELECT box, seq FROM mail INDEXED BY stale WHERE stale AND (box, seq) > (?, ?)"
        query += f" AND seq <= {self._catalog.last_seq} ORDER BY box, seq LIMIT {PAGE}"
        position, time_slice = (0, 0), TimeSlice()
        while page := self._catalog.run(query, position).fetchall():
            self.add([seq for _, seq in page])
            position = page[-1]
            await time_slice.give_way()

    async def add_all(self) -> None:
        """Queue every message and nothing else, for a new index."""
        self._catalog.run("DELETE FROM all_boxes_backlog")
        time_slice = TimeSlice()
        for first in range(1, self._catalog.last_seq + 1, _SEQS_AT_A_TIME):
            self._catalog.run(f"{_ADD} seq >= ? AND seq < ?", (first, first + _SEQS_AT_A_TIME))
            await time_slice.give_way()
        self._catalog.commit()

    def forget_gone(self) -> None:
        """Drop the ids that no box holds any more."""
        held = "SELECT 1 FROM mail WHERE mail.id = all_boxes_backlog.id"
        self._catalog.run(f"DELETE FROM all_boxes_backlog WHERE NOT EXISTS ({held})")

    def last_number(self) -> int:
        return self._catalog.value("SELECT max(number) FROM all_boxes_backlog") or 0

    def batch(self, through_number: int, most: int) -> list[tuple[int, str]]:
        """Give the number and id of the first entries."""
        query = "SELECT number, id FROM all_boxes_backlog WHERE number <= ? ORDER BY number LIMIT ?"
        return self._catalog.run(query, (through_number, most)).fetchall()

    def finish(self, through_number: int) -> None:
        self._catalog.run("DELETE FROM all_boxes_backlog WHERE number <= ?", (through_number,))

    def kinds_of_copy(self, id: str) -> list[Row]:
        """Give one of the message's rows for each way in which boxes show and tag it."""
        tags = "json_extract(CAST(json AS TEXT), '$.tags')"
        condition = f"INDEXED BY by_id WHERE id = ? AND place <= {Place.MEMORY}"
        return self._catalog.rows(f"{condition} GROUP BY place, unread, {tags}", id)

    async def hits(self, ids: list[str]) -> list[Hit]:
        """Give one current row for each id, a recipient's if there is one, newest first."""
        query = (
            "SELECT stamp, box, json, min(place << 32 | box) FROM mail INDEXED BY by_id"
            f" WHERE id {ANY_OF} AND {_SHOWN} GROUP BY id"
        )
        found: list[Hit] = []
        time_slice = TimeSlice()
        for start in range(0, len(ids), PAGE):
            some = json.dumps(ids[start : start + PAGE])
            found += (each[:3] for each in self._catalog.run(query, (some,)))
            await time_slice.give_way()
        return sorted(found, reverse=True)
