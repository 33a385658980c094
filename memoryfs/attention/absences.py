"""Warnings to a sender about recipients to whom nothing will bring the message soon."""

from collections.abc import Callable

import trio

from memoryfs.attention.doorbell import SILENT_STATES
from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.clock import age, now
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.rows import Row

_MOST_NAMED = 10


class Absences:
    """Finds the recipients of a message who are stopped, stuck or not listening."""

    def __init__(
        self,
        boxes: Boxes,
        find: Finder,
        ringing: Ringing,
        pagers: Pagers,
        has_wake: Callable[[Box, Box], bool],  # for mail to the first box from the second
    ) -> None:
        self._boxes = boxes
        self._find = find
        self._ringing = ringing
        self._pagers = pagers
        self._has_wake = has_wake

    def warnings(self, sender: Box, row: Row) -> list[str]:
        """Give a line for each such recipient, if `sender` sent the message."""
        if row.author != sender.number:
            return []
        lines = []
        for copy in self._find.holders(row.id):
            box = self._boxes.by_number[copy.box]
            # The members of a group read their own copies.
            is_reader = not (box is sender or box.is_group or box.is_project)
            if is_reader and copy.unread and (line := self._warning(box, copy, sender)):
                lines.append(line)
        if len(lines) > _MOST_NAMED + 1:
            lines[_MOST_NAMED:] = [f"{len(lines) - _MOST_NAMED} more will not read it soon"]
        return lines

    def _warning(self, box: Box, copy: Row, sender: Box) -> str:
        pager = self._pagers.of(box)
        state = pager.state
        if state == "blocked":
            return f"{box} is blocked on {pager.cause}; the message will wait in its box"
        if state in ("dormant", *SILENT_STATES):
            return f"{box} is {state}; the message will wait in its box"
        if state == "idle" and not _is_paged(pager, copy) and not self._has_wake(box, sender):
            return f"{box} is idle, with no listener or wake; the message will wait for its turn"
        oldest = self._ringing.oldest_unread(box)
        if oldest and now() - oldest > limits.STALLED_SECONDS * 1_000_000:
            return f"{box} has {pager.unread} unread, the oldest for {age(oldest)}"
        return ""


def _is_paged(pager: Pager, copy: Row) -> bool:
    """Whether a listener waits at the box, or has just left it with this message or its page."""
    was_rung = pager.doorbell.rung_seq >= copy.seq
    is_between_waits = trio.current_time() - pager.doorbell.rang_at < 1
    return bool(pager.listening) or was_rung or is_between_waits or copy.id in pager.claimed
