"""Sends a notice to those who wait for a box when it goes idle, is blocked or ends."""

from collections import defaultdict
from itertools import islice
from weakref import WeakKeyDictionary

from memoryfs.attention.pager import Pager, StateReported
from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import now
from memoryfs.boxes.box import Box
from memoryfs.boxes.follows import Follows
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import Views

_WORKING = ("busy", "blocked")
_NOT_TOLD = ("dormant", "snoozed", "archived")
_MOST_QUESTIONS = 200


class Turn:
    """One stretch of an agent's work, from when its box becomes busy until it is idle."""

    def __init__(self) -> None:
        self.began = now()
        self.is_echo = False  # whether only a notice started it
        self.awaits_subagent = False  # whether it goes on when a background subagent is done
        # The open questions when the box last went idle: each one's id, and whether it was unread.
        self.told: set[tuple[str, bool]] = set()

    def prompted(self, is_echo: bool) -> None:
        """Note a prompt, which goes on with this turn if that has waited for a subagent."""
        self.is_echo = is_echo and (self.is_echo or not self.awaits_subagent)
        self.awaits_subagent = False


class IdleNotices:
    """Tells a box's followers, and those to whom it owes a reply, that it has stopped working."""

    def __init__(self, follows: Follows, find: Finder, views: Views, pagers: Pagers) -> None:
        self._follows = follows
        self._find = find
        self._views = views
        self._pagers = pagers
        self._turns: WeakKeyDictionary[Pager, Turn] = WeakKeyDictionary()

    def turn(self, pager: Pager) -> Turn:
        """Return the box's present turn, or its last one if it is idle."""
        return self._turns.setdefault(pager, Turn())

    def state_reported(self, event: StateReported) -> None:
        """Begin a turn, or send the notices for one that has ended."""
        pager, before = event.pager, event.before
        turn = self.turn(pager)
        if pager.reported in _WORKING and before not in _WORKING:
            if not turn.awaits_subagent:
                turn.began, turn.is_echo = now(), False
        elif pager.reported == "dormant":
            turn.awaits_subagent = False
            self.tell_all_who_wait(pager, self._outcome(pager, "ended"))
        elif pager.reported == "idle" and before in _WORKING and not turn.awaits_subagent:
            # Leave out unread questions if a listener is about to wake the box for them.
            owed = [row for row in self._owed(pager) if not (row.unread and pager.listening)]
            new = [row for row in owed if (row.id, row.unread) not in turn.told]
            turn.told = {(row.id, row.unread) for row in owed}
            # Followers do not hear of a turn that a notice started and that sent nothing.
            # Otherwise two boxes that follow each other would wake each other for ever.
            is_news = not turn.is_echo or self._has_sent(pager)
            followers = self._follows.followers(pager.box) if is_news else []
            self._tell(pager, self._outcome(pager, "went idle"), new, followers)

    def tell_all_who_wait(self, pager: Pager, news: str, but_not: Box | None = None) -> None:
        """Send the news to the box's followers, and to those to whom it owes a reply."""
        self._tell(pager, news, self._owed(pager), self._follows.followers(pager.box), but_not)

    def _outcome(self, pager: Pager, what: str) -> str:
        sent = "mail" if self._has_sent(pager) else "no mail"
        return f"{pager.box} {what}, and sent {sent} meanwhile"

    def _tell(
        self,
        pager: Pager,
        news: str,
        owed: list[Row],
        followers: list[Box],
        but_not: Box | None = None,
    ) -> None:
        """Send one notice to each follower and to each author of an `owed` question."""
        asked: dict[Box, list[str]] = defaultdict(list, {box: [] for box in followers})
        for row in owed:
            if author := self._find.author(row):
                asked[author].append(row.id)
        for box, ids in asked.items():
            debt = f"; it still owes you a reply to {' '.join(ids[:10])}" if ids else ""
            waiting = self._pagers.of(box)
            if box not in (pager.box, but_not) and waiting.state not in _NOT_TOLD:
                waiting.notify(news + debt)
            waiting.wake_readers()

    def _owed(self, pager: Pager) -> list[Row]:
        return list(islice(self._views.owed(pager.box).rows(newest_first=True), _MOST_QUESTIONS))

    def _has_sent(self, pager: Pager) -> bool:
        """Tell whether the box has sent mail since its turn began."""
        newest = next(self._views.place(pager.box, Place.SENT).rows(newest_first=True), None)
        return newest is not None and newest.stamp >= self.turn(pager).began
