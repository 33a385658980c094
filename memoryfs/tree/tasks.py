"""A board's tasks/, and the files that take a task or describe one."""

import errno
import re
from collections.abc import Hashable, Iterator, Sequence
from typing import ClassVar

from memoryfs.attention.claims import Claim
from memoryfs.attention.framing import framed
from memoryfs.attention.pager import Pager
from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.task_records import LISTED, UNFINISHED, State, Task
from memoryfs.catalog.rows import Record, Row, id_in
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.runtime.workers import Data
from memoryfs.tree import inode_numbers
from memoryfs.tree.folders import BoxFolder, Table, reporting
from memoryfs.tree.generated import Snapshot, json_lines
from memoryfs.tree.messages import MESSAGE_SIZE, MessageFile
from memoryfs.tree.node import Entries, Node
from memoryfs.tree.readers import Reader, ReaderFile
from memoryfs.tree.services import Services


async def with_framed(services: Services, text: Data, rows: list[Row]) -> Data:
    """Return the text followed by these messages, each framed as `next` shows it."""
    for row in rows:
        folder = services.pagers.of(services.boxes.by_number[row.box]).folder
        text = await framed(row, services.find.path_of(row), folder, before=text[:])
    return text


async def claim_task(services: Services, pager: Pager, task: Task) -> Claim:
    """Claim the holder's copy of a task that it has just taken."""
    await services.freshness.wait(pager.box)  # A large one is filed by a worker.
    if not (row := services.boards.copy_in(pager.box, task)):
        raise Refusal(errno.ENOENT, f"the task {task.id} is gone")
    return services.claims.claim(pager, [row])


async def task_text(services: Services, claim: Claim, task: Task) -> Data:
    """Render a claimed task, the answers that it waited for, and earlier holders' progress."""
    boards = services.boards
    others = boards.awaited_answers(claim.rows[0]) + boards.progress(task)
    return await with_framed(services, await claim.text(), others)


class Pick(Reader):
    """Reads `pick`: it takes an open task and gives it, or gives nothing. It never waits."""

    size_bound = MESSAGE_SIZE
    _claim: Claim | None = None

    def __init__(self, services: Services, pager: Pager, flags: int, id: str = "") -> None:
        super().__init__(services, pager, flags)
        self._id = id

    async def make_text(self) -> Data:
        with reporting(self.pager.errors, "pick"):
            if not (task := self.services.tasks.pick(self.pager.box, self._id)):
                return b""
            self._claim = await claim_task(self.services, self.pager, task)
            return await task_text(self.services, self._claim, task)

    async def delivered(self) -> None:
        if self._claim:
            await self._claim.ack()

    def release(self) -> None:
        if self._claim:
            self._claim.release()


class TaskListing(Snapshot):
    """The `.list` or `.json` of a folder of tasks, newest first."""

    def __init__(self, folder: "TaskFolder", as_json: bool) -> None:
        super().__init__(lambda: self._made)
        self._folder = folder
        self._as_json = as_json
        self._made = ""

    async def refresh(self) -> None:
        boards, lines = self._folder.services.boards, []
        time_slice = TimeSlice()
        for task, row in self._folder.tasks():
            if self._as_json:
                lines.append(json_lines([boards.record(task, row)]))
            else:
                lines.append(boards.line(task, row))
            await time_slice.give_way()
        self._made = "".join(reversed(lines))
        await super().refresh()


class TaskFolder(BoxFolder):
    """A folder with those of a board's tasks that are in certain states."""

    unlisted: ClassVar[Table] = {
        ".list": lambda f: TaskListing(f, as_json=False),
        ".json": lambda f: TaskListing(f, as_json=True),
        ".count": lambda f: Snapshot(lambda: f"{f.count()}\n"),
    }

    def __init__(self, services: Services, box: Box, label: str, states: Sequence[State]) -> None:
        super().__init__(services, box)
        self._records = services.boards.records
        self._label = label
        self._states = states
        self._base = inode_numbers.number(inode_numbers.folder_kind(label))

    def count(self) -> int:
        return self._records.count(self.box, self._states)

    def tasks(self) -> Iterator[tuple[Task, Row]]:
        """Yield each task with its message, oldest first."""
        return filter(None, map(self._shown, self._records.ids_on(self.box, self._states)))

    def lookup(self, name: str, caller: int) -> Node | None:
        shown = self._shown(id_in(name)) if name.isascii() else None
        if shown and shown[1].name == name.encode():
            return self._file(shown[1])
        return super().lookup(name, caller)

    def entries(self) -> Entries:
        return ((row.name, self._file(row)) for _, row in self.tasks())

    def _shown(self, id: str) -> tuple[Task, Row] | None:
        task = self._records.get(id)
        if not task or task.board != self.box.number or task.state not in self._states:
            return None
        row = self.services.boards.row(task)
        return (task, row) if row else None

    def _file(self, row: Row) -> Node:
        return MessageFile(self.services, self._base | row.seq, row.size, row.stamp)


class LatestTasks(TaskFolder):
    """The newest tasks of a folder, which cost about the same however many are behind them."""

    def count(self) -> int:
        return min(super().count(), limits.LATEST_TASKS)

    def tasks(self) -> Iterator[tuple[Task, Row]]:
        ids = self._records.latest_on(self.box, self._states, limits.LATEST_TASKS)
        return filter(None, map(self._shown, ids))


class TasksInStates(TaskFolder):
    """A folder of tasks that has a `latest/`."""

    unlisted: ClassVar[Table] = {**TaskFolder.unlisted, "latest": lambda f: f.latest()}

    def latest(self) -> Node:
        return LatestTasks(self.services, self.box, f"{self._label}/latest", self._states)


class TasksSince(TaskFolder):
    """The folder `tasks/since/SECONDS/`, which leaves out what was done before that Unix time."""

    def __init__(self, services: Services, box: Box, seconds: int) -> None:
        super().__init__(services, box, f"tasks/since/{seconds}", LISTED)
        self._stamp = seconds * 1_000_000

    def count(self) -> int:
        return len(self._records.ids_since(self.box, self._stamp))

    def tasks(self) -> Iterator[tuple[Task, Row]]:
        return filter(None, map(self._shown, self._records.ids_since(self.box, self._stamp)))

    def _shown(self, id: str) -> tuple[Task, Row] | None:
        shown = super()._shown(id)
        is_old = shown and shown[0].state == State.DONE and shown[0].changed < self._stamp
        return None if is_old else shown


class Times(BoxFolder):
    """The folder `tasks/since/`, in which any Unix time names a folder."""

    def lookup(self, name: str, caller: int) -> Node | None:
        if not re.fullmatch("[0-9]{1,11}", name):
            return None
        return self.services.keep(
            (self, name), lambda: TasksSince(self.services, self.box, int(name))
        )


class Board(TasksInStates):
    """The folder `tasks/`, with every task that was sent to the box."""

    unlisted: ClassVar[Table] = {
        **TasksInStates.unlisted,
        "open": lambda f: TasksInStates(f.services, f.box, "tasks/open", [State.OPEN]),
        "unfinished": lambda f: TasksInStates(f.services, f.box, "tasks/unfinished", UNFINISHED),
        "since": lambda f: Times(f.services, f.box),
        "failed": lambda f: TasksInStates(f.services, f.box, "tasks/failed", [State.FAILED]),
    }

    def __init__(self, services: Services, box: Box) -> None:
        super().__init__(services, box, "tasks", LISTED)


def task_record(services: Services, id: str) -> Record | None:
    task = services.boards.records.get(id)
    row = task and services.boards.row(task)
    return services.boards.record(task, row) if task and row else None


def task_file(services: Services, id: str) -> Node:
    """Make `by-id/ID/task`, which is empty if the message is no task."""
    return Snapshot(lambda: json_lines(filter(None, [task_record(services, id)])))


class TaskOnBoard(BoxFolder):
    """The folder `by-id/ID/` for a task that is on one of the box's boards, but not in the box."""

    has_lasting_name = False
    unlisted: ClassVar[Table] = {"task": lambda f: task_file(f.services, f.id)}
    one_for_each_reader: ClassVar[Table] = {"pick": lambda f: ReaderFile(f, Pick, f.id)}

    def __init__(self, services: Services, box: Box, id: str) -> None:
        super().__init__(services, box)
        self.id = id

    @property
    def key(self) -> Hashable:
        return self.box, self.id
