"""Moves a live session to a seat that it asks for by name, whatever its environment says."""

import errno
from dataclasses import replace

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.boxes import Boxes
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.roster import Roster
from memoryfs.sessions.sessions import Sessions


class Seats:
    """Carries out `seat BOX NAME` in the root's `.ctl`.

    A box's own `ctl` lacks it, since an agent that is confined to one box must stay there.
    """

    def __init__(
        self, boxes: Boxes, roster: Roster, sessions: Sessions, confirming: Confirming
    ) -> None:
        self._boxes = boxes
        self._roster = roster
        self._sessions = sessions
        self._confirming = confirming

    def take(self, present: str, name: str) -> None:
        """Give the session in the box `present` the seat `name`, which is made if need be."""
        former, name = self._boxes.named(present), name.lower()
        if self._boxes.get(name) is former:
            self._boxes.save(former, replace(former.properties, seat=True))
            return
        holders = [live for live in self._sessions.live if live.pager.box is former]
        if len(holders) != 1:
            raise Refusal(errno.EINVAL, f"{former} is not the box of exactly one live session")
        (live,) = holders
        if obstacle := self._roster.obstacle(name, self._sessions.boxes()):
            raise Refusal(errno.EINVAL, f"{quoted(name)} {obstacle}")
        if live.pager.halt:
            raise Refusal(errno.EPERM, f"{former} is halted")
        if live.pager.unread:
            raise Refusal(errno.EBUSY, f"{former} has unread mail; run `message read` first")
        # Its model is calling a tool, so it has got what hooks have shown it.
        self._confirming.confirm_shown(live.pager)
        groups = (
            set()
            if former.properties.seat
            else former.groups - {self._sessions.project(live.session)}
        )
        moved = self._sessions.move(live, name)
        moved.needs_briefing = True
        seat = moved.pager.box
        self._boxes.save(
            seat, replace(seat.properties, seat=True, worktree=former.properties.worktree)
        )
        for group in groups - {seat}:
            self._boxes.leave(group, former)
            self._boxes.join(group, seat)
        self._sessions.discard(former)
        if former.exists and not former.properties.seat:
            self._boxes.join(former, seat)  # Replies to what it has sent still reach it.
