"""The pager of every box, and how each hears of what happens to its box."""

from collections.abc import Callable, Iterable

import trio

from memoryfs.attention.logs import EventLog
from memoryfs.attention.pager import Pager
from memoryfs.base.config import Config, SettingsChanged
from memoryfs.base.events import EventBus
from memoryfs.base.names import login_box_name
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.notices import Notices
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.events import Change, MailChanged, MailReceived
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.views import Views
from memoryfs.maildirs.events import BoxRemoved, BoxRenamed, MaildirFailed


class Pagers:
    """Makes each box's `Pager` when it is first needed, and passes events on to it."""

    def __init__(
        self,
        config: Config,
        database: StateDatabase,
        boxes: Boxes,
        catalog: Catalog,
        find: Finder,
        views: Views,
        ringing: Ringing,
        bus: EventBus,
        nursery: trio.Nursery,
        mount: str,
    ) -> None:
        self._config = config
        self._database = database
        self._boxes = boxes
        self._catalog = catalog
        self._find = find
        self._views = views
        self._ringing = ringing
        self._bus = bus
        self._nursery = nursery
        self._mount = mount
        self._pagers: dict[Box, Pager] = {}
        self._unwritten: set[EventLog] = set()
        self._halt_of: Callable[[Box], str] = lambda box: ""
        self.halt_of_all = ""  # while every box is halted, the explanation

    def of(self, box: Box) -> Pager:
        if box not in self._pagers:
            self._pagers[box] = Pager(
                box,
                Notices(self._database, box),
                EventLog(box, self._unwritten),
                self._config,
                self._boxes,
                self._catalog,
                self._views,
                self._ringing,
                self._bus,
                self._nursery,
                self._mount,
            )
            self._apply_halt(self._pagers[box])
        return self._pagers[box]

    def has_waiters(self, box: Box) -> bool:
        return box in self._pagers and bool(self._pagers[box].waiters)

    def halt(
        self, halt_of: Callable[[Box], str], everyone: str, changed: Iterable[Box] | None
    ) -> None:
        """Replace all halts, given the explanation for each box, if it has one, and that for all.

        `changed` are the boxes for which that may make a difference; None means any.
        """
        self._halt_of, self.halt_of_all = halt_of, everyone
        for box in list(self._pagers if changed is None else changed):
            if pager := self._pagers.get(box):
                self._apply_halt(pager)

    def mail_received(self, event: MailReceived) -> None:
        pager, row = self.of(event.box), event.row
        pager.events.add(f"received {row.id} from {self._find.author(row) or 'outside'}")
        pager.doorbell.mail_arrived(row.seq)
        pager.wake_readers()

    def mail_changed(self, event: MailChanged) -> None:
        """Log the change in the box and, if it amounts to a receipt, in the sender's."""
        pager, row = self.of(event.box), event.row
        pager.events.add(f"{event.change} {row.id}")
        pager.wake_readers()
        if event.change in (Change.READ, Change.ARCHIVED, Change.ANSWERED):
            author = self._find.author(row)
            if author and author is not event.box:
                self.of(author).events.add(f"receipt {row.id} {event.change} by {event.box}")
                self.of(author).wake_readers()

    def maildir_failed(self, event: MaildirFailed) -> None:
        self.of(event.box).report_fault("maildir", event.cause)

    def box_renamed(self, event: BoxRenamed) -> None:
        pager = self.of(event.box)
        pager.events.add(f"renamed from {event.old_name} to {event.box}")
        pager.wake_readers()

    def box_removed(self, event: BoxRemoved) -> None:
        self.forget_last(event.box)
        del self._pagers[event.box]

    def settings_changed(self, event: SettingsChanged) -> None:
        for pager in list(self._pagers.values()):
            pager.wake_readers()

    def forget_last(self, box: Box) -> None:
        """Empty the box's `last`, which may hold mail that was purged."""
        pager = self.of(box)
        pager.last = b""
        pager.wake_readers()

    def write_event_logs(self) -> None:
        for events in list(self._unwritten):
            events.write_out()

    def _apply_halt(self, pager: Pager) -> None:
        box = pager.box
        if own := self._halt_of(box):
            pager.set_halt(own)
        elif not self.halt_of_all:
            pager.set_halt("")
        else:  # The operator, who has halted everyone else, must still be reached.
            is_operators = box is self._boxes.get(login_box_name()) and not box.has_session
            pager.set_halt(self.halt_of_all, silences=not is_operators)
