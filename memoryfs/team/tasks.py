"""Moving tasks between boards and holders.

Each move is one transaction in state.db, after which the mail is brought in line with it. If the
server dies in between, the next start does that second half.
"""

import errno
from dataclasses import replace

from memoryfs.attention.pager import StateReported
from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.clock import now
from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.task_records import UNFINISHED, State, Task
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.events import Change, MailChanged
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.events import BoxRemoved, Delivered
from memoryfs.maildirs.marks import Marks
from memoryfs.team.boards import Boards
from memoryfs.team.task_events import (
    LastTaskFinished,
    TaskFailed,
    TaskMoved,
    TaskOpened,
    TaskTaken,
)
from memoryfs.team.task_mail import BOARD_IS_GONE

_FOLLOWED = "task change"  # the catalog's fact: the serial up to which the mail is in line
_BOARD_MARKS = {State.OPEN: "unread", State.TAKEN: "read"}  # and otherwise it is archived


class Tasks:
    """Takes, gives and reopens tasks, and keeps every box's copy in line with the task's state."""

    def __init__(
        self,
        boxes: Boxes,
        catalog: Catalog,
        find: Finder,
        delivery: Delivery,
        marks: Marks,
        pagers: Pagers,
        boards: Boards,
        bus: EventBus,
    ) -> None:
        self._boxes = boxes
        self._catalog = catalog
        self._find = find
        self._delivery = delivery
        self._marks = marks
        self._pagers = pagers
        self._boards = boards
        self._records = boards.records
        self._bus = bus

    def in_hand(self, box: Box) -> list[Row]:
        """List the tasks that the box holds, oldest first."""
        copies = (self._boards.copy_in(box, task) for task in self._records.held_by(box))
        return list(filter(None, copies))

    def pick(self, box: Box, name: str = "") -> Task | None:
        """Take the named task, or else the first open one, if there is any."""
        task = self._boards.named(box, name) if name else self._boards.first_open(box)
        if task and task.is_held_by(box.number):
            return task
        if self._pagers.of(box).state == "halted":
            raise Refusal(errno.EPERM, f"{box} is halted, and takes no task")
        if not task:
            return None
        if task.state != State.OPEN:
            holder = self._boxes.by_number.get(task.holder)
            by_whom = f" by {holder}" if holder and task.state != State.FAILED else ""
            raise Refusal(errno.EBUSY, f"{task.id} is not open: it is {task.state}{by_whom}")
        if self._boxes.by_number[task.board] not in self._boards.of(box):
            raise Refusal(errno.EACCES, f"{task.id} is on a board that {box} is no member of")
        return self.assign(task, box)

    def give(self, box: Box, name: str, receiver_name: str) -> None:
        """Hand on a task that the box holds or sent, to a box or a board."""
        task, receiver = self._boards.named(box, name), self._boxes.named(receiver_name)
        if box.number not in (task.sender, task.holder):
            raise Refusal(errno.EACCES, f"only its holder or its sender can give {task.id}")
        if task.state not in (State.OPEN, State.TAKEN, State.FAILED):
            advice = f"; `unhold {task.id}` sends it now" if task.state == State.HELD else ""
            raise Refusal(errno.EINVAL, f"{task.id} is {task.state}{advice}")
        if task.state == State.FAILED:
            task = replace(task, losses=0, cause="", answer="")
        if not receiver.is_board:
            if not task.is_held_by(receiver.number):
                self.assign(
                    task if task.is_shared else replace(task, board=receiver.number), receiver
                )
        elif receiver.number == task.board and task.is_held_by(box.number):
            self.lose(replace(task, is_shared=True), f"{box} gave it back")
        elif receiver.number != task.board or task.state != State.OPEN:
            self._move(replace(_opened(task), board=receiver.number, is_shared=True))
            if receiver.number != task.board:
                self._mark(task.board, task, "archive")

    def assign(self, task: Task, box: Box, loop: tuple[int, int, int] | None = None) -> Task:
        """Make the box the task's holder. `loop` is the thread, pid and birth of its loop."""
        thread, pid, born = loop or (None, 0, 0)
        task = replace(task, thread=thread, pid=pid, born=born)
        if task.is_held_by(box.number):
            return self._save(task)
        self._mark(box.number, task, "unread")  # It may have had the task before.
        taken = replace(task, state=State.TAKEN, holder=box.number, former=task.holder)
        return self._move(replace(taken, round=task.round + 1, in_session=box.has_session))

    def lose(self, task: Task, cause: str) -> None:
        """Take a task from a holder that will not finish it, and tell its sender."""
        task = replace(task, losses=task.losses + 1)
        if task.losses >= limits.TASK_LOSSES:
            self._fail(task, f"it was lost or given back {task.losses} times; at last {cause}")
        elif task.is_shared:
            self._move(_opened(task))
            self._tell_sender(task, f"is open again: {cause}")
        elif task.has_loop:
            self.put_back(task)
        else:
            self._fail(task, cause)

    def put_back(self, task: Task) -> None:
        """Take a task from a loop without blame, so that any loop may have it."""
        if task.is_shared:
            self._move(_opened(task))
        else:
            self._mark(task.holder, task, "unread")
            self._save(replace(task, thread=None))
            self._pagers.of(self._boxes.by_number[task.holder]).wake_readers()

    def delivered(self, event: Delivered) -> None:
        """Follow up what a message has done to tasks, now that it is in the boxes."""
        head = event.head
        if (head.is_task or head.supersedes.id) and (task := self._records.get(event.id)):
            self._follow(task)
            self._announce(task, is_news=not head.supersedes.id or bool(head.hold))
        if head.closes and (task := self._records.get(head.parent.id)) and task.answer == event.id:
            self._follow(task)
            self._announce(task)

    def mail_changed(self, event: MailChanged) -> None:
        """Notice that a holder has archived its task, or that a task has been destroyed."""
        row = event.row
        if event.change not in (Change.ARCHIVED, Change.REMOVED):
            return
        if not (task := self._records.get(row.id)) or task.id != row.id:
            return
        if event.change is Change.REMOVED:
            if row.origin == Origin.SENT and not self._find.get(event.box, row.id):
                self._forget(task)
        elif task.is_held_by(row.box):
            with surviving(f"the task {task.id}"):  # The next start tries again.
                self.lose(replace(task, thread=None), f"{event.box} archived it")

    def state_reported(self, event: StateReported) -> None:
        """Put back on their boards the tasks of a session that has ended."""
        box = event.pager.box
        if event.pager.reported == "dormant" and not box.has_session:
            for task in self._records.held_by(box):
                if task.is_shared and not task.has_loop:
                    with surviving(f"the task {task.id}"):
                        self.lose(task, f"the session of {box} ended")

    def box_removed(self, event: BoxRemoved) -> None:
        for task in self._records.unfinished():
            if event.box.number in (task.board, task.holder):
                with surviving(f"the task {task.id}"):
                    self._review(task)

    def recover(self) -> None:
        """Finish the moves that a crash cut short, and notice what happened since."""
        for task in self._records.changed_since(self._catalog.fact(_FOLLOWED) or 0):
            with surviving(f"the task {task.id}"):
                if self._boards.row(task):
                    self._follow(task)
                else:
                    self._fall_back(task)
        self._catalog.set_fact(_FOLLOWED, self._records.last_serial)
        for task in self._records.unfinished():
            with surviving(f"the task {task.id}"):
                self._review(task)

    def _review(self, task: Task) -> None:
        """Deal with an unfinished task whose message, board or holder may be gone."""
        boxes = self._boxes.by_number
        holder = boxes.get(task.holder)
        if not self._boards.row(task):
            self._fall_back(task)
        elif task.board not in boxes and holder:
            self._save(replace(task, board=holder.number, is_shared=False))
        elif task.board not in boxes and task.state != State.HELD:
            self._fail(task, BOARD_IS_GONE)
        elif task.state != State.TAKEN:
            return
        elif not holder:
            self.lose(task, "its holder's box is gone")
        elif (copy := self._boards.copy_in(holder, task)) and copy.place == Place.ARCHIVE:
            self.lose(replace(task, thread=None), f"{holder} archived it")
        elif task.is_shared and task.in_session and not task.has_loop and _has_ended(holder):
            self.lose(task, f"the session of {holder} ended")

    def _fail(self, task: Task, cause: str) -> None:
        failed = replace(task, state=State.FAILED, holder=0, former=task.holder, answer="")
        self._move(replace(failed, cause=cause))
        self._tell_sender(task, f"has failed: {cause}. `message give {task.id} BOX` tries again")

    def _fall_back(self, task: Task) -> None:
        """Return to the version before a correction that was lost, or forget a task with none."""
        sender = self._boxes.by_number[task.sender]
        versions = (self._find.get(sender, id) for id in self._records.version_ids(task))
        if not (row := next(filter(None, versions), None)):
            self._forget(task)
            return
        task = replace(task, id=self._find.newest(row).id)
        if (
            task.state == State.WITHDRAWN
        ):  # Its state before is not known, and it must not run twice.
            self._fail(task, "its withdrawal was lost in a power cut")
        else:
            self._save(task)

    def _forget(self, task: Task) -> None:
        self._records.delete(task)
        if board := self._boxes.by_number.get(task.board):
            self._bus.publish(TaskMoved(board))

    def _save(self, task: Task) -> Task:
        task = self._records.save(task)
        self._follow(task)
        return task

    def _move(self, task: Task) -> Task:
        task = self._save(replace(task, changed=now()))
        self._announce(task)
        return task

    def _follow(self, task: Task) -> None:
        """Bring the copies in line with the state: who has one, who owes, and what is unread."""
        is_in_hand = task.state == State.TAKEN
        if is_in_hand or task.state == State.OPEN:
            for number in {task.board, task.holder}:
                self._supply(number, task)
        if is_in_hand:
            self._mark(task.holder, task, "unarchive")
        if task.former not in (task.holder, task.board) or not (is_in_hand or task.is_shared):
            self._mark(task.former, task, "archive")
        if task.is_shared and not task.is_held_by(task.board):
            self._mark(task.board, task, _BOARD_MARKS.get(State(task.state), "archive"))
        for number in {task.sender, task.holder}:
            if box := self._boxes.by_number.get(number):
                self._marks.refresh(box, task.id)
        self._catalog.set_fact(_FOLLOWED, task.serial)

    def _supply(self, number: int, task: Task) -> None:
        """Give a box a copy of the task, unless it has one."""
        box, row = self._boxes.by_number.get(number), self._boards.row(task)
        if box and row and not self._boards.copy_in(box, task):
            self._delivery.pass_on(row, box, self._delivery.stamp())

    def _mark(self, number: int, task: Task, verb: str) -> None:
        if (box := self._boxes.by_number.get(number)) and self._boards.copy_in(box, task):
            self._marks.mark(box, task.id, verb)

    def _announce(self, task: Task, is_news: bool = True) -> None:
        """Publish the task's state. A correction changes the text alone, and is not news."""
        boxes, row = self._boxes.by_number, self._boards.row(task)
        board, holder = boxes.get(task.board) or boxes[task.sender], boxes.get(task.holder)
        self._pagers.of(boxes[task.sender]).wake_readers()
        self._bus.publish(TaskMoved(board))
        if not row or not is_news:
            return
        if task.state == State.OPEN:
            self._bus.publish(TaskOpened(board, row))
        elif task.state == State.TAKEN and holder:
            self._bus.publish(TaskTaken(holder, row))
        elif task.state == State.FAILED:
            self._bus.publish(TaskFailed(board, row, task.cause or f"{holder} reported a failure"))
        if holder and task.state not in UNFINISHED and not self._records.has_any(holder):
            self._bus.publish(LastTaskFinished(holder))

    def _tell_sender(self, task: Task, news: str) -> None:
        self._pagers.of(self._boxes.by_number[task.sender]).notify(f"the task {task.id} {news}")


def _opened(task: Task) -> Task:
    return replace(task, state=State.OPEN, holder=0, former=task.holder, thread=None)


def _has_ended(box: Box) -> bool:
    return not box.has_session or box.properties.reported == "dormant"
