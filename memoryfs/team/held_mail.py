"""Mail that waits in its sender's box for a time or for answers, and its delivery then."""

import errno
import heapq
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

import trio

from memoryfs.attention.groups import Groups
from memoryfs.attention.guard import Guard
from memoryfs.attention.pagers import Pagers
from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box, reached, subscribers
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.boxes.holds import Hold, Holds
from memoryfs.boxes.task_records import UNFINISHED, State
from memoryfs.catalog.events import Change, MailChanged, MailReceived
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import Views
from memoryfs.formats import mime
from memoryfs.formats.headers import Head
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.events import BoxRemoved, Committed, Delivered
from memoryfs.maildirs.freshness import Freshness
from memoryfs.runtime.syncer import Syncer
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.runtime.wall_clock import WallClock
from memoryfs.team.boards import Boards
from memoryfs.team.task_mail import TaskMail

log = logging.getLogger(__name__)

_RETRY_MICROSECONDS = 5_000_000
_PENDING = "pending"
_DONE = "done"


class HeldMail:
    """Delivers held mail when it is due. It sleeps on one timer, and hears of answers as events.

    A release is first recorded in state.db, and then gives a copy to each box that has none. So a
    restart completes it, and nobody gets the message twice.
    """

    def __init__(
        self,
        syncer: Syncer,
        boxes: Boxes,
        holds: Holds,
        exemptions: Exemptions,
        find: Finder,
        views: Views,
        filing: Filing,
        delivery: Delivery,
        freshness: Freshness,
        pagers: Pagers,
        groups: Groups,
        guard: Guard,
        boards: Boards,
        task_mail: TaskMail,
        bus: EventBus,
        nursery: trio.Nursery,
    ) -> None:
        self._syncer = syncer
        self._boxes = boxes
        self._holds = holds
        self._exemptions = exemptions
        self._find = find
        self._views = views
        self._filing = filing
        self._delivery = delivery
        self._freshness = freshness
        self._pagers = pagers
        self._groups = groups
        self._guard = guard
        self._boards = boards
        self._task_mail = task_mail
        self._bus = bus
        self._nursery = nursery
        self._to_review = dict.fromkeys(hold.id for hold in holds)  # in order of writing
        self._times: list[tuple[int, str]] = []  # a heap of stamps, each with a held id
        self._waiting_for: dict[str, set[str]] = defaultdict(set)  # held ids, by awaited id
        self._released: set[str] = set()  # delivered, but not yet known to be on disk
        self._sleep = trio.CancelScope()

    def committed(self, event: Committed) -> None:
        """Record a new hold, and end that of the version which the message replaces."""
        head = event.head
        sender = self._boxes.get(head.sender.partition("@")[0])
        if head.is_held and sender and not self._holds.get(event.id):
            named = " ".join(str(box.number) for box in self._named(head))
            awaited = " ".join(head.hold_for)
            self._holds.save(Hold(event.id, sender.number, head.hold_until, awaited, named))
            self._review_soon(event.id)
        if self._holds.is_held(head.supersedes.id):
            self._holds.delete(head.supersedes.id)

    def recover(self) -> None:
        """Complete the releases that a crash cut short, and correct what `held/` shows."""
        for box in self._boxes.in_memory:  # That is all that a crash may have touched.
            for row in list(self._views.place(box, Place.HELD).rows()):
                self._filing.refresh_with_relatives(row)
        for hold in self._holds:
            if hold.is_released:
                self._attempt(hold.id, 0)

    def unhold(self, box: Box, name: str, is_operators: bool = False) -> None:
        """Deliver a held message now. Only the operator may do that with operator mail."""
        row = self._find.newest(self._find.named(box, name))
        hold = self._holds.get(row.id)
        if not hold or row.place != Place.HELD:
            raise Refusal(errno.EINVAL, f"{row.id} is not mail that {box} is holding")
        if "operator" in row.record and not is_operators:
            cause = f"{row.id} is operator mail, which only `memoryfs tell --unhold` sends early"
            raise Refusal(errno.EACCES, cause)
        try:
            self._release(hold, row)
        finally:
            self._review_soon(row.id)  # That tries again if the release failed halfway.

    def mail_received(self, event: MailReceived) -> None:
        if self._waiting_for and event.row.parent:
            for parent in self._find.by_message_id(event.row.box, event.row.parent):
                self._changed(parent.id)

    def mail_changed(self, event: MailChanged) -> None:
        self._changed(event.row.id)
        if event.change is Change.REMOVED and self._holds.get(event.row.id):
            self._review_soon(event.row.id)

    def box_removed(self, event: BoxRemoved) -> None:
        """Review the box's own holds, and any that may have waited for its answer."""
        for hold in self._holds:
            if hold.awaited or hold.sender == event.box.number:
                self._review_soon(hold.id)

    async def run(self, clock: WallClock) -> None:
        while True:
            while self._times and self._times[0][0] <= clock.now():
                self._to_review[heapq.heappop(self._times)[1]] = None
            ids, self._to_review = self._to_review, {}
            time_slice = TimeSlice()
            for id in ids:
                # A large answer may still be on its way to the sender's box.
                hold = self._holds.get(id)
                if hold and (sender := self._boxes.by_number.get(hold.sender)):
                    await self._freshness.wait(sender, across_boxes=True)
                self._attempt(id, clock.now())
                await time_slice.give_way()
            if not self._to_review:
                with trio.CancelScope() as self._sleep:
                    await self._sleep_until_due(clock)

    async def _sleep_until_due(self, clock: WallClock) -> None:
        if not self._times:
            await trio.sleep_forever()
        try:
            await clock.sleep_until(self._times[0][0])
        except OSError:  # There is no descriptor to spare.
            await trio.sleep(1)

    def _changed(self, id: str) -> None:
        for held in self._waiting_for.pop(id, ()):
            self._review_soon(held)

    def _review_soon(self, id: str) -> None:
        self._to_review[id] = None
        self._sleep.cancel()

    def _attempt(self, id: str, now: int) -> None:
        try:
            if (hold := self._holds.get(id)) and id not in self._released:
                self._review(hold, now)
        except (OSError, Refusal) as error:
            log.warning("cannot deliver the held message %s yet: %s", id, error)
            heapq.heappush(self._times, (now + _RETRY_MICROSECONDS, id))

    def _review(self, hold: Hold, now: int) -> None:
        """Release a message if it is due, and otherwise note what would make it so."""
        sender = self._boxes.by_number.get(hold.sender)
        if not sender or not (row := self._sent_copy(sender, hold.id)):
            self._holds.delete(hold.id)
        elif not hold.is_released and not self._has_its_answers(sender, hold, row):
            return
        elif not hold.is_released and hold.until > now:
            heapq.heappush(self._times, (hold.until, hold.id))
        else:
            self._release(hold, row)

    def _has_its_answers(self, sender: Box, hold: Hold, row: Row) -> bool:
        """Whether all that a message waits for is done. Its sender is told of a failure, once."""
        outcomes = {}
        for id in hold.awaited.split():
            question = self._sent_copy(sender, id)
            newest = question and self._find.newest(question)
            if (outcome := self._outcome(sender, newest)) != _DONE:
                outcomes[id] = outcome
                self._waiting_for[newest.id if newest else id].add(hold.id)
        failed = [id for id, outcome in outcomes.items() if outcome != _PENDING]
        for id in failed:
            if id not in hold.told.split():
                command = "memoryfs tell --" if "operator" in row.record else "message "
                advice = f"`{command}unhold {hold.id}` sends it, and `{command}withdraw` cancels it"
                news = f"{hold.id} stays held, since {id} {outcomes[id]}"
                self._pagers.of(sender).notify(f"{news}; {advice}")
        if " ".join(failed) != hold.told:
            self._holds.save(replace(hold, told=" ".join(failed)))
        return not outcomes

    def _outcome(self, sender: Box, question: Row | None) -> str:
        """Give _DONE, _PENDING, or else the words for what went wrong."""
        if not question:
            return "was purged"
        if question.record.get("status") == "withdrawn":
            return "was withdrawn"
        if task := self._boards.records.get(question.id):
            if task.state in UNFINISHED:
                return _PENDING
            return _DONE if task.state == State.DONE else "has failed"
        if self._views.waiting(sender).holds(question):
            return _PENDING
        statuses = [row.record.get("status", "") for row in self._boards.answers(sender, question)]
        if not statuses:
            return "was archived, or reached nobody who could reply"
        return "has failed" if "error" in map(str.lower, statuses) else _DONE

    def _release(self, hold: Hold, row: Row) -> None:
        sender, head = self._boxes.by_number[hold.sender], mime.read_head(self._find.path_of(row))
        if not hold.is_released:
            self._holds.save(replace(hold, is_released=True))
        self._task_mail.delivered(row.id, head)
        self._filing.refresh_with_relatives(row)
        stamp = self._delivery.stamp()
        for box in self._expand(sender, row, head):
            if not any(copy.origin < Origin.SENT for copy in self._find.copies(box, row.id)):
                self._delivery.pass_on(row, box, stamp)
                if "operator" in row.record:
                    self._guard.human_spoke(box)
        if any("@" in name for name in head.recipients):
            self._delivery.relay(row)
        for name in head.recipients:
            if "@" not in name and not self._boxes.get(name):
                self._pagers.of(sender).notify(f"{row.id} did not reach {name}, which is gone")
        self._bus.publish(Delivered(row.id, head))
        self._nursery.start_soon(self._forget_once_on_disk, row.id)
        self._released.add(row.id)

    def _expand(self, sender: Box, row: Row, head: Head) -> list[Box]:
        """List the boxes that get the message now, and exempt those that owe no reply."""
        named = self._named(head)
        if head.is_task:  # `Tasks` gives the board its copy.
            return reached((box for box in named if not box.is_board), sender)
        boxes = reached(named, sender)
        if head.expects_reply:
            exempt = [*subscribers(named, sender), *self._groups.staffed(boxes, sender)]
            self._exemptions.add(row.id, exempt)
        return boxes

    async def _forget_once_on_disk(self, id: str) -> None:
        with suppress(Refusal):  # The next start then looks at it again.
            await self._syncer.flush()
            self._holds.delete(id)
            self._released.discard(id)

    def _named(self, head: Head) -> list[Box]:
        return list(filter(None, map(self._boxes.get, head.recipients)))

    def _sent_copy(self, sender: Box, id: str) -> Row | None:
        copies = self._find.copies(sender, id)
        return next((row for row in copies if row.origin == Origin.SENT), None)
