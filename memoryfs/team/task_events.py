"""The events that are published about tasks."""

from dataclasses import dataclass

from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Row


@dataclass(frozen=True)
class TaskOpened:
    """Event: a task on this board is free to be taken, for the first time or again."""

    board: Box
    row: Row


@dataclass(frozen=True)
class TaskTaken:
    """Event: a box has picked a task, or was sent or given one."""

    holder: Box
    row: Row


@dataclass(frozen=True)
class TaskFailed:
    """Event: a task has failed. `cause` holds nothing that a peer wrote."""

    board: Box
    row: Row
    cause: str

    @property
    def news(self) -> str:
        return f"the task {self.row.id} on {self.board} has failed: {self.cause}"


@dataclass(frozen=True)
class LastTaskFinished:
    """Event: a box has closed a task, as done or failed, and holds no other."""

    holder: Box


@dataclass(frozen=True)
class TaskMoved:
    """Event: a task on this board has changed in any way."""

    board: Box
