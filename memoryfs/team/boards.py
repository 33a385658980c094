"""Looking at tasks: which boards a box takes from, what is on them, and what goes with a task."""

import errno
from itertools import islice

from memoryfs.attention.groups import Groups
from memoryfs.base import limits
from memoryfs.base.clock import exactly_when, when
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box, reached
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.expansion import with_members
from memoryfs.boxes.task_records import Task, TaskRecords
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Record, Row, id_in
from memoryfs.catalog.views import Views
from memoryfs.formats.maildir import Origin


class Boards:
    """Answers questions about tasks. `Tasks` changes them."""

    def __init__(
        self, boxes: Boxes, records: TaskRecords, find: Finder, views: Views, groups: Groups
    ) -> None:
        self._boxes = boxes
        self.records = records
        self._find = find
        self._views = views
        self._groups = groups

    def of(self, box: Box) -> list[Box]:
        """List the boards that a box takes from: its own, and its groups' at any depth."""

        def boards_above(member: Box) -> set[Box]:
            return {group for group in member.groups if self._takes_from(member, group)}

        return with_members([box], boards_above)

    def takers(self, board: Box) -> list[Box]:
        """List the boxes that take from a board."""
        members = reached([board], None)
        return [each for each in members if not each.is_board and board in self.of(each)]

    def first_open(self, box: Box) -> Task | None:
        """Give the task that the box would pick: interrupts first, then the oldest."""
        firsts = [task for board in self.of(box) for task in self.records.queue(board, 1)]
        readable = (task for task in firsts if self.row(task))
        return min(readable, key=lambda task: (-task.priority, task.number), default=None)

    def named(self, box: Box, name: str) -> Task:
        """Find a task by an id or a prefix, in the box's own mail or on its boards."""
        try:
            row = self._find.named(box, name)
        except Refusal as refusal:
            if refusal.code != errno.ENXIO:
                raise
            return self._on_boards(box, name)
        if task := self.records.get(row.id):
            return task
        raise Refusal(errno.EINVAL, f"{row.id} is not a task")

    def row(self, task: Task) -> Row | None:
        """Give the task's message as its board has it, or else as its sender has."""
        boxes = map(self._boxes.by_number.get, (task.board, task.sender))
        return next(filter(None, (self._find.get(box, task.id) for box in boxes if box)), None)

    def copy_in(self, box: Box, task: Task) -> Row | None:
        """Give the copy of the task that the box has received."""
        copies = self._find.copies(box, task.id)
        return next((row for row in copies if row.origin < Origin.SENT), None)

    def record(self, task: Task, row: Row) -> Record:
        """Describe a task as `tasks/.json` does."""
        return row.record | {
            "state": task.state,
            "holder": self._name(task.holder),
            "changed": exactly_when(task.changed),
            "board": self._name(task.board),
            "answer": task.answer or None,
            "cause": task.cause or None,
        }

    def line(self, task: Task, row: Row) -> str:
        """Describe a task as `tasks/.list` does."""
        record, holder = row.record, self._name(task.holder) or "-"
        words = (row.id, when(row.stamp), task.state, holder, record["from"], record["subject"])
        return "  ".join(words) + "\n"

    def progress(self, task: Task) -> list[Row]:
        """List the latest progress replies to a task, oldest first."""
        sender = self._boxes.by_number[task.sender]
        if not (row := self._find.get(sender, task.id)):
            return []
        replies = self._views.replies(sender, self._find.versions(row)).rows(newest_first=True)
        reports = (each for each in replies if each.is_progress)
        return list(islice(reports, limits.REPLIES_SHOWN))[::-1]

    def answers(self, sender: Box, question: Row) -> list[Row]:
        """List the replies that answer one of the sender's questions or tasks, oldest first.

        Progress is no answer, and a task has only the reply that closed it.
        """
        if task := self.records.get(question.id):
            closing = self._find.get(sender, task.answer) if task.is_answered else None
            return [self._find.newest(closing)] if closing else []
        replies = self._views.replies(sender, self._find.versions(question)).rows()
        return [row for row in replies if not row.is_progress]

    def awaited_answers(self, row: Row) -> list[Row]:
        """List the answers to what a message was held for, from its sender's box."""
        sender = self._find.author(row)
        if not sender or not (own := self._find.get(sender, row.id)):
            return []
        versions = self._find.versions(own)
        ids = dict.fromkeys(id for each in versions for id in each.record.get("hold_for", ()))
        questions = filter(None, (self._find.get(sender, id) for id in ids))
        latest = (self.answers(sender, each)[-limits.REPLIES_SHOWN :] for each in questions)
        return [answer for answers in latest for answer in answers]

    def _on_boards(self, box: Box, name: str) -> Task:
        start = id_in(name).lower()
        found = self.records.starting_with(start, self.of(box)) if start.isalnum() else []
        if len(found) > 1:
            raise Refusal(errno.ENOTUNIQ, f"several ids start with {quoted(name)}; give more")
        if not found:
            raise Refusal(errno.ENXIO, f"no board of {box} has a task with the id {quoted(name)}")
        return found[0]

    def _takes_from(self, member: Box, group: Box) -> bool:
        """A session takes nothing from a project that it merely subscribes to."""
        if group.is_project and member.properties.session:
            return self._groups.works_in(group, member)
        return group.is_board

    def _name(self, number: int) -> str | None:
        box = self._boxes.by_number.get(number)
        return box.name if box else None
