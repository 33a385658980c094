"""Letting the boxes of ended sessions rest, since they pile up by the thousand."""

from collections.abc import Callable
from contextlib import suppress

import trio

from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import LeftBehind, Resumed
from memoryfs.boxes.rest_marks import RestMarks
from memoryfs.catalog.events import MailChanged, MailReceived
from memoryfs.catalog.inventory import Inventory
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.events import BoxRests, BoxTouched
from memoryfs.maildirs.signatures import NO_FOLDERS
from memoryfs.maildirs.watcher import Watcher
from memoryfs.runtime.time_slices import TimeSlice

_LINGER_SECONDS = 2
_VISITS_PER_PATROL = 5
_LEAST_ROUND_SECONDS = 1  # Starting a round walks all boxes, however few of them rest.


class Resting:
    """Takes the watches and spare folders from boxes that were left behind.

    Outside changes to a resting box are found by its folders' change times: at a look, which
    has it watched for a moment, and on a slow round of them all.
    """

    def __init__(
        self,
        boxes: Boxes,
        marks: RestMarks,
        inventory: Inventory,
        watcher: Watcher,
        bus: EventBus,
        is_awaited: Callable[[Box], bool],  # whether a wake or a reader waits for its mail
    ) -> None:
        self._boxes = boxes
        self._marks = marks
        self._inventory = inventory
        self._watcher = watcher
        self._bus = bus
        self._is_awaited = is_awaited
        self._lingering: dict[Box, float] = {}  # left behind but watched, and until when
        self._round: list[int] = []
        self._next_round_at = 0.0

    def rouse(self, *boxes: Box) -> None:
        """Watch these boxes for a while, and start scanning whatever has changed in them."""
        for box in boxes:
            if box.is_left_behind and box.exists:
                if box not in self._lingering:
                    self._unmark(box)
                self._lingering[box] = trio.current_time() + _LINGER_SECONDS
                self._watcher.resume(box)

    def left_behind(self, event: LeftBehind) -> None:
        self.rouse(event.box)

    def touched(self, event: BoxTouched) -> None:
        self.rouse(event.box)

    def resumed(self, event: Resumed) -> None:
        self._lingering.pop(event.box, None)
        self._watcher.resume(event.box)

    def mail_changed(self, event: MailChanged | MailReceived) -> None:
        if event.box.is_left_behind:
            self._unmark(event.box)

    def doubtful(self) -> list[Box]:
        """Load the boxes that a crash may have put out of step, and take their marks away.

        Any that is in memory counts, as start-up may just have completed a delivery to it.
        """
        marks, signatures = self._marks.all(), self._inventory.signatures
        numbers = {n for n in self._boxes.numbers_left_behind() if marks.get(n) != signatures(n)}
        numbers |= {box.number for box in self._boxes.in_memory}
        for number in numbers & marks.keys():
            self._unmark(self._boxes.by_number[number])
        return [self._boxes.by_number[number] for number in numbers]

    def patrol(self) -> None:
        """Put to rest the boxes that have lingered long enough, and go on with the round."""
        now = trio.current_time()
        for box in [box for box, until in self._lingering.items() if until < now]:
            if not box.exists or box.properties.attached:
                del self._lingering[box]
            elif self._is_awaited(box):
                self._lingering[box] = now + _LINGER_SECONDS
            elif self._watcher.suspend(box):
                del self._lingering[box]
                self._shrink(box)
                self._mark(box)
                self._bus.publish(BoxRests(box))
        if not self._round and now >= self._next_round_at:
            self._round = self._boxes.numbers_left_behind()
            self._next_round_at = now + _LEAST_ROUND_SECONDS
        for number in self._round[-_VISITS_PER_PATROL:]:
            self._round.pop()
            self._visit(number)

    async def visit_all(self) -> None:
        """Start scanning every resting box that has changed."""
        time_slice = TimeSlice()
        for number in self._boxes.numbers_left_behind():
            self._visit(number)
            await time_slice.give_way()

    def _visit(self, number: int) -> None:
        box = self._boxes.outline(number)
        if box and not self._watcher.is_watching(box):
            if self._watcher.outdated(box):
                self.rouse(self._boxes.by_number[number])
                return
            if self._inventory.signature(box, Origin.NOTES) != NO_FOLDERS:
                self._shrink(box)
            self._mark(box)

    def _mark(self, box: Box) -> None:
        with suppress(Refusal):  # On a full disk, a crash only costs a look at the box.
            self._marks.put(box, self._inventory.signatures(box.number))

    def _unmark(self, box: Box) -> None:
        with suppress(Refusal):  # On a full disk, the round finds what a crash has hidden.
            self._marks.remove(box)

    def _shrink(self, box: Box) -> None:
        has_notes = bool(self._inventory.count(box, Origin.NOTES))
        if not has_notes and self._boxes.remove_spare_folders(box):
            self._inventory.set_signature(box, Origin.NOTES, NO_FOLDERS)
