"""The files that wait for one message and hand it over: take, job and answer."""

import errno
from itertools import takewhile

from memoryfs.attention.claims import Claim
from memoryfs.attention.pager import Pager
from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.catalog.rows import Row
from memoryfs.runtime.workers import Data
from memoryfs.tree.readers import WaitingReader
from memoryfs.tree.services import Services

MESSAGE_SIZE = 128 * limits.MIB  # an upper bound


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
    wants_automatic = True

    def choose(self) -> Row | None:
        if self.pager.halt:
            return None
        row = next(self.services.claims.unclaimed(self.pager, self.wants_automatic), None)
        ahead = takewhile(lambda other: other is not self, self.pager.waiters)
        if row and any(isinstance(o, Take) and o.is_reading and o.wants(row) for o in ahead):
            return None
        return row

    def wants(self, row: Row) -> bool:
        return self.wants_automatic or not row.automatic


class Job(Take):
    """Reads `job`, which is like `take` but passes over automatic mail."""

    wants_automatic = False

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
        """Choose the oldest unread reply that nobody holds or, if all are read, the newest."""
        services = self.services
        box = self.pager.box
        versions = services.find.versions(services.find.named(box, self._id))
        if versions[0].record.get("status") == "withdrawn":
            raise Refusal(errno.ECANCELED)
        replies = list(services.views.replies(box, versions).rows())
        unread = [row for row in replies if row.unread]
        free = [row for row in unread if row.id not in self.pager.claimed]
        return next(iter(free if unread else reversed(replies)), None)
