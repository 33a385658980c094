"""Which rows the search index still lacks, and the rows behind the ids that it finds."""

import json

import trio

from memoryfs.boxes.box import Box
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place
from memoryfs.catalog.views import ANY_OF, PAGE, Selection, Views
from memoryfs.runtime.time_slices import TimeSlice

_INDEXED, _STALE, _BEING_INDEXED = range(3)  # the values of a row's `stale`
_ROWS_A_SECOND = 200_000  # of counting the backlog, which then takes a hundredth of the loop


class IndexBacklog:
    """Tracks the stale rows: those that are new or have changed since they were indexed."""

    def __init__(self, catalog: Catalog, views: Views) -> None:
        self._catalog = catalog
        self._views = views
        self._size = 0
        self._counted_at = trio.current_time()

    def size(self) -> int:
        """How many rows are stale. Counting many stalls the loop, so a count stands for a while."""
        if trio.current_time() >= self._counted_at + self._size / _ROWS_A_SECOND:
            self._counted_at = trio.current_time()
            query = "SELECT count(*) FROM mail INDEXED BY stale WHERE stale"
            self._size = int(self._catalog.value(query))
        return self._size

    def any_box(self) -> int:
        """The number of a box that has stale rows, or 0."""
        return self._catalog.value("SELECT box FROM mail INDEXED BY stale WHERE stale LIMIT 1") or 0

    def batch(self, box: Box, through_seq: int, most: int) -> list[int]:
        """The seqs of some of the box's stale rows."""
        query = "SELECT seq FROM mail INDEXED BY stale WHERE box = ? AND stale AND seq <= ? LIMIT ?"
        return self._catalog.column(query, box.number, through_seq, most)

    def start(self, seq: int) -> None:
        """Mark the row as being indexed."""
        self._catalog.run(f"UPDATE mail SET stale = {_BEING_INDEXED} WHERE seq = ?", (seq,))

    def finish(self, seq: int) -> None:
        """Mark the row as indexed, unless it has changed since `start`."""
        statement = f"UPDATE mail SET stale = {_INDEXED} WHERE seq = ? AND stale = {_BEING_INDEXED}"
        self._catalog.run(statement, (seq,))

    async def add_all(self, box: Box) -> None:
        """Make all of a box's rows stale, for a new index."""
        time_slice = TimeSlice()
        for place in Place:
            for page in self._views.place(box, place).pages("stale"):
                seqs = json.dumps([seq for _, seq, stale in page if stale != _STALE])
                self._catalog.run(f"UPDATE mail SET stale = {_STALE} WHERE seq {ANY_OF}", (seqs,))
                await time_slice.give_way()
        self._catalog.commit()

    async def hits(self, box: Box, ids: list[str]) -> Selection:
        """The box's current mail and notes among `ids`."""
        query = (
            f"SELECT stamp, seq FROM mail INDEXED BY by_id WHERE id {ANY_OF} AND box = ?"
            f" AND place <= {Place.MEMORY} AND NOT echo"
        )
        found: list[tuple[int, int]] = []
        time_slice = TimeSlice()
        for start in range(0, len(ids), PAGE):
            found += self._catalog.run(query, (json.dumps(ids[start : start + PAGE]), box.number))
            await time_slice.give_way()
        return Selection(self._catalog, [seq for _, seq in sorted(found)])
