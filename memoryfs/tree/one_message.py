"""The files that wait for one message and hand it over: take, job and answer."""

import errno
from itertools import takewhile

from memoryfs.attention.claims import Claim
from memoryfs.attention.pager import Pager
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.task_records import State, Task
from memoryfs.catalog.rows import Row
from memoryfs.runtime.workers import Data
from memoryfs.tree.messages import MESSAGE_SIZE
from memoryfs.tree.readers import WaitingReader
from memoryfs.tree.services import Services
from memoryfs.tree.tasks import claim_task, task_text


class OneMessage(WaitingReader):
    """A reader that waits until `choose` finds a message, claims it and gives it whole."""

    size_bound = MESSAGE_SIZE
    _claim: Claim | None = None

    def choose(self) -> Row | None:
        raise NotImplementedError

    async def start(self) -> None:
        await super().start()
        if self.choose():
            self.text = await self.make_text()
        self.is_seekable = self.text is not None  # else `tail` would seek to the bound

    def is_due(self) -> bool:
        return self.choose() is not None

    async def due_text(self) -> Data:
        row = self.choose()
        assert row
        self._claim = self.services.claims.claim(self.pager, [row])
        self.pager.wake_readers()  # It is the next reader's turn.
        return await self._claim.text()

    def gave_up(self) -> None:
        super().gave_up()
        self.pager.wake_readers()

    async def delivered(self) -> None:
        if self._claim:
            await self._claim.ack()

    def release(self) -> None:
        super().release()
        if self._claim:
            self._claim.release()


class Take(OneMessage):
    """Reads `take`: it gives one unread message, to the reader that has waited longest."""

    is_listener = True

    def choose(self) -> Row | None:
        if self.pager.halt:
            return None
        row = self.candidate()
        ahead = takewhile(lambda other: other is not self, self.pager.waiters)
        if row and any(isinstance(o, Take) and o.is_reading and o.wants(row) for o in ahead):
            return None
        return row

    def candidate(self) -> Row | None:
        """Give the message that this reader would get if no other were ahead of it."""
        return next(self.services.claims.unclaimed(self.pager), None)

    def wants(self, row: Row) -> bool:
        return row.box == self.pager.box.number


class Job(Take):
    """Reads `job`, which is like `take` but passes over automatic mail, and takes open tasks.

    A reader that opened it for writing too is a loop, and holds its task until it closes the file.
    """

    _task: Task | None = None  # as this loop took it

    def choose(self) -> Row | None:
        return None if self.pager.state == "halted" else self._resumed() or super().choose()

    def candidate(self) -> Row | None:
        """Choose the box's own mail before a board's task, unless only the task is an interrupt."""
        boards = self.services.boards
        unread = self.services.claims.unclaimed(self.pager, automatic=False)
        own = next(filter(self._is_for_loop, unread), None)
        task = boards.first_open(self.pager.box)
        if task and (not own or task.priority > max(own.priority, 0)):
            return boards.row(task)
        return own

    def wants(self, row: Row) -> bool:
        return not row.automatic and (row.box != self.pager.box.number or self._is_for_loop(row))

    async def due_text(self) -> Data:
        services, box, row = self.services, self.pager.box, self.choose()
        assert row
        if not (task := self._task_of(row)):
            return await super().due_text()
        if self._needs_ack:
            task = self._task = services.loops.take(task, box, self.opener)
        else:
            task = services.tasks.assign(task, box)
        self.pager.wake_readers()
        self._claim = await claim_task(services, self.pager, task)
        text = await task_text(services, self._claim, task)
        if self._task:  # The task's record keeps other loops away, with no need of an `ack`.
            services.marks.mark(box, task.id, "read")
        return text

    def release(self) -> None:
        super().release()
        if self._task:
            self.services.loops.closed(self._task, has_read=self._given > 0)

    def _resumed(self) -> Row | None:
        task = self.services.loops.resumable(self.pager.box, self.opener)
        return self.services.boards.row(task) if task else None

    def _is_for_loop(self, row: Row) -> bool:
        """Whether the mail is no task, or is the box's own and no other loop has it."""
        task = self._task_of(row)
        return not task or (task.is_held_by(row.box) and not task.has_loop)

    def _task_of(self, row: Row) -> Task | None:
        return self.services.boards.records.get(row.id) if row.expects_reply else None

    async def delivered(self) -> None:
        if self._claim:  # A job is for a program, so no session has to see it.
            await self._claim.ack(is_final=True)


class AnswerReader(OneMessage):
    """Reads `by-id/ID/answer`: it gives a reply, or fails if waiting would be a deadlock."""

    def __init__(self, services: Services, pager: Pager, flags: int, id: str) -> None:
        super().__init__(services, pager, flags)
        self._id = id
        self._deadlock: Refusal | None = None

    def is_due(self) -> bool:
        return super().is_due() or self._find_deadlock() is not None

    async def due_text(self) -> Data:
        if not self.choose() and (cause := self._find_deadlock()):
            if not self._deadlock:  # A reader that splices tries twice.
                self._deadlock = Refusal(errno.EDEADLK, cause)
                self.pager.errors.add(f"by-id/{self._id}/answer", cause)
            raise self._deadlock
        return await super().due_text()

    def _find_deadlock(self) -> str | None:
        find = self.services.find
        question = find.newest(find.named(self.pager.box, self._id))
        return self.services.deadlocks.deadlock(self.pager.box, question)

    def choose(self) -> Row | None:
        """Choose the oldest unread answer that nobody holds or, if all are read, the newest."""
        services = self.services
        box = self.pager.box
        versions = services.find.versions(services.find.named(box, self._id))
        if versions[0].record.get("status") == "withdrawn":
            raise Refusal(errno.ECANCELED)
        task = services.boards.records.get(self._id)
        if task and task.state == State.FAILED and task.cause:
            cause = f"the task {task.id} has failed: {task.cause}"
            self.pager.errors.add(f"by-id/{self._id}/answer", cause)
            raise Refusal(errno.ECANCELED, cause)
        replies = services.boards.answers(box, versions[0])
        unread = [row for row in replies if row.unread]
        free = [row for row in unread if row.id not in self.pager.claimed]
        return next(iter(free if unread else reversed(replies)), None)
