"""Tells of a box that has been blocked for a while: those who wait for it, and the operator."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

import trio

from memoryfs.attention.pager import Pager, StateReported
from memoryfs.attention.pagers import Pagers
from memoryfs.base.config import Config
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.sessions.idle_notices import IdleNotices


class BlockNotices:
    """Sends one round of notices for each block that lasts `blocked_seconds`."""

    def __init__(
        self,
        config: Config,
        boxes: Boxes,
        records: SessionRecords,
        pagers: Pagers,
        idle_notices: IdleNotices,
        notify_operator: Callable[[str], None],
    ) -> None:
        self._config = config
        self._boxes = boxes
        self._records = records
        self._idle_notices = idle_notices
        self._notify_operator = notify_operator
        # When each block began of which nobody has been told, on trio's clock.
        self._untold: dict[Pager, float] = {
            pagers.of(box): trio.current_time()
            for box in boxes.current
            if box.properties.reported == "blocked" and not box.properties.is_block_told
        }

    def state_reported(self, event: StateReported) -> None:
        if event.pager.reported == "blocked":
            self._untold[event.pager] = trio.current_time()
        else:
            self._untold.pop(event.pager, None)

    def review(self) -> None:
        """Tell of each block that has now lasted long enough."""
        latest = trio.current_time() - self._config.settings.blocked_seconds
        for pager in [pager for pager, began in self._untold.items() if began <= latest]:
            del self._untold[pager]
            if pager.box.exists:
                self._tell(pager)

    def _tell(self, pager: Pager) -> None:
        box = pager.box
        with suppress(Refusal):  # On a full disk, they are told again after the next start.
            self._boxes.save(box, replace(box.properties, is_block_told=True))
        news = f"{box} is blocked on {pager.cause}"
        self._idle_notices.tell_all_who_wait(pager, news, but_not=self._boxes.operator)
        self._notify_operator(news + self._whereabouts(box))

    def _whereabouts(self, box: Box) -> str:
        """Say where the operator finds the terminal of the box's session."""
        session = self._records.latest(box.properties.session) if box.has_whole_mount else None
        if not session:
            return ""
        places = [f"tmux pane {session.pane}" if session.pane else "", session.folder]
        return "".join(f", in {one_line(place, 120)}" for place in places if place)
