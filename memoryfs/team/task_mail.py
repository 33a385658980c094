"""What a message does to a task when it is delivered: post, correct, withdraw or close it."""

from dataclasses import replace

from memoryfs.base.clock import now
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.task_records import State, Task, TaskRecords
from memoryfs.formats.headers import Head
from memoryfs.maildirs.events import Committed, Torn

BOARD_IS_GONE = "the box that it was sent to is gone"


class TaskMail:
    """Records in state.db what the server's own headers on a message ask for.

    After a crash it hears of the same message again, before the catalog is ready. So each step
    may be repeated, and none reads the catalog.
    """

    def __init__(self, boxes: Boxes, records: TaskRecords) -> None:
        self._boxes = boxes
        self._records = records

    def committed(self, event: Committed) -> None:
        id, head = event.id, event.head
        if head.board and not self._records.get(id):
            self._post(id, head)
        elif head.supersedes.id and not self._records.get(id):
            self._correct(id, head)
        if not head.is_held:
            self.delivered(id, head)

    def delivered(self, id: str, head: Head) -> None:
        """Start a task that was held until now, and close the one that this message answers."""
        if head.is_task and (task := self._records.get(id)) and task.state == State.HELD:
            self._records.save(self._started(task))
        if head.closes:
            self._close(id, head)

    def torn(self, event: Torn) -> None:
        """Give a task back to its holder if the reply that closed it was lost."""
        for task in self._records.closed_by(event.id):
            if task.is_answered:
                self._records.save(replace(task, state=State.TAKEN, answer="", changed=now()))

    def _post(self, id: str, head: Head) -> None:
        sender, board = self._boxes.get(head.sender.partition("@")[0]), self._boxes.get(head.board)
        if sender and board:
            task = Task(None, id, sender.number, board.number, int(head.priority))
            self._records.save(task if head.is_held else self._started(task))

    def _started(self, task: Task) -> Task:
        board = self._boxes.by_number.get(task.board)
        if not board:
            return replace(task, state=State.FAILED, cause=BOARD_IS_GONE, changed=now())
        if not board.is_board:
            return replace(task, state=State.TAKEN, holder=board.number, round=1, changed=now())
        return replace(task, state=State.OPEN, is_shared=True, changed=now())

    def _correct(self, id: str, head: Head) -> None:
        if task := self._records.get(head.supersedes.id):
            task = replace(task, id=id, priority=int(head.priority))
            if head.status == "withdrawn":
                task = replace(task, state=State.WITHDRAWN, changed=now())
            self._records.save(task)

    def _close(self, id: str, head: Head) -> None:
        task = self._records.get(head.closes.partition(" ")[0])
        if task and task.state == State.TAKEN and head.closes == f"{task.id} {task.round}":
            state = State.FAILED if head.status.lower() == "error" else State.DONE
            self._records.save(replace(task, state=state, answer=id, changed=now()))
