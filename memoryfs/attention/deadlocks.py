"""When a box should stop waiting for a reply, so that agents never wait for each other forever."""

from collections.abc import Iterator
from itertools import islice

from memoryfs.attention.pager import Pager
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Row
from memoryfs.catalog.views import View, Views

_RECENT = 200  # how many of a box's open questions are looked at


class Deadlocks:
    """Finds what a box must attend to before the reply to its own question can come."""

    def __init__(self, boxes: Boxes, find: Finder, views: Views) -> None:
        self._boxes = boxes
        self._find = find
        self._views = views

    def reason_to_stop(self, pager: Pager, question: Row) -> str | None:
        """Say why the box had better not go on waiting: an interrupt, or a question back."""
        if pager.interrupts:
            return "an interrupt came (`message read`)"
        owed = next(self._questions_back(pager.box, question), None)
        return _asks_you(owed) if owed else None

    def deadlock(self, box: Box, question: Row) -> str | None:
        """Name a question back from a box that `question` waits for, directly or in a ring."""
        questions_back = list(self._questions_back(box, question))
        if questions_back:
            awaited = self._awaited_through_others(box, question)
            for owed in questions_back:
                if self._find.author(owed) in awaited:
                    return _asks_you(owed)
        return None

    def _questions_back(self, box: Box, question: Row) -> Iterator[Row]:
        """Yield the questions that `box` owes and that its own `question` may be stuck on.

        In any ring of waits somebody owes a question newer than its own, so two of these three
        signs break every ring. A task in hand, or a backlog from others, has only one.
        """
        all_owed = [row for row in _recent(self._views.owed(box)) if row.id != question.id]
        awaited = self._awaited(box, question) if all_owed else set()
        for owed in all_owed:
            signs = owed.unread, owed.stamp > question.stamp, self._find.author(owed) in awaited
            if sum(signs) >= 2:
                yield owed

    def _awaited(self, box: Box, question: Row) -> set[Box]:
        """Find who is still to reply. Mail that expects no reply is open until it gets one."""
        if question.expects_reply:
            copies = self._find.holders(question.id)
            owing = (self._boxes.by_number[copy.box] for copy in copies if copy.owed)
            return {each for each in owing if not each.is_group}
        if any(self._views.replies(box, self._find.versions(question)).rows()):
            return set()
        names = question.record["to"] + question.record["cc"]
        return {each for each in map(self._boxes.get, names) if each}

    def _awaited_through_others(self, box: Box, question: Row) -> set[Box]:
        """Find who is still to reply, who is still to reply to those, and so on."""
        found = self._awaited(box, question)
        pending = found - {box}
        while pending:
            other = pending.pop()
            for asked in _recent(self._views.waiting(other)):
                further = self._awaited(other, asked) - found - {box}
                found |= further
                pending |= further
        return found


def _recent(view: View) -> Iterator[Row]:
    return islice(view.rows(newest_first=True), _RECENT)


def _asks_you(owed: Row) -> str:
    return f"{owed.record['from']} asks you something (`message read {owed.id}`, then reply)"
