"""Finding single messages: by id, by Message-ID, by file, and from version to version."""

import errno
import json
from operator import attrgetter
from typing import Any, Protocol

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog import threads
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place, Row, id_in
from memoryfs.catalog.views import ANY_OF, RECEIVED
from memoryfs.formats import maildir


class Correctable(Protocol):
    """What `replaces` needs to know of a message."""

    id: str
    stamp: int
    author: Any  # a box for local mail and an address otherwise, so that the two never match
    message_id: str
    supersedes: Any


def replaces(later: Correctable, earlier: Correctable) -> bool:
    """Whether `later`, which claims to supersede `earlier`, is allowed to."""
    # Mail from outside may supersede itself, or in a ring. Then the last delivered stands.
    in_order = not earlier.supersedes or (later.stamp, later.id) > (earlier.stamp, earlier.id)
    return later.author == earlier.author and in_order and later.message_id != earlier.message_id


class Finder:
    """Finds the rows of single messages, and their files and authors."""

    def __init__(self, catalog: Catalog, boxes: Boxes) -> None:
        self._catalog = catalog
        self._boxes = boxes

    def by_seq(self, seq: int) -> Row | None:
        return self._catalog.row("WHERE seq = ?", seq)

    def path_of(self, row: Row) -> bytes:
        return self._boxes.by_number[row.box].maildirs[row.origin] + b"/" + row.file

    def author(self, row: Row) -> Box | None:
        """The box that sent it; None for mail from outside, or if that box is gone."""
        return self._boxes.by_number.get(row.author) if isinstance(row.author, int) else None

    def everywhere(self, id: str) -> list[Row]:
        """The rows for an id in all boxes."""
        return self._catalog.rows("WHERE id = ?", id)

    def boxes_with_mail_from(self, senders: list[Box]) -> list[Box]:
        query = f"SELECT DISTINCT box FROM mail WHERE author {ANY_OF}"
        found = self._catalog.column(query, json.dumps([box.number for box in senders]))
        return [self._boxes.by_number[each] for each in found]

    def first_in_thread(self, row: Row) -> Row:
        return threads.first_of(self._catalog, row.box, row.thread) or row

    def copies(self, box: Box, id: str) -> list[Row]:
        """Give the box's rows for an id. The first is the one that is shown."""
        rows = self._catalog.rows("WHERE id = ? AND box = ?", id, box.number)
        return sorted(rows, key=attrgetter("place", "origin"))

    def get(self, box: Box, id: str) -> Row | None:
        return next(iter(self.copies(box, id)), None)

    def named(self, box: Box, prefix: str) -> Row:
        """The message whose id is, or alone starts with, `prefix`. Its file's name will do too."""
        start = id_in(prefix).lower()
        start = start if start.isascii() and start else "?"  # No id starts with "?".
        ids = self._catalog.column(
            "SELECT DISTINCT id FROM mail INDEXED BY by_id"
            " WHERE id BETWEEN ? AND ? AND box = ? LIMIT 2",
            start,
            start + "~",
            box.number,
        )
        if len(ids) > 1:
            raise Refusal(errno.ENOTUNIQ, f"several ids start with {quoted(prefix)}; give more")
        if not ids:
            raise Refusal(errno.ENXIO, f"{box.name} holds no message with the id {quoted(prefix)}")
        return self.copies(box, ids[0])[0]

    def holders(self, id: str) -> list[Row]:
        """Every box's received copy."""
        shown = f"{RECEIVED} AND place != {Place.HIDDEN}"
        return self._catalog.rows(f"WHERE id = ? AND {shown} ORDER BY box", id)

    def by_message_id(self, box: int, message_id: str) -> list[Row]:
        if not message_id:
            return []
        return self._catalog.rows("WHERE box = ? AND message_id = ? LIMIT 100", box, message_id)

    def by_unique_name(self, box: Box, origin: int, file: bytes) -> list[Row]:
        """The row for this file, if there is one, under whatever flags."""
        unique = maildir.unique_of(file)
        condition = "INDEXED BY by_file WHERE box = ? AND uniq = ? AND origin = ?"
        return self._catalog.rows(condition, box.number, unique, origin)

    def replaced_by(self, row: Row) -> list[Row]:
        """Give the rows of the earlier version, which `row` supersedes."""
        earlier = self.by_message_id(row.box, row.supersedes)
        return [each for each in earlier if replaces(row, each)]

    def replacement(self, row: Row) -> Row | None:
        """Give the row of the next version, which supersedes `row`."""
        condition = "WHERE box = ? AND supersedes = ? AND supersedes != ''"
        later = self._catalog.rows(condition, row.box, row.message_id)
        return next((each for each in later if replaces(each, row)), None)

    def newest(self, row: Row) -> Row:
        """Follow a message's corrections to its latest version."""
        while row.place == Place.SUPERSEDED and (later := self.replacement(row)):
            row = later
        return row

    def versions(self, row: Row) -> list[Row]:
        """List all versions of a message, newest first."""
        versions = [self.newest(row)]
        while earlier := self.replaced_by(versions[-1]):
            versions.append(earlier[0])
        return versions
