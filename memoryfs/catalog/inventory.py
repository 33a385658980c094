"""Which files the catalog has rows for, so that they can be compared with the maildirs."""

import json
from collections.abc import Iterable, Iterator

from memoryfs.boxes.box import Box
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place
from memoryfs.catalog.views import ANY_OF, PAGE
from memoryfs.formats import maildir
from memoryfs.runtime.time_slices import TimeSlice


class Inventory:
    """Lists a box's rows by file, and remembers how each maildir looked when it was last read."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def has_file(self, box: Box, origin: int, file: bytes) -> bool:
        query = "SELECT 1 FROM mail WHERE box = ? AND uniq = ? AND origin = ? AND file = ?"
        return bool(self._catalog.value(query, box.number, maildir.unique_of(file), origin, file))

    def files(self, box: Box, origin: int) -> Iterator[set[bytes]]:
        """The files of one maildir, a page at a time."""
        query = (
            "SELECT uniq, seq, origin, file FROM mail INDEXED BY by_file"
            f" WHERE box = ? AND (uniq, seq) > (?, ?) ORDER BY uniq, seq LIMIT {PAGE}"
        )
        position = (b"", 0)
        while page := self._catalog.run(query, (box.number, *position)).fetchall():
            yield {file for _, _, found_in, file in page if found_in == origin}
            position = page[-1][:2]

    def seqs(self, box: Box) -> list[int]:
        return self._catalog.column("SELECT seq FROM mail WHERE box = ?", box.number)

    def count(self, box: Box, origin: int) -> int:
        query = "SELECT count(*) FROM mail WHERE box = ? AND origin = ?"
        return int(self._catalog.value(query, box.number, origin))

    def without_rows(self, boxes: Iterable[int]) -> list[int]:
        """Pick out the numbers of the boxes that have no mail or notes."""
        rows = "SELECT 1 FROM mail WHERE box = value"
        query = f"SELECT value FROM json_each(?) WHERE NOT EXISTS ({rows})"
        return self._catalog.column(query, json.dumps(list(boxes)))

    def last_stamp(self, box: Box) -> int:
        """Give the time of the box's latest mail or note, or 0."""
        return self._catalog.value("SELECT max(stamp) FROM mail WHERE box = ?", box.number) or 0

    def held_only_by(self, boxes: list[Box]) -> tuple[int, int]:
        """Count the current messages, and the notes, of which no other box has a copy."""
        numbers = json.dumps([box.number for box in boxes])
        others = "SELECT 1 FROM mail AS m INDEXED BY by_id WHERE m.id = mail.id"
        others += f" AND +m.box NOT {ANY_OF}"
        query = (
            f"SELECT place = {Place.MEMORY}, count(DISTINCT id) FROM mail WHERE box {ANY_OF}"
            f" AND place <= {Place.MEMORY} AND NOT EXISTS ({others}) GROUP BY 1"
        )
        counts = dict(self._catalog.run(query, (numbers, numbers)).fetchall())
        return counts.get(False, 0), counts.get(True, 0)

    def totals_are_right(self, box: Box) -> bool:
        """Whether the counts that are kept ready agree with the rows."""
        query = "SELECT place, count(*) FROM mail WHERE box = ? GROUP BY place"
        counts = dict(self._catalog.run(query, (box.number,)).fetchall())
        return all(counts.get(each, 0) == self._catalog.count(box.number, each) for each in Place)

    def signature(self, box: Box, origin: int) -> str | None:
        """The maildir's signature at a time when all of its files had rows."""
        return self._catalog.signatures.get(box.number, origin)

    def signatures(self, box: int) -> str:
        """Join the signatures of all of a box's maildirs into one text."""
        return ", ".join(
            self._catalog.signatures.get(box, origin) or "" for origin in maildir.Origin
        )

    def set_signature(self, box: Box, origin: int, signature: str) -> None:
        self._catalog.signatures.put(box.number, origin, signature)

    async def clear(self, box: Box) -> None:
        """Delete all of a box's rows, a few at a time."""
        self._catalog.signatures.erase_box(box.number)
        self._catalog.run("DELETE FROM mentions WHERE box = ?", (box.number,))
        time_slice = TimeSlice()
        while rows := self._catalog.rows("WHERE box = ? LIMIT 16", box.number):
            for row in rows:
                self._catalog.delete(row)
            await time_slice.give_way()
