"""What goes on at one box: its state, its doorbell, and who waits there."""

import shlex
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from math import inf
from typing import Protocol

import trio

from memoryfs.attention.doorbell import Doorbell, Verdict
from memoryfs.attention.logs import ErrorLog, EventLog
from memoryfs.base.clock import now
from memoryfs.base.config import Config
from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import counted
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.notices import Notices
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.totals import INTERRUPTS, UNREAD
from memoryfs.catalog.views import Views
from memoryfs.runtime.quota import Quota
from memoryfs.runtime.workers import Data

REPORTED_STATES = ("busy", "idle", "blocked", "dormant", "unknown")

# A page names a few addresses, taken from the latest unread messages.
_MOST_ADDRESSES = 3
_MESSAGES_CONSULTED = 10


class Waiter(Protocol):
    """A reader that is blocked on one of a box's files until something happens there."""

    is_listener: bool

    def look_again(self) -> None:
        """Check whether the wait is over, since something changed at the pager."""


class Pager:
    """One box while the server runs: its state, doorbell, notices, logs and waiting readers."""

    def __init__(
        self,
        box: Box,
        notices: Notices,
        events: EventLog,
        config: Config,
        boxes: Boxes,
        catalog: Catalog,
        views: Views,
        ringing: Ringing,
        bus: EventBus,
        nursery: trio.Nursery,
        mount: str,
    ) -> None:
        self.box = box
        self.notices = notices
        self.events = events
        self._config = config
        self._boxes = boxes
        self._catalog = catalog
        self._views = views
        self._bus = bus
        self._nursery = nursery
        self._mount = mount
        self.errors = ErrorLog()
        self.doorbell = Doorbell(ringing, box, self.timing)
        self.doorbell.has_new_notice = bool(notices.texts)
        self.drafts_quota = Quota()
        self.waiters: dict[Waiter, None] = {}  # in order of arrival
        self.claimed: set[str] = set()  # the ids and notices that readers hold
        self.last: Data = b""  # the content of the file `last`
        self.stops = 0  # how often its listeners were told to stop
        self.reported = box.properties.reported
        self.halt = ""  # while a halt covers the box, the explanation for its model
        self._is_silenced = False  # whether that halt also stops its doorbell and wake
        self._alarm: trio.CancelScope | None = None

    @property
    def folder(self) -> str:
        """The box's folder in the mount."""
        return f"{self._mount}/{self.box.name}"

    @property
    def state(self) -> str:
        """The state that others see: halted, snoozed or archived for a while, else as reported."""
        if self._is_silenced:
            return "halted"
        held = self.box.properties.held
        return held if held and self._held_for() > 0 else self.reported

    @property
    def cause(self) -> str:
        """What the box is blocked on, while it is."""
        return self.box.properties.cause or "something that it did not name"

    @property
    def is_stuck(self) -> bool:
        """Whether it has been blocked for so long that others were told."""
        return self.reported == "blocked" and bool(self.box.properties.is_block_told)

    @property
    def unread(self) -> int:
        return self._catalog.count(self.box.number, UNREAD)

    @property
    def interrupts(self) -> int:
        return self._catalog.count(self.box.number, INTERRUPTS)

    @property
    def listening(self) -> int:
        """The number of waiting readers that count as listeners."""
        return sum(waiter.is_listener for waiter in self.waiters)

    def timing(self, key: str) -> float:
        """Return one of the doorbell's TIMINGS: the box's own value, or else the setting."""
        own = getattr(self.box.properties, key)
        return float(getattr(self._config.settings, key) if own is None else own)

    def report(self, state: str, cause: str = "") -> None:
        """Record what the box's client is doing: one of REPORTED_STATES. A snooze outranks it."""
        if state != (before := self.reported):
            self.reported = state
            with suppress(Refusal):  # On a full disk it holds until the next start.
                fresh = replace(self.box.properties, since=now(), is_block_told=False)
                self._boxes.save(self.box, replace(fresh, reported=state, cause=cause))
            self._state_changed()
            self._bus.publish(StateReported(self, before))

    def hold(self, state: str | None, seconds: float = inf) -> None:
        """Snooze or archive the box; None ends that."""
        until = time.time() + seconds if state and seconds < inf else None
        held = replace(self.box.properties, held=state or "", held_until=until, since=now())
        self._boxes.save(self.box, held)
        self._state_changed()

    def set_halt(self, explanation: str, silences: bool = True) -> None:
        """Halt the box; an empty explanation ends that."""
        before = bool(self.halt), self._is_silenced
        self.halt, self._is_silenced = explanation, bool(explanation) and silences
        if before != (bool(self.halt), self._is_silenced):
            self._state_changed()

    def notify(self, text: str) -> None:
        """Give the box a notice: a line from the server that is read along with its mail."""
        self.notices.add(text)
        self.doorbell.notice_arrived()
        self.events.add("notice")
        self.wake_readers()

    def report_fault(self, what: str, cause: str) -> None:
        """Tell the box of a failure for which no system call is there to fail."""
        self.errors.add(what, cause)
        self.notify(f"{what}: {cause}")

    def wake_readers(self) -> None:
        for waiter in list(self.waiters):
            waiter.look_again()

    def verdict(self) -> Verdict:
        """Decide whether the doorbell rings, and wake the readers when time will change that."""
        self.doorbell.has_new_notice &= bool(self.notices.texts)
        verdict = self.doorbell.verdict(self.state)
        held_for = self._held_for()
        at = min(verdict.changes_at, trio.current_time() + held_for if held_for > 0 else inf)
        if self._alarm:
            self._alarm.deadline = min(at, self._alarm.deadline)
        elif at < inf and self.waiters:
            self._alarm = trio.CancelScope(deadline=at)
            self._nursery.start_soon(self._wake_readers_at, self._alarm)
        return verdict

    def page(self) -> str:
        """Make the line that a listener gets at a ring. It holds nothing that a peer wrote."""
        counts = f"{self.unread} unread"
        if self.interrupts:
            counts += f" ({counted(self.interrupts, 'interrupt')})"
        if self.notices.texts:
            counts += f", {counted(len(self.notices.texts), 'notice')}"
        return f"{counts} for {', '.join(self._addresses())}: cat {shlex.quote(self.folder)}/next\n"

    def _addresses(self) -> list[str]:
        """Name up to three of this box and its groups to which the latest unread mail went."""
        ours, pending = {self.box}, [self.box]
        while pending:
            groups = pending.pop().groups - ours
            pending += groups
            ours |= groups
        named: set[Box | None] = set()
        if len(ours) > 1:
            latest = islice(
                self._views.unread(self.box).rows(newest_first=True), _MESSAGES_CONSULTED
            )
            records = (row.record for row in latest)
            named = {self._boxes.get(n) for r in records for n in r["to"] + r["cc"]}
        return sorted(box.name for box in ours if box in named)[:_MOST_ADDRESSES] or [self.box.name]

    def _held_for(self) -> float:
        """Return the seconds until a snooze ends; infinite if no end is set."""
        until = self.box.properties.held_until
        return inf if until is None else until - time.time()

    def _state_changed(self) -> None:
        self.events.add(f"state {self.state}")
        self.wake_readers()

    async def _wake_readers_at(self, alarm: trio.CancelScope) -> None:
        with alarm:
            await trio.sleep_forever()
        self._alarm = None
        self.wake_readers()


@dataclass(frozen=True)
class StateReported:
    """Event: a box's client has reported another state than `before`."""

    pager: Pager
    before: str
