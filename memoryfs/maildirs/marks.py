"""Marking mail: flags in file names, tags, and the receipts that reading gives."""

import errno
import os
import secrets
from contextlib import suppress

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.handovers import Handover, Handovers
from memoryfs.boxes.receipts import Receipts
from memoryfs.catalog.events import Change, MailChanged
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.tags import Tags
from memoryfs.formats import maildir
from memoryfs.formats.maildir import ARCHIVED, SEEN, TRASHED, Origin
from memoryfs.runtime.syncer import Syncer

# Each verb: the flags that it sets, and those that it clears.
VERBS = {
    "read": ({SEEN}, set[str]()),
    "unread": (set[str](), {SEEN, ARCHIVED, TRASHED}),
    "archive": ({SEEN, ARCHIVED}, set[str]()),
    "unarchive": (set[str](), {ARCHIVED, TRASHED}),
}


class Marks:
    """Marks mail as read or archived by renaming its file, and keeps tags and receipts."""

    def __init__(
        self,
        syncer: Syncer,
        boxes: Boxes,
        receipts: Receipts,
        handovers: Handovers,
        find: Finder,
        tags: Tags,
        filing: Filing,
    ) -> None:
        self._syncer = syncer
        self._boxes = boxes
        self._receipts = receipts
        self._handovers = handovers
        self._find = find
        self._tags = tags
        self._filing = filing

    def mark(self, box: Box, id: str, verb: str) -> None:
        """Mark a message on purpose, which stands whether or not a model has seen it."""
        self._set_flags(box, id, verb)
        self._handovers.drop(box, id)

    def hand_over(self, box: Box, handover: Handover) -> None:
        """Mark a message read because a reader took it, which `take_back` can undo."""
        if (row := self._find.get(box, handover.key)) and row.unread:
            self._handovers.add(box, handover)  # First, so that a crash repeats it.
        self._set_flags(box, handover.key, "read")

    def take_back(self, box: Box, handover: Handover) -> None:
        """Make a message that was handed over unread again, and withdraw that receipt."""
        row = self._find.get(box, handover.key)
        if row and row.place in (Place.INBOX, Place.SUPERSEDED):
            self._set_flags(box, row.id, "unread")
            self._receipts.withdraw(row.id, box, handover.stamp)

    def tag(self, box: Box, row: Row, changes: dict[str, bool]) -> None:
        """Set each tag whose value is true on the message, and clear the others."""
        self._tags.record(box, row, changes)
        self.refresh(box, row.id)

    def refresh(self, box: Box, id: str) -> None:
        for row in self._find.copies(box, id):
            self._filing.refresh(row)

    def read_time(self, row: Row) -> int | None:
        """When a recipient first read its copy, if it has."""
        if stamp := self._receipts.read_time(row.id, row.box):
            return stamp
        return row.stamp if SEEN in maildir.flags_of(row.file) else None

    def record_receipt(self, event: MailChanged) -> None:
        """Record a receipt if the event says that local mail was read."""
        if event.change is Change.READ and isinstance(event.row.author, int):
            with suppress(Refusal):  # On a full disk the flag still says that it was read.
                self._receipts.add(event.row.id, event.box, event.row.author)

    def confirm_by_reply(self, event: MailChanged) -> None:
        """Confirm the handover of a message that the box replied to, and so has seen."""
        if event.change is Change.SENT and self._handovers.of(event.box):
            for parent in self._find.by_message_id(event.box.number, event.row.parent):
                self._handovers.drop(event.box, parent.id)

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
