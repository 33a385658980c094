"""Which rows each folder of messages shows, read a page at a time."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.totals import INTERRUPTS, UNREAD, Total
from memoryfs.formats.maildir import Origin

CURRENT = f"place <= {Place.SENT} AND NOT echo"
RECEIVED = f"origin < {Origin.SENT}"
ANY_OF = "IN (SELECT value FROM json_each(?))"
PAGE = 256
_NEWEST = (2**62, 0)


@dataclass(slots=True)
class View:
    """A query for the rows that one folder shows, in order of delivery."""

    catalog: Catalog
    source: str  # It names the index, since the planner has no statistics.
    condition: str
    values: tuple[object, ...]
    kept_totals: Total | None = None
    order: tuple[str, str] = ("stamp", "seq")

    def pages(
        self, columns: str, newest_first: bool = False, size: int = PAGE
    ) -> Iterator[list[Any]]:
        """Yield lists of (stamp, seq, *columns). Rows may come and go between pages."""
        query = f"SELECT stamp, seq, {columns} {self._beyond(newest_first)} LIMIT ?"
        position = _NEWEST if newest_first else (-1, 0)
        while page := self.catalog.run(query, (*self.values, *position, size)).fetchall():
            yield page
            if len(page) < size:
                return
            position, size = page[-1][:2], min(size * 4, PAGE)

    def text(self, column: str, through_seq: int, size: int) -> Iterator[bytes]:
        """A column's values, newest first, joined by SQLite `size` rows at a time."""
        rest, position = self._beyond(newest_first=True), _NEWEST
        joined = f"SELECT CAST(group_concat({column}, '') AS BLOB)"
        lines = f"{joined} FROM (SELECT seq, {column} {rest} LIMIT ?) WHERE seq <= ?"
        while position:
            values = (*self.values, *position)
            text = self.catalog.value(lines, *values, size, through_seq)
            last = self.catalog.run(f"SELECT stamp, seq {rest} LIMIT ?, 1", (*values, size - 1))
            position = last.fetchone()
            yield text or b""

    def _beyond(self, newest_first: bool) -> str:
        """Give the SQL, from FROM on, for the rows past a given stamp and seq."""
        stamp, seq = self.order
        way, beyond = (" DESC", "<") if newest_first else ("", ">")
        return (
            f"FROM {self.source} WHERE {self.condition}"
            f" AND ({stamp}, {seq}) {beyond} (?, ?) ORDER BY {stamp}{way}, {seq}{way}"
        )

    def rows(self, newest_first: bool = False) -> Iterator[Row]:
        for page in self.pages("mail.*", newest_first, size=2):
            yield from (Row(*each[2:]) for each in page)

    def totals(self) -> tuple[int, ...]:
        """How many messages there are, and the sizes of `.list` and `.json`."""
        sums = "count(*), total(length(line)), total(length(json))"
        query = f"SELECT {sums} FROM {self.source} WHERE {self.condition}"
        return tuple(map(int, self.kept_totals or self.catalog.run(query, self.values).fetchone()))

    def holds(self, row: Row) -> bool:
        stamp, seq = self.order
        query = f"SELECT 1 FROM {self.source} WHERE {self.condition} AND {stamp} = ? AND {seq} = ?"
        return bool(self.catalog.value(query, *self.values, row.stamp, row.seq))


class Selection(View):
    """Rows that were chosen elsewhere, oldest first."""

    def __init__(self, catalog: Catalog, seqs: list[int]) -> None:
        condition = f"seq {ANY_OF} AND place <= {Place.MEMORY}"
        super().__init__(catalog, "mail", condition, (json.dumps(seqs),))
        self._seqs = seqs
        self._members = set(seqs)

    def pages(
        self, columns: str, newest_first: bool = False, size: int = PAGE
    ) -> Iterator[list[Any]]:
        for part in self._parts(newest_first):
            yield from part.pages(columns, newest_first)

    def text(self, column: str, through_seq: int, size: int) -> Iterator[bytes]:
        for part in self._parts(newest_first=True):
            yield from part.text(column, through_seq, PAGE)

    def _parts(self, newest_first: bool) -> Iterator[View]:
        seqs = self._seqs[::-1] if newest_first else self._seqs
        for start in range(0, len(seqs), PAGE - 1):  # Short of a page, so one query ends each.
            some = json.dumps(seqs[start : start + PAGE - 1])
            yield View(self.catalog, "mail", self.condition, (some,))

    def holds(self, row: Row) -> bool:
        return row.seq in self._members and row.place <= Place.MEMORY


class _Waiting(View):
    """Sent mail to which another host, or a box that is not a group, still owes a reply.

    So are unfinished tasks, and questions that are still held.
    """

    _OWED = f"author = ? AND owed AND (origin = {Origin.SENT} OR box NOT {ANY_OF})"

    def __init__(self, catalog: Catalog, box: Box, groups: str) -> None:
        owed = f"SELECT id FROM mail INDEXED BY awaited WHERE {self._OWED}"
        condition = f"box = ? AND place IN ({Place.SENT}, {Place.HELD}) AND id IN ({owed})"
        super().__init__(
            catalog, "mail INDEXED BY by_id", condition, (box.number, box.number, groups)
        )

    def pages(
        self, columns: str, newest_first: bool = False, size: int = PAGE
    ) -> Iterator[list[Any]]:
        return self._selected().pages(columns, newest_first, size)

    def text(self, column: str, through_seq: int, size: int) -> Iterator[bytes]:
        return self._selected().text(column, through_seq, size)

    def _selected(self) -> Selection:
        """Choose the rows once. No index has their order, so each page would read them all."""
        query = f"SELECT seq FROM {self.source} WHERE {self.condition} ORDER BY stamp, seq"
        return Selection(self.catalog, self.catalog.column(query, *self.values))

    def holds(self, row: Row) -> bool:
        query = f"SELECT 1 FROM mail INDEXED BY awaited WHERE {self._OWED} AND id = ?"
        is_own = row.place in (Place.SENT, Place.HELD)
        return is_own and bool(self.catalog.value(query, *self.values[1:], row.id))


class Views:
    """Makes the View for each folder of messages."""

    def __init__(self, catalog: Catalog, boxes: Boxes) -> None:
        self._catalog = catalog
        self._boxes = boxes

    def _indexed(self, index: str, box: Box, condition: str, *values: object) -> View:
        source = f"mail INDEXED BY {index}"
        return View(self._catalog, source, f"box = ? AND {condition}", (box.number, *values))

    def _counted(self, view: View, box: Box, total: int) -> View:
        view.kept_totals = self._catalog.totals[box.number][total]
        return view

    def place(self, box: Box, place: Place) -> View:
        if place == Place.SUPERSEDED:
            return self._indexed("by_place", box, "place = ? AND NOT echo", int(place))
        return self._counted(self._indexed("by_place", box, "place = ?", int(place)), box, place)

    def unread(self, box: Box) -> View:
        return self._counted(self._indexed("unread", box, "unread"), box, UNREAD)

    def unread_questions(self, box: Box) -> View:
        """Unread mail that an answerer may answer: all that is not automatic."""
        return self._indexed("unread", box, "unread AND NOT automatic")

    def interrupts(self, box: Box) -> View:
        view = self._indexed("interrupts", box, "unread AND priority > 0")
        return self._counted(view, box, INTERRUPTS)

    def thread(self, box: Box, thread: int) -> View:
        return self._indexed("by_thread", box, f"thread = ? AND {CURRENT}", thread)

    def thread_starts(self, box: Box) -> View:
        """Select the first message of each thread that has a current message."""
        others = "SELECT 1 FROM mail AS m INDEXED BY by_thread"
        others += " WHERE m.box = mail.box AND m.thread = mail.thread"
        shown = f"first AND ({CURRENT} OR EXISTS ({others} AND {CURRENT}))"
        return self._indexed("thread_starts", box, shown)

    def tagged(self, box: Box, tag: str) -> View:
        source, condition = "tags CROSS JOIN mail ON seq = item", "owner = ? AND tag = ?"
        kept = f"SELECT count, lines, jsons FROM tag_totals WHERE {condition}"
        totals = self._catalog.run(kept, (box.number, tag)).fetchone()
        return View(self._catalog, source, condition, (box.number, tag), totals, ("at", "item"))

    def owed(self, box: Box) -> View:
        """Select the questions that the box has yet to answer. A group owes none."""
        return self._indexed("owed", box, f"owed AND {RECEIVED} AND ?", not box.is_group)

    def waiting(self, box: Box) -> View:
        """Select the box's own questions that someone has yet to answer."""
        groups = json.dumps([each.number for each in self._boxes.with_members if each.is_group])
        return _Waiting(self._catalog, box, groups)

    def replies(self, box: Box, versions: list[Row]) -> View:
        message_ids = json.dumps([each.message_id for each in versions])
        ids = json.dumps(["", *(each.id for each in versions)])
        condition = f"parent != '' AND parent {ANY_OF} AND parent_id {ANY_OF}"
        received = f"place <= {Place.ARCHIVE}"
        return self._indexed("by_parent", box, f"{condition} AND {received}", message_ids, ids)
