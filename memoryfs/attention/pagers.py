"""All the pagers, and what passes between them."""

from collections.abc import Callable

from memoryfs.attention import notices
from memoryfs.attention.groups import Groups
from memoryfs.attention.guard import Guard
from memoryfs.attention.logs import ErrorLog, EventLog
from memoryfs.attention.pager import Pager
from memoryfs.boxes.boxes import Box, login_box_name
from memoryfs.catalog.rows import Row
from memoryfs.maildirs.store import Store

_FOLLOWS = """
CREATE TABLE IF NOT EXISTS follows (
    followed REFERENCES boxes ON DELETE CASCADE, follower REFERENCES boxes ON DELETE CASCADE,
    PRIMARY KEY (followed, follower)) WITHOUT ROWID
"""


class Pagers:
    def __init__(self, store: Store, mount: str) -> None:
        self.store, self.mount = store, mount
        self.guard = Guard()
        self.errors = ErrorLog()  # of the root
        self.on_state: list[Callable[[Pager, str], None]] = []  # given the state reported before
        self._pagers: dict[Box, Pager] = {}
        self._unwritten: set[EventLog] = set()
        self._login_name = login_box_name()
        store.state.define(f"{notices.SCHEMA}; {_FOLLOWS}")
        store.filing.observers.append(self._mail_changed)
        self.groups = Groups(store)
        store.watcher.on_fault = lambda box, cause: self.fault(box, "maildir", cause)
        store.on_upkeep.append(self._upkeep)
        store.on_settings.append(self.wake_all_readers)
        for box, name in store.recovered:
            self.of(box).notify(
                f"the server stopped before this text was sent or saved; it is in drafts/{name}"
            )

    def of(self, box: Box) -> Pager:
        if box not in self._pagers:
            self._pagers[box] = Pager(
                self.store, box, self.mount, self._unwritten, self._tell_state
            )
        return self._pagers[box]

    def is_human(self, box: object) -> bool:
        return box is self.store.boxes.get(self._login_name)

    def fault(self, box: Box, what: str, cause: str) -> None:
        """Tell a box of a failure for which no system call is there to fail."""
        self.of(box).errors.add(what, cause)
        self.of(box).notify(f"{what}: {cause}")

    def rename(self, box: Box, name: str) -> None:
        old, pager = box.name, self.of(box)
        self.store.boxes.rename(box, name)
        pager.events.add(f"renamed from {old} to {name}")
        pager.wake_readers()

    def remove(self, box: Box) -> None:
        """Refused unless the box holds nothing."""
        self.store.remove_box(box)
        self.purged_in(box)

    def purged_in(self, box: Box) -> None:
        pager = self.of(box)
        pager.last = b""
        pager.wake_readers()
        if not box.exists:
            del self._pagers[box]

    def follow(self, follower: Box, followed: Box, wanted: bool = True) -> None:
        start = "REPLACE INTO follows VALUES (?, ?)"
        stop = "DELETE FROM follows WHERE followed = ? AND follower = ?"
        self.store.state.change(start if wanted else stop, followed.number, follower.number)

    def followers(self, box: Box) -> list[Box]:
        rows = self.store.state.rows("SELECT follower FROM follows WHERE followed = ?", box.number)
        return [self.store.boxes.by_number[number] for (number,) in rows]

    def wake_all_readers(self) -> None:
        for pager in list(self._pagers.values()):
            pager.wake_readers()

    def _tell_state(self, pager: Pager, before: str) -> None:
        for listener in self.on_state:
            listener(pager, before)

    def _mail_changed(self, what: str, box: Box, row: Row) -> None:
        pager = self.of(box)
        author = self.store.boxes.by_number.get(row.author) if isinstance(row.author, int) else None
        if what == "received":
            pager.events.add(f"received {row.id} from {author or 'outside'}")
            pager.doorbell.mail_arrived(row.seq)
            if not author and not row.automatic and not row.supersedes:
                self.guard.sent(row.author, [box])
        else:
            pager.events.add(f"{what} {row.id}")
        pager.wake_readers()
        if author and author is not box and what in ("read", "archived", "answered"):
            self.of(author).events.add(f"receipt {row.id} {what} by {box}")
            self.of(author).wake_readers()

    def _upkeep(self) -> None:
        for events in list(self._unwritten):
            events.write_out()
        self.guard.forget_old()
