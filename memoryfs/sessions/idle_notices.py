"""Notices to those who wait for a box that goes idle or ends."""

from collections import defaultdict
from itertools import islice
from weakref import WeakKeyDictionary

from memoryfs.attention.pager import Desk
from memoryfs.attention.pagers import Office
from memoryfs.base.text import now
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Place, Row

_WORKING = ("busy", "blocked")
_NOT_TOLD = ("dormant", "snoozed", "archived")
_MOST_QUESTIONS = 200


class Turn:
    def __init__(self) -> None:
        self.began = now()
        self.is_echo = False  # only a notice started it
        self.told: set[tuple[str, bool]] = set()  # open questions, and whether they were unread


class Absences:
    def __init__(self, office: Office) -> None:
        self._office, self._store = office, office.store
        self._turns: WeakKeyDictionary[Desk, Turn] = WeakKeyDictionary()
        office.on_state.append(self._state_changed)

    def turn(self, desk: Desk) -> Turn:
        """The box's present turn, or its last."""
        return self._turns.setdefault(desk, Turn())

    def _state_changed(self, desk: Desk, before: str) -> None:
        turn = self.turn(desk)
        if desk.reported in _WORKING and before not in _WORKING:
            turn.began, turn.is_echo = now(), False
        elif desk.reported == "dormant":
            self._tell(desk, "ended", self._owed(desk), self._office.followers(desk.box))
        elif desk.reported == "idle" and before in _WORKING:
            # A listener is about to wake the box for what it has not read.
            owed = [row for row in self._owed(desk) if not (row.unread and desk.listening)]
            new = [row for row in owed if (row.id, row.unread) not in turn.told]
            turn.told = {(row.id, row.unread) for row in owed}
            # Else two boxes that follow each other would take turns for ever.
            is_news = not turn.is_echo or self._has_sent(desk)
            self._tell(desk, "went idle", new, self._office.followers(desk.box) if is_news else [])

    def _tell(self, desk: Desk, what: str, owed: list[Row], followers: list[Box]) -> None:
        asked: dict[Box, list[str]] = defaultdict(list, {box: [] for box in followers})
        for row in owed:
            if isinstance(row.author, int) and row.author in self._store.boxes.by_number:
                asked[self._store.boxes.by_number[row.author]].append(row.id)
        for box, ids in asked.items():
            sent = "mail" if self._has_sent(desk) else "no mail"
            debt = f"; it still owes you a reply to {' '.join(ids[:10])}" if ids else ""
            waiting = self._office.desk(box)
            if box is not desk.box and waiting.state not in _NOT_TOLD:
                waiting.notify(f"{desk.box} {what}, and sent {sent} meanwhile{debt}")
            waiting.stir()

    def _owed(self, desk: Desk) -> list[Row]:
        return list(islice(self._store.views.owed(desk.box).rows(True), _MOST_QUESTIONS))

    def _has_sent(self, desk: Desk) -> bool:
        newest = next(self._store.views.place(desk.box, Place.SENT).rows(newest_first=True), None)
        return newest is not None and newest.stamp >= self.turn(desk).began
