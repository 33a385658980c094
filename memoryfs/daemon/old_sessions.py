"""Choosing the boxes that `memoryfs purge --ended` destroys, and saying what goes with them."""

import errno
import hashlib
import os
from collections.abc import Callable

from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.holds import Holds
from memoryfs.boxes.task_records import TaskRecords
from memoryfs.catalog.inventory import Inventory
from memoryfs.catalog.rows import Record
from memoryfs.daemon.purge import Purge
from memoryfs.runtime.time_slices import TimeSlice

_MOST_NAMED = 5


class OldSessions:
    """The admin verbs for the boxes of sessions that ended, and got no mail, before a stamp."""

    def __init__(
        self,
        home: Home,
        boxes: Boxes,
        tasks: TaskRecords,
        holds: Holds,
        inventory: Inventory,
        purge: Purge,
        with_wakes: Callable[[], list[Box]],
    ) -> None:
        self._home = home
        self._boxes = boxes
        self._tasks = tasks
        self._holds = holds
        self._inventory = inventory
        self._purge = purge
        self._with_wakes = with_wakes

    async def describe(self, progress: Progress, before: str) -> Record:
        """Say what would be destroyed. `destroy` takes the `ticket`."""
        boxes, kept = await self._chosen(int(before))
        messages, notes = self._inventory.held_only_by(boxes)
        return {
            "boxes": len(boxes),
            "names": [box.name for box in boxes[:_MOST_NAMED]],
            "kept": kept,
            "messages": messages,
            "notes": notes,
            "ticket": _ticket(boxes),
        }

    async def destroy(self, progress: Progress, before: str, ticket: str) -> int:
        """Destroy the boxes that `describe` told of, and no other. Gives how many went."""
        boxes, _ = await self._chosen(int(before))
        if _ticket(boxes) != ticket:
            cause = "sessions or their mail changed meanwhile, so nothing was destroyed; try again"
            raise Refusal(errno.EAGAIN, cause)

        def still_spare(some: list[Box]) -> list[Box]:
            needed = self._needed()
            return [b for b in some if self._is_old(b, int(before)) and self._is_spare(b, needed)]

        return await self._purge.destroy_boxes(boxes, still_spare, progress)

    async def _chosen(self, before: int) -> tuple[list[Box], int]:
        """Give the boxes to destroy, and how many others are as old but are still needed."""
        await self._purge.prepare()
        old, time_slice = [], TimeSlice()
        for box in self._boxes:
            if self._is_old(box, before):
                old.append(box)
            await time_slice.give_way()
        needed = self._needed()
        spare = [box for box in old if self._is_spare(box, needed)]
        return spare, len(old) - len(spare)

    def _is_old(self, box: Box, before: int) -> bool:
        if not (box.exists and box.is_left_behind) or box.has_session or box.unsettled:
            return False
        return max(box.properties.since, self._inventory.last_stamp(box)) < before

    def _is_spare(self, box: Box, needed: set[int]) -> bool:
        properties = box.properties
        has_role = properties.project or properties.attached or properties.loop or box.members
        is_halted = os.path.exists(self._home.halt_mark(box.number))
        return not (has_role or is_halted or box.number in needed or box is self._boxes.operator)

    def _needed(self) -> set[int]:
        """Give the numbers of the boxes that a wake, an unfinished task or held mail names."""
        numbers = {box.number for box in self._with_wakes()}
        for task in self._tasks.unfinished():
            numbers |= {task.sender, task.board, task.holder}
        for hold in self._holds:
            numbers |= {hold.sender, *map(int, hold.named.split())}
        return numbers


def _ticket(boxes: list[Box]) -> str:
    return hashlib.sha256(str([box.number for box in boxes]).encode()).hexdigest()
