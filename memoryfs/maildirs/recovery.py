"""Finishing at start-up what the last server left undone."""

import os

from memoryfs.base.refusal import surviving
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.tags import Tags
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.marks import Marks
from memoryfs.maildirs.resting import Resting
from memoryfs.maildirs.scanner import Scanner
from memoryfs.maildirs.spool import Spool
from memoryfs.maildirs.watcher import Watcher


class Recovery:
    """Completes queued deliveries, rescues unsent text and brings the catalog up to date."""

    def __init__(
        self,
        boxes: Boxes,
        catalog: Catalog,
        tags: Tags,
        spool: Spool,
        delivery: Delivery,
        scanner: Scanner,
        watcher: Watcher,
        resting: Resting,
        marks: Marks,
    ) -> None:
        self._boxes = boxes
        self._catalog = catalog
        self._tags = tags
        self._spool = spool
        self._delivery = delivery
        self._scanner = scanner
        self._watcher = watcher
        self._resting = resting
        self._marks = marks
        self._drafts: list[tuple[Box, str]] = []

    async def run(self) -> list[tuple[Box, str]]:
        """Recover, and give the box and name of each draft that was made of unsent text."""
        for number in self._catalog.totals.stored_boxes() - self._boxes.names.keys():
            self._catalog.drop_box(number)
        self._delivery.finish_queue(self._keep_torn)
        for box, path, label in self._spool.leftovers():
            with surviving(os.fsdecode(path)):
                self._keep_as_draft(box, path, label)
        doubtful = self._resting.doubtful() if self._catalog.needs_recovery else []
        await self._watcher.catch_up_at_start(doubtful)
        for number, id in self._tags.not_in_catalog():
            self._marks.refresh(self._boxes.by_number[number], id)
        self._delivery.last_stamp = max(self._catalog.fact("stamp") or 0, self._scanner.last_stamp)
        return self._drafts

    def save_last_stamp(self) -> None:
        """Let the next server's mail sort after this one's, even if the clock jumps back."""
        if self._catalog.fact("stamp") != self._delivery.last_stamp:
            self._catalog.set_fact("stamp", self._delivery.last_stamp)

    def _keep_torn(self, path: bytes, source: str) -> None:
        if box := self._spool.owner(source):
            self._keep_as_draft(box, path, "torn.eml")
        else:  # It is a note's version, which is stored again from the note.
            os.unlink(path)

    def _keep_as_draft(self, box: Box, path: bytes, label: str) -> None:
        if name := self._spool.keep(box, path, label):
            self._drafts.append((box, name))
