"""What tasks and holds add to the plan of a send, and what they refuse."""

import errno

from memoryfs.base import limits
from memoryfs.base.clock import now
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.holds import Holds
from memoryfs.boxes.task_records import UNFINISHED, State, Task, TaskRecords
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.formats import headers, hold_times
from memoryfs.formats.compose import Fields


class TaskRules:
    """Checks tasks, replies to them and held mail, and gives the headers that say what they do.

    Those headers start with `Memoryfs-`, so no writer can give them. `team/` acts on them.
    """

    def __init__(self, boxes: Boxes, records: TaskRecords, holds: Holds, find: Finder) -> None:
        self._boxes = boxes
        self._records = records
        self._holds = holds
        self._find = find

    def posting(self, to: list[Box | str]) -> Fields:
        """Give the header that posts a new task."""
        if len(to) != 1 or not isinstance(board := to[0], Box):
            advice = "send it to one box on this machine, or to a group whose members may take it"
            raise Refusal(errno.EINVAL, f"a task is for exactly one box; {advice}")
        if self._records.count(board, UNFINISHED) >= limits.UNFINISHED_TASKS:
            most = f"{limits.UNFINISHED_TASKS} unfinished tasks, which is the most"
            raise Refusal(errno.E2BIG, f"{board} has {most}")
        return {"Memoryfs-Board": board.name}

    def closing(self, sender: Box, parent: Row, recipients: list[Box | str]) -> Fields:
        """Give the header with which a reply closes a task; none unless it is the holder's.

        It names the round, so that it can never close the task once that was taken again.
        """
        task = self._task_of(parent)
        is_holders = task and task.id == parent.id and task.is_held_by(sender.number)
        if task and is_holders and self._boxes.by_number[task.sender] in recipients:
            return {"Memoryfs-Closes": f"{task.id} {task.round}"}
        return {}

    def holding(self, sender: Box, given: dict[str, str]) -> Fields:
        """Give the header that holds a message as Hold-Until and Hold-For ask."""
        if self._holds.count(sender) >= limits.HELD_MESSAGES:
            raise Refusal(errno.E2BIG, f"a box may hold {limits.HELD_MESSAGES} messages at most")
        for name in ("hold-until", "hold-for"):
            if name in given and not headers.words(given[name]):  # as an unset variable leaves it
                raise Refusal(errno.EINVAL, f"{name.title()} is empty")
        until = hold_times.stamp_of(given["hold-until"], now()) if "hold-until" in given else 0
        names = dict.fromkeys(headers.words(given.get("hold-for", "")))
        if len(names) > limits.AWAITED_IDS:
            raise Refusal(errno.E2BIG, f"Hold-For may name {limits.AWAITED_IDS} ids at most")
        ids = dict.fromkeys(self._awaitable(sender, name).id for name in names)
        return {"Memoryfs-Hold": " ".join([str(until), *ids])}

    def is_working_for(self, worker: Box, other: Box) -> bool:
        return self._records.works_for(worker, other)

    def holder_of(self, row: Row) -> Box | None:
        """Give the holder, if the message is a task that has one."""
        task = self._task_of(row)
        return self._boxes.by_number.get(task.holder) if task else None

    def concerns(self, copy: Row) -> bool:
        """Whether a box with this copy should get a correction. A task's former holder need not."""
        task = self._task_of(copy)
        return not task or copy.place != Place.ARCHIVE or copy.box in (task.board, task.holder)

    def check_answerable(self, box: Box, id: str) -> None:
        """Refuse a reply to a task that is on one of the box's boards, but not in the box."""
        if id.isascii() and self._records.starting_with(id.lower(), list(box.groups)):
            cause = f"{box} does not hold the task {id}; `message pick {id}` takes it if it is open"
            raise Refusal(errno.ENXIO, cause)

    def warnings(self, sender: Box, id: str, parent_id: str, is_progress: bool) -> list[str]:
        """Warn if the sender's reply `id` is to a task, and has not closed it."""
        task = self._records.get(parent_id) if parent_id else None
        if not task or task.answer == id or self._holds.is_held(id):
            return []
        if task.is_held_by(sender.number):
            if is_progress:
                return []
            why = "was corrected; read that and answer it" if task.id != parent_id else "is yours"
        elif task.sender == sender.number:
            return []
        elif task.state == State.TAKEN:
            why = f"is held by {self._boxes.by_number.get(task.holder)}"
        else:
            why = f"is {task.state}"
        return [f"the reply went as plain mail and closed nothing: the task {task.id} {why}"]

    def _task_of(self, row: Row) -> Task | None:
        return self._records.get(row.id) if row.expects_reply else None

    def _awaitable(self, sender: Box, name: str) -> Row:
        try:
            row = self._find.newest(self._find.named(sender, name))
        except Refusal as refusal:
            raise Refusal(refusal.code, f"Hold-For: {refusal}") from None
        if row.author != sender.number or not row.expects_reply:
            cause = f"{row.id} is not a question or task that {sender} sent, or was withdrawn"
            raise Refusal(errno.EINVAL, f"Hold-For: {cause}")
        return row
