"""Marking mail: flags in file names, tags, and the receipts that reading gives."""

import errno
import os
import secrets
from contextlib import suppress
from typing import Any

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import now
from memoryfs.boxes.boxes import Box, Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.handovers import Handover, Handovers
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.tags import Tags
from memoryfs.formats import maildir
from memoryfs.formats.maildir import ARCHIVED, SEEN, Origin
from memoryfs.runtime.syncer import Syncer

# Each verb: the flags that it sets, and those that it clears.
VERBS = {
    "read": ({SEEN}, set[str]()),
    "unread": (set[str](), {SEEN, ARCHIVED, "T"}),
    "archive": ({SEEN, ARCHIVED}, set[str]()),
    "unarchive": (set[str](), {ARCHIVED, "T"}),
}


def path_of(box: Box, row: Row) -> bytes:
    return box.maildirs[row.origin] + b"/" + row.file


class Marks:
    def __init__(
        self,
        boxes: Boxes,
        filing: Filing,
        find: Finder,
        tags: Tags,
        state: StateDatabase,
        syncer: Syncer,
    ) -> None:
        self._filing, self._find, self._tags = filing, find, tags
        self._boxes, self._state, self._syncer = boxes, state, syncer
        self.handovers = Handovers(state)
        filing.observers += [self._note_receipt, self._note_reply]

    def mark(self, box: Box, id: str, verb: str) -> None:
        """Mark a message on purpose, which stands whether or not a model has seen it."""
        self._set_flags(box, id, verb)
        self.handovers.drop(box, id)

    def hand_over(self, box: Box, handover: Handover) -> None:
        """Mark a message read because a reader took it, which `take_back` can undo."""
        if (row := self._find.get(box, handover.key)) and row.unread:
            self.handovers.add(box, handover)  # First, so that a crash repeats it.
        self._set_flags(box, handover.key, "read")

    def take_back(self, box: Box, handover: Handover) -> None:
        """Make a message that was handed over unread again, and withdraw that receipt."""
        row = self._find.get(box, handover.key)
        if row and row.place in (Place.INBOX, Place.SUPERSEDED):
            self._set_flags(box, row.id, "unread")
            withdraw = "DELETE FROM receipts WHERE id = ? AND box = ? AND stamp >= ?"
            self._state.change(withdraw, row.id, box.number, handover.stamp)

    def _set_flags(self, box: Box, id: str, verb: str) -> None:
        copies = [row for row in self._find.copies(box, id) if row.origin < Origin.SENT]
        if not copies and verb != "read":
            raise Refusal(errno.EPERM, f"{id} is not received mail, so it stays where it is")
        add, remove = VERBS[verb]
        for row in copies:
            flags = set(maildir.flags_of(row.file))
            if (wanted := (flags | add) - remove) != flags:
                self._rename(box, row, wanted)

    def _rename(self, box: Box, row: Row, flags: set[str]) -> None:
        folder = box.maildirs[row.origin] + b"/"
        file = maildir.with_flags(row.uniq, flags)
        if os.path.lexists(folder + file):  # Someone used the name twice; overwrite nothing.
            file = maildir.with_flags(row.uniq + secrets.token_hex(4).encode(), flags)
        self._boxes.remaking_folders(box, os.rename, folder + row.file, folder + file)
        self._syncer.soon(folder + b"cur")
        self._filing.renamed(row, file)

    def tag(self, box: Box, row: Row, changes: dict[str, bool]) -> None:
        self._tags.record(box, row, changes)
        self.refresh(box, row.id)

    def refresh(self, box: Box, id: str) -> None:
        for row in self._find.copies(box, id):
            self._filing.refresh(row)

    def read_time(self, row: Row) -> int | None:
        """When a recipient first read its copy, if it has."""
        query = "SELECT stamp FROM receipts WHERE id = ? AND box = ?"
        for (stamp,) in self._state.rows(query, row.id, row.box):
            return int(stamp)
        return row.stamp if SEEN in maildir.flags_of(row.file) else None

    def unseen_receipts(self, sender: Box, most: int) -> list[Any]:
        """Id, reading box and time, newest first."""
        query = "SELECT id, box, stamp FROM receipts WHERE unseen_by AND unseen_by = ?"
        return self._state.rows(f"{query} ORDER BY stamp DESC LIMIT ?", sender.number, most)

    def see_receipts(self, sender: Box, until: int) -> None:
        seen = "UPDATE receipts SET unseen_by = 0 WHERE unseen_by AND unseen_by = ? AND stamp <= ?"
        self._state.change(seen, sender.number, until)

    def _note_reply(self, what: str, box: Box, row: Row) -> None:
        if what == "sent" and self.handovers.of(box):
            for parent in self._find.by_message_id(box.number, row.parent):
                self.handovers.drop(box, parent.id)

    def _note_receipt(self, what: str, box: Box, row: Row) -> None:
        if what == "read" and isinstance(row.author, int):
            values = (row.id, box.number, now(), row.author)
            with suppress(Refusal):  # On a full disk the flag still says that it was read.
                self._state.change("INSERT OR IGNORE INTO receipts VALUES (?, ?, ?, ?)", *values)
