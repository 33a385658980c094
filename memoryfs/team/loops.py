"""Which loop works on which task, and noticing that a loop has stopped.

While the server runs, a loop keeps `job` open, and the kernel reports when that closes. A restart
ends every open file, so the loops that held tasks then are watched through /proc instead.
"""

from contextlib import suppress

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.task_records import State, Task, TaskRecords
from memoryfs.runtime.proc import Process, find_process, process_of
from memoryfs.team.tasks import Tasks


class Loops:
    """Ties a task to the loop that took it, and frees it when that loop ends without a reply."""

    def __init__(self, records: TaskRecords, tasks: Tasks) -> None:
        self._records = records
        self._tasks = tasks
        self._detached: dict[int | None, Task] = {}  # by number: those taken before this start

    def start(self) -> None:
        """Begin to watch the loops that took a task from an earlier server."""
        self._detached = {task.number: task for task in self._records.unfinished() if task.has_loop}

    def resumable(self, box: Box, thread: int) -> Task | None:
        """Find a task that this thread took before the restart, and so may never have seen."""
        held = self._records.of_loop(box, thread) if self._detached else []
        detached = (task for task in held if task.number in self._detached)
        return next((task for task in detached if not _process(task).has_ended), None)

    def take(self, task: Task, box: Box, thread: int) -> Task:
        """Give the task to the loop that has `job` open in this thread."""
        self._detached.pop(task.number, None)
        return self._tasks.assign(task, box, (thread, *find_process(process_of(thread))))

    def closed(self, taken: Task, has_read: bool) -> None:
        """Free the task if the loop that closes `job` has not finished it."""
        with suppress(Refusal, OSError):  # On a full disk, the patrol goes on trying.
            self._detached[taken.number] = taken
            if task := self._still_held(taken):
                if has_read and task.id == taken.id:
                    self._tasks.lose(task, "its loop stopped without a reply")
                else:  # The loop never saw the task as it now stands.
                    self._tasks.put_back(task)
            del self._detached[taken.number]

    def patrol(self) -> None:
        """Free the tasks of loops that have died with no `job` open."""
        for taken in list(self._detached.values()):
            task = self._still_held(taken)
            if task and not _process(task).has_ended:
                continue
            if task:
                self._tasks.lose(task, "its loop died")
            del self._detached[taken.number]

    def _still_held(self, taken: Task) -> Task | None:
        task = self._records.get(taken.id)
        is_same = task and (task.round, task.thread) == (taken.round, taken.thread)
        return task if task and is_same and task.state == State.TAKEN else None


def _process(task: Task) -> Process:
    return Process(task.pid, task.born)
