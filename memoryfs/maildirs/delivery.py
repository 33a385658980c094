"""Delivering messages to maildirs, in a way that survives a crash.

The rename into queue/ commits a delivery. If the server dies after it, the next start finishes it.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial

from memoryfs.base.clock import now
from memoryfs.base.events import EventBus
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.operator_copies import OperatorCopies
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Row
from memoryfs.formats import compose, maildir, mime
from memoryfs.formats.headers import Head
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.events import Committed, Delivered, Torn
from memoryfs.maildirs.spool import Spool
from memoryfs.runtime import workers
from memoryfs.runtime.syncer import Syncer

Destination = tuple[Box, int, bytes]  # box, origin and file


class Delivery:
    """Links a message into the maildirs of its sender and recipients, and files it."""

    def __init__(
        self,
        home: Home,
        syncer: Syncer,
        boxes: Boxes,
        find: Finder,
        filing: Filing,
        spool: Spool,
        operator_copies: OperatorCopies,
        bus: EventBus,
    ) -> None:
        self._syncer = syncer
        self._boxes = boxes
        self._find = find
        self._filing = filing
        self._spool = spool
        self._bus = bus
        self._operator_copies = operator_copies
        self._queue = os.fsencode(home.queue)
        self._outgoing = os.fsencode(home.outgoing)
        self.last_stamp = 0

    def stamp(self) -> int:
        """A delivery time later than every other, also when the clock jumps back."""
        self.last_stamp = max(now(), self.last_stamp + 1)
        return self.last_stamp

    def deliver(self, raw: bytes) -> None:
        """Deliver a message that the server itself wrote."""
        staged = self._spool.staging_path()
        self.commit(staged, compose.write_message(staged, raw), self.stamp())

    def commit(
        self,
        staged: bytes,
        summary: mime.Summary,
        stamp: int,
        source: bytes = b"",
        is_awaited: bool = False,
    ) -> None:
        """Deliver a staged file to every box, or raise and deliver to none.

        `source` is the spooled text that it was made from. The queue entry names it, so that
        after a crash the text is not also recovered as a draft. `is_awaited` says that the sender
        will wait for the disk.
        """
        unique = maildir.unique_name(stamp, summary.id)
        queued = b"%s/%s+%s" % (self._queue, unique, source.rpartition(b"/")[2])
        destinations = self._destinations(summary.head, unique)
        has_effects = _has_effects(summary.head)
        made = [staged]
        try:
            if summary.head.claims_operator and not summary.head.note:
                self._operator_copies.add(summary.id, (box for box, _, _ in destinations))
            os.rename(staged, queued)
            made = [queued]
            for destination in destinations:
                made.append(self._link(queued, destination))
            if has_effects:
                self._bus.publish(Committed(summary.id, summary.head))
        except (OSError, Refusal):
            for path in reversed(made):
                os.unlink(path)
            raise
        if source:
            self._spool.discard(source)
        self._retire(queued, unique, summary.head, made[1:])
        if is_awaited:  # The disk works while we file it.
            self._syncer.start()
        for box, origin, file in destinations:
            self._filing.add(box, origin, file, stamp, summary, quietly=False)
        if has_effects:
            self._bus.publish(Delivered(summary.id, summary.head))

    def pass_on(self, row: Row, box: Box, stamp: int = 0) -> None:
        """Give one more box a stored message, as unread mail that came at `stamp` or with `row`."""
        if "operator" in row.record:
            self._operator_copies.add(row.id, [box])
        source, stamp = self._find.path_of(row), stamp or row.stamp
        file = b"new/" + maildir.unique_name(stamp, row.id)
        link = self._link(source, (box, Origin.RECEIVED, file))
        self._syncer.soon(link.rpartition(b"/")[0])
        if workers.is_light(link, os.stat(link).st_size):  # The watcher files any other.
            summary = mime.read_summary(link)
            self._filing.add(box, Origin.RECEIVED, file, stamp, summary, quietly=False)

    def relay(self, row: Row) -> None:
        """Put a stored message in outgoing/, for the other hosts that it names."""
        with suppress(FileExistsError):
            os.link(self._find.path_of(row), self._outgoing + b"/" + row.uniq)
        self._syncer.soon(self._outgoing)

    def finish_queue(self, keep_torn: Callable[[bytes, str], None]) -> None:
        """Complete what a crash left. This comes before the catalog looks at the folders."""
        files = cache(_files_by_unique_name)
        for name in sorted(os.listdir(self._queue)):
            with surviving(f"queue/{os.fsdecode(name)}"):
                self._finish(name, files, keep_torn)

    def _finish(
        self,
        name: bytes,
        files: Callable[[bytes], dict[bytes, bytes]],
        keep_torn: Callable[[bytes, str], None],
    ) -> None:
        """Complete one queued delivery, or undo it if a power cut left its file incomplete."""
        queued = self._queue + b"/" + name
        unique, _, source = name.partition(b"+")
        if not (known := maildir.stamp_and_id(unique)):
            return
        summary = mime.read_summary(queued)
        if summary.id != known[1]:
            for path in (path for box in self._boxes for path in box.maildirs.values()):
                if torn := files(path).get(unique):
                    os.unlink(torn)
            self._bus.publish(Torn(known[1]))
            keep_torn(queued, os.fsdecode(source))
            return
        if source:
            with suppress(FileNotFoundError):
                os.unlink(self._spool.folder + b"/" + source)
        links = [
            files(box.maildirs[origin]).get(unique) or self._link(queued, (box, origin, file))
            for box, origin, file in self._destinations(summary.head, unique)
        ]
        if _has_effects(summary.head):
            self._bus.publish(Committed(summary.id, summary.head))
        self._retire(queued, unique, summary.head, links)

    def _destinations(self, head: Head, unique: bytes) -> list[Destination]:
        """List where a message goes. The sender's copy is first, as it makes the others local."""
        own = Origin.NOTES if head.note else Origin.SENT
        wanted = [(head.sender.partition("@")[0], own, b"cur/%s:2,S" % unique)]
        if not head.is_held:
            wanted += [(name, Origin.RECEIVED, b"new/" + unique) for name in head.recipients]
        return [
            (box, origin, file) for name, origin, file in wanted if (box := self._boxes.get(name))
        ]

    def _link(self, queued: bytes, destination: Destination) -> bytes:
        box, origin, file = destination
        path = box.maildirs[origin] + b"/" + file
        try:
            self._boxes.remaking_folders(box, os.link, queued, path)
        except OSError as error:
            refusal = Refusal.of(error)
            raise Refusal(
                refusal.code, f"cannot write to the maildir of {box}: {refusal}"
            ) from None
        return path

    def _retire(self, queued: bytes, unique: bytes, head: Head, links: list[bytes]) -> None:
        """Take a message out of the queue once it is on disk.

        It moves to outgoing/ if another host must get it.
        """
        is_relayed = "@" in "".join(head.recipients) and not head.is_held
        target = self._outgoing + b"/" + unique if is_relayed else None
        folders = (link.rpartition(b"/")[0] for link in links)
        self._syncer.later(queued, self._queue, *folders, then=partial(_leave, queued, target))


def _has_effects(head: Head) -> bool:
    """Whether a message may change a task or a hold. Most do not, and pay nothing for them."""
    return bool(head.is_task or head.closes or head.hold or head.supersedes.id)


def _leave(queued: bytes, target: bytes | None) -> None:
    with suppress(FileNotFoundError):  # a retry after a failed sync
        if target:
            os.rename(queued, target)
        else:
            os.unlink(queued)


def _files_by_unique_name(path: bytes) -> dict[bytes, bytes]:
    return {maildir.unique_of(file): path + b"/" + file for file in maildir.files(path)}
