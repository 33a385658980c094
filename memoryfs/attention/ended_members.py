"""Keeping ended sessions from filling the groups that they joined."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import now, when
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import Resumed
from memoryfs.catalog.rows import Place
from memoryfs.catalog.views import Views
from memoryfs.runtime.time_slices import TimeSlice

_GRACE = 86_400 * 1_000_000  # A session that is resumed for each turn must miss no mail.
_REVIEW_SECONDS = 600


class EndedMembers:
    """Takes a session out of its groups a day after its end, and puts it back if it is resumed.

    Otherwise a group would reach the limit on recipients, and its mail keep old boxes from a purge.
    """

    def __init__(
        self,
        boxes: Boxes,
        views: Views,
        pagers: Pagers,
        is_awaited: Callable[[Box], bool],  # whether a wake or a reader waits for its mail
    ) -> None:
        self._boxes = boxes
        self._views = views
        self._pagers = pagers
        self._is_awaited = is_awaited

    def is_unattended(self, box: Box) -> bool:
        """Whether the box's session has ended, and nothing else reads or passes on its mail."""
        has_other_use = box.properties.attached or box.properties.loop or box.members
        return box.is_left_behind and not has_other_use and not self._is_awaited(box)

    def excused(self, members: list[Box]) -> list[Box]:
        """Pick out the asked members that owe no reply: ended ones, if any other can answer."""
        readers = [box for box in members if not box.is_group]
        ended = list(filter(self.is_unattended, readers))
        return ended if len(ended) < len(readers) else []

    async def run(self) -> None:
        while True:
            time_slice = TimeSlice()
            for box in {member for group in self._boxes.with_members for member in group.members}:
                if box.exists and self.is_unattended(box) and box.properties.since < now() - _GRACE:
                    with suppress(Refusal):  # On a full disk, the next review tries again.
                        self._leave_groups(box)
                await time_slice.give_way()
            await trio.sleep(_REVIEW_SECONDS)

    def resumed(self, event: Resumed) -> None:
        """Join the groups again, with a notice for each that has had mail meanwhile."""
        box = event.box
        left_at = box.properties.left_groups_at
        with suppress(Refusal):  # On a full disk, the next resumption tries again.
            for group in filter(None, map(self._boxes.by_number.get, _left_groups(box))):
                self._boxes.join(group, box)
                latest = next(self._views.place(group, Place.INBOX).rows(newest_first=True), None)
                if latest and latest.stamp > left_at:
                    self._pagers.of(box).notify(
                        f"while this session was over, it got no mail for {group} after"
                        f" {when(left_at)}; `message list --box {group}` shows that"
                    )
            self._boxes.save(box, replace(box.properties, left_groups="", left_groups_at=0))

    def _leave_groups(self, box: Box) -> None:
        numbers = {*_left_groups(box), *(group.number for group in box.groups)}
        left, at = " ".join(map(str, numbers)), box.properties.left_groups_at or now()
        self._boxes.save(box, replace(box.properties, left_groups=left, left_groups_at=at))
        for group in list(box.groups):
            self._boxes.leave(group, box)


def _left_groups(box: Box) -> list[int]:
    return [int(number) for number in box.properties.left_groups.split()]
