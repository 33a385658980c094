"""The lasting state of tasks: where each is posted, who holds it, and how it ended."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from enum import StrEnum, auto
from operator import attrgetter

from memoryfs.base.clock import now
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


class State(StrEnum):
    """How far a task has come. A withdrawn one is on no board."""

    HELD = auto()
    OPEN = auto()
    TAKEN = auto()
    DONE = auto()
    FAILED = auto()
    WITHDRAWN = auto()


UNFINISHED = (State.HELD, State.OPEN, State.TAKEN)
LISTED = (*UNFINISHED, State.DONE, State.FAILED)


@dataclass(frozen=True, slots=True)
class Task:
    """One task, through all its corrections. Boxes are given by number, and 0 is none."""

    number: int | None  # the order of posting; None until it is saved
    id: str  # of its newest version
    sender: int
    board: int  # the box that it was sent to
    priority: int
    state: str = State.HELD
    is_shared: bool = False  # whether the board's members take it, and not the board itself
    holder: int = 0  # It stays once the task is done or failed.
    former: int = 0  # the holder before
    round: int = 0  # how often it has been taken
    losses: int = 0
    in_session: bool = False  # whether the holder had a live session when it got the task
    # The loop that works on it, if any.
    thread: int | None = None
    pid: int = 0
    born: int = 0
    answer: str = ""  # the id of the latest reply that closed it
    cause: str = ""  # why it failed, if no reply says so
    changed: int = 0  # the stamp of the last change of state or holder
    serial: int = 0  # the number of its last change, among those of all tasks

    def is_held_by(self, box: int) -> bool:
        return self.state == State.TAKEN and self.holder == box

    @property
    def is_answered(self) -> bool:
        """Whether it is finished, and a reply did that."""
        return self.state in (State.DONE, State.FAILED) and bool(self.answer)

    @property
    def has_loop(self) -> bool:
        return self.state == State.TAKEN and self.thread is not None


_COLUMNS = [each.name for each in fields(Task)]
_values = attrgetter(*_COLUMNS)
_INSERT = f"INSERT INTO tasks ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))})"
_UPDATE = f"UPDATE tasks SET {', '.join(f'{each} = ?' for each in _COLUMNS)} WHERE number = ?"


class TaskRecords:
    """Stores tasks in state.db. Lookups of unfinished tasks never pass over finished ones."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        self.last_serial: int = database.rows("SELECT max(serial) FROM tasks")[0][0] or 0

    def save(self, task: Task) -> Task:
        """Store a new or changed task in one transaction, and return it as stored."""
        self.last_serial += 1
        task = replace(task, serial=self.last_serial, changed=task.changed or now())
        with self._database.atomically():
            if task.number is None:
                task = replace(task, number=self._database.change(_INSERT, *_values(task)))
            else:
                self._database.change(_UPDATE, *_values(task), task.number)
            version = "INSERT OR IGNORE INTO task_versions VALUES (?, ?)"
            self._database.change(version, task.id, task.number)
        return task

    def delete(self, task: Task) -> None:
        self._database.change("DELETE FROM tasks WHERE number = ?", task.number)

    def get(self, id: str) -> Task | None:
        """Find the task of which `id` is a version."""
        found = self._where("number = (SELECT task FROM task_versions WHERE id = ?)", id)
        return next(iter(found), None)

    def closed_by(self, reply_id: str) -> list[Task]:
        """Find the task that a reply closed. This reads every task, so it is for recovery."""
        return self._where("answer = ?", reply_id)

    def version_ids(self, task: Task) -> list[str]:
        rows = self._database.rows("SELECT id FROM task_versions WHERE task = ?", task.number)
        return [id for (id,) in rows]

    def starting_with(self, prefix: str, boards: Sequence[Box]) -> list[Task]:
        """Find up to two tasks on these boards that have a version whose id starts so."""
        versions = "SELECT task FROM task_versions WHERE id BETWEEN ? AND ?"
        condition = f"number IN ({versions}) AND +board IN ({_marks(boards)}) LIMIT 2"
        return self._where(condition, prefix, prefix + "~", *(box.number for box in boards))

    def queue(self, board: Box, most: int) -> list[Task]:
        """List the board's first open tasks: interrupts first, then the oldest."""
        condition = "board = ? AND state = ? ORDER BY priority DESC, number LIMIT ?"
        return self._where(condition, board.number, State.OPEN, most)

    def ids_on(self, board: Box, states: Sequence[State]) -> list[str]:
        """List the ids of the board's tasks in these states, oldest first."""
        query = f"SELECT id FROM tasks WHERE board = ? AND state IN ({_marks(states)})"
        return [
            id for (id,) in self._database.rows(f"{query} ORDER BY +number", board.number, *states)
        ]

    def latest_on(self, board: Box, states: Sequence[State], most: int) -> list[str]:
        """List the ids of the board's newest tasks in these states, oldest first."""
        index = "tasks_by_age" if State.DONE in states else "tasks_by_board"
        newest = f"SELECT number FROM tasks INDEXED BY {index} WHERE board = ?"
        newest += f" AND state IN ({_marks(states)}) ORDER BY number DESC LIMIT ?"
        query = f"SELECT id FROM tasks WHERE number IN ({newest}) ORDER BY number"
        return [id for (id,) in self._database.rows(query, board.number, *states, most)]

    def ids_since(self, board: Box, stamp: int) -> list[str]:
        """List the ids of the board's tasks, oldest first, but not of those done before `stamp`."""
        query = """
            SELECT number, id FROM tasks INDEXED BY tasks_by_board
            WHERE board = ?1 AND state IN ('held', 'open', 'taken', 'failed')
            UNION ALL SELECT number, id FROM tasks INDEXED BY tasks_done
            WHERE board = ?1 AND state = 'done' AND changed >= ?2"""
        return [id for _, id in sorted(self._database.rows(query, board.number, stamp))]

    def count(self, board: Box, states: Sequence[State]) -> int:
        query = f"SELECT count(*) FROM tasks WHERE board = ? AND state IN ({_marks(states)})"
        return int(self._database.rows(query, board.number, *states)[0][0])

    def held_by(self, box: Box) -> list[Task]:
        return self._where("state = 'taken' AND holder = ? ORDER BY number", box.number)

    def of_loop(self, box: Box, thread: int) -> list[Task]:
        return self._where("state = 'taken' AND holder = ? AND thread = ?", box.number, thread)

    def has_any(self, holder: Box) -> bool:
        return bool(self._where("state = 'taken' AND holder = ? LIMIT 1", holder.number))

    def works_for(self, holder: Box, sender: Box) -> bool:
        """Whether `holder` has a task of `sender`'s in hand."""
        condition = "state = 'taken' AND holder = ? AND +sender = ? LIMIT 1"
        return bool(self._where(condition, holder.number, sender.number))

    def unfinished(self) -> list[Task]:
        return self._where("state IN ('held', 'open', 'taken')")  # as the index words it

    def changed_since(self, serial: int) -> list[Task]:
        return self._where("serial > ?", serial)

    def _where(self, condition: str, *values: object) -> list[Task]:
        query = f"SELECT {', '.join(_COLUMNS)} FROM tasks WHERE {condition}"
        return [Task(*row) for row in self._database.rows(query, *values)]


def _marks(values: Sequence[object]) -> str:
    return ", ".join("?" * len(values))
