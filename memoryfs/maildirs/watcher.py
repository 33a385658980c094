"""Noticing changes to the maildirs: by inotify while running, and by change times at start."""

import errno
import logging
import os
import signal
import time
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakKeyDictionary

import trio
from inotify_simple import INotify, flags

from memoryfs.base.events import EventBus
from memoryfs.base.home import HALT_PREFIX, Home
from memoryfs.base.progress import Progress, unwatched
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.inventory import Inventory
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.events import BoxTouched, ConfigFileChanged, HaltMarksChanged, MaildirFailed
from memoryfs.maildirs.scanner import Scanner
from memoryfs.maildirs.signatures import PARTS, signature_of

log = logging.getLogger(__name__)

Changes = dict[int, set[bytes] | None]  # by origin: the files to look at, or None for all

_APPEARED = int(flags.CREATE | flags.MOVED_TO)
_WRITTEN = int(flags.CLOSE_WRITE)
_SELF = int(flags.MOVE_SELF | flags.DELETE_SELF | flags.IGNORED)
_MASK = _APPEARED | _WRITTEN | flags.DELETE | flags.MOVED_FROM | _SELF & ~flags.IGNORED
_LIMITS = {errno.EMFILE: "instances", errno.ENOSPC: "watches"}
_BATCH_SECONDS = 0.02  # Most events are echoes of our own links; no need to wake for each.
_SETTLED_NS = 20_000_000  # A folder's time is coarse: it may not show a change this recent.


class Watcher:
    """Hands changes in the maildirs to the Scanner. It polls folders that inotify cannot watch."""

    def __init__(
        self,
        home: Home,
        boxes: Boxes,
        inventory: Inventory,
        scanner: Scanner,
        bus: EventBus,
        nursery: trio.Nursery,
    ) -> None:
        self._home = home
        self._boxes = boxes
        self._inventory = inventory
        self._scanner = scanner
        self._bus = bus
        self._nursery = nursery
        signal.signal(signal.SIGIO, signal.SIG_IGN)  # sent if someone breaks the Scanner's lease
        try:
            self._inotify = INotify(nonblocking=True)
            self._home_watch = self._inotify.add_watch(home.path, _MASK)
            self._boxes_watch = self._inotify.add_watch(home.boxes, _MASK | flags.ATTRIB)
        except OSError as error:
            if error.errno not in _LIMITS:
                raise
            raise Refusal(error.errno, _out_of(_LIMITS[error.errno])) from None
        self._places: dict[int, tuple[Box, int, bytes]] = {}
        self._watches: dict[tuple[Box, int, bytes], int] = {}
        self._watched: set[Box] = set()
        self._doubtful: set[Box] = set()  # boxes whose folders may be replaced without an event
        self._rebuilding: set[Box] = set()
        self._changed: set[tuple[Box, int]] = set()
        self._locks: WeakKeyDictionary[Box, trio.Lock] = WeakKeyDictionary()
        self._polled: dict[tuple[Box, int], str] = {}  # maildirs with no watch, as last seen

    async def catch_up_at_start(self, doubtful: list[Box]) -> None:
        """Watch the boxes in use, and scan those of their maildirs that have changed.

        Of the boxes that were left behind, only the `doubtful` are looked at.
        """
        self._adopt_strangers()
        in_use = [b for b in self._boxes.in_memory if b.properties.attached or not b.is_left_behind]
        for box in in_use:
            self.watch(box)
        boxes = sorted({*in_use, *doubtful}, key=str)
        # Mail is local if its sender's sent/ holds it, so every sent/ comes first.
        for origin in sorted(Origin, key=lambda each: each != Origin.SENT):
            for box in boxes:
                known = self._inventory.signature(box, origin)
                if origin in box.maildirs and known != signature_of(box, origin)[0]:
                    await self.look(box, {int(origin): None}, quietly=True)

    async def run(self) -> None:
        while True:
            await trio.lowlevel.wait_readable(self._inotify)
            # The page for a send goes out before its echo is read.
            await trio.lowlevel.checkpoint()
            self.drain()
            await trio.sleep(_BATCH_SECONDS)

    def watch(self, box: Box) -> Changes:
        """Watch the box's folders as they are now. Gives the maildirs that were replaced."""
        replaced: Changes = {}
        self._watched.add(box)
        self._doubtful.discard(box)
        for origin, path in box.maildirs.items():
            watches = [self._add_watch(path + b"/" + part) for part in PARTS]
            if None in watches:
                self._start_polling(box, int(origin))
            elif self._polled.pop((box, origin), None) is not None:
                replaced[int(origin)] = None
            for part, added in zip(PARTS, watches, strict=True):
                place, watch = (box, int(origin), part), added or 0
                if (old := self._watches.get(place)) != watch:
                    self._remove_watch(old)
                    self._watches[place] = watch
                    replaced[int(origin)] = None
                if watch:
                    self._places[watch] = place
                if not watch or origin == Origin.ATTACHED:
                    self._doubtful.add(box)
        return replaced

    def unwatch(self, box: Box) -> None:
        for origin in Origin:
            self._polled.pop((box, origin), None)
            for part in PARTS:
                self._remove_watch(self._watches.pop((box, origin, part), None))
        self._doubtful.discard(box)
        self._watched.discard(box)

    def is_watching(self, box: Box) -> bool:
        return box in self._watched

    def resume(self, box: Box) -> None:
        """Watch the box, unless it is watched, and start scanning what has changed meanwhile."""
        if box not in self._watched:
            self.watch(box)
            self.start({box: self.outdated(box)})

    def suspend(self, box: Box) -> bool:
        """Stop watching the box, unless the catalog is not yet abreast of it. True if stopped."""
        self.drain()
        maildirs = {(box, origin) for origin in box.maildirs}
        if box.unsettled or any(m in self._changed and m not in self._polled for m in maildirs):
            return False
        self._changed -= maildirs
        self.unwatch(box)
        return True

    def outdated(self, box: Box) -> Changes:
        """Give the box's maildirs that may have changed since all their files had rows."""
        return {
            int(origin): None
            for origin in box.maildirs
            if self._inventory.signature(box, origin) != signature_of(box, origin)[0]
        }

    def shortages(self) -> list[str]:
        """Each limit of the system that the watcher has met, with its fix."""
        slower = "mail from other programs is found by polling, which is slow"
        return [f"{slower}, because {_out_of('watches')}"] if self._polled else []

    def drain(self) -> None:
        """Start scanning all changes reported so far. Their boxes are unsettled until that ends."""
        events = self._inotify.read(timeout=0)
        if not events:
            return
        work: dict[Box, Changes] = defaultdict(dict)
        for watch, mask, _, name in events:
            if place := self._places.get(watch):
                self._sort_event(work, *place, mask, name)
            elif watch == self._home_watch and name == "config.toml":
                self._bus.publish(ConfigFileChanged())
            elif watch == self._home_watch and name.startswith(HALT_PREFIX):
                self._bus.publish(HaltMarksChanged())
            elif watch == self._boxes_watch:
                self._sort_box_event(work, name)
            elif mask & flags.Q_OVERFLOW:
                self._after_overflow(work)
        self.start(work)

    def patrol(self) -> None:
        """Check what gives no event, and record the signatures of fully scanned maildirs."""
        work: dict[Box, Changes] = defaultdict(dict)
        for box in list(self._doubtful):
            work[box] = self._rewatch(box)
        self._poll(work)
        while self._scanner.unfinished:
            box, origin, file = self._scanner.unfinished.pop()
            _add_change(work[box], origin, file)
        self.start(work)
        self._changed = {(b, o) for b, o in self._changed if b.exists and o in b.maildirs}
        signatures = {each: signature_of(*each) for each in self._changed - self._polled.keys()}
        self.drain()
        for (box, origin), (signature, changed_at) in signatures.items():
            if not box.unsettled and _is_settled(changed_at):
                self._inventory.set_signature(box, origin, signature)
                self._changed.discard((box, origin))

    def start(self, work: dict[Box, Changes]) -> None:
        """Scan each box's changes in the background. The box is unsettled until that ends."""
        for box, changes in work.items():
            if changes:
                self._nursery.start_soon(self._look_and_settle, box, changes, box.unsettle())

    async def look(
        self, box: Box, changes: Changes, quietly: bool = False, progress: Progress = unwatched
    ) -> None:
        """Scan these changes to a box's maildirs, after any scan of it that is under way."""
        async with self._locks.setdefault(box, trio.Lock()):
            for origin in sorted(changes, key=lambda each: each != Origin.SENT):
                if origin in box.maildirs:
                    await self._look_at(box, origin, changes[origin], quietly, progress)

    async def rebuild(
        self, box: Box, meanwhile: Callable[[], None] = lambda: None, progress: Progress = unwatched
    ) -> None:
        """Derive the box's rows again. `meanwhile` is called when it has none."""
        settle = box.unsettle()
        self._rebuilding.add(box)
        try:
            async with self._locks.setdefault(box, trio.Lock()):
                await self._inventory.clear(box)
                meanwhile()
            if box.exists and (box in self._watched or box.properties.attached):
                self.unwatch(box)
                self.watch(box)
            await self.look(box, dict.fromkeys(box.maildirs), quietly=True, progress=progress)
        finally:
            self._rebuilding.discard(box)
            settle()

    async def rebuilt(self) -> None:
        """Wait until no box is being rebuilt."""
        while self._rebuilding:
            await next(iter(self._rebuilding)).settled()

    async def _look_at(
        self, box: Box, origin: int, files: set[bytes] | None, quietly: bool, progress: Progress
    ) -> None:
        before = None  # With no watch, only a signature from before a whole scan is safe to keep.
        if box in self._watched:
            self._changed.add((box, origin))
        elif files is None:
            before = signature_of(box, origin)
        if files is None:
            files = await self._scanner.differences(box, origin)
        missing = await self._scanner.reconcile(box, origin, files, quietly, progress)
        await self._scanner.forget(box, origin, missing)
        if before and _is_settled(before[1]) and not self._scanner.unfinished:
            self._inventory.set_signature(box, origin, before[0])

    def _sort_event(
        self, work: dict[Box, Changes], box: Box, origin: int, part: bytes, mask: int, name: str
    ) -> None:
        self._changed.add((box, origin))
        file = part + os.fsencode(name)
        if mask & _SELF:
            work[box] |= self._rewatch(box)
        elif name.startswith("."):
            return
        elif mask & _WRITTEN or not self._scanner.agrees(box, origin, file, bool(mask & _APPEARED)):
            _add_change(work[box], origin, file)

    def _sort_box_event(self, work: dict[Box, Changes], name: str) -> None:
        if not (box := self._boxes.by_name.get(name)):
            self._adopt(name, work)
        elif box in self._watched:
            work[box] |= self._rewatch(box)
        else:
            self._bus.publish(BoxTouched(box))

    def _after_overflow(self, work: dict[Box, Changes]) -> None:
        self._bus.publish(ConfigFileChanged())
        self._bus.publish(HaltMarksChanged())
        self._adopt_strangers(work)
        for box in list(self._watched):
            self.watch(box)
            work[box] |= self.outdated(box)

    def _start_polling(self, box: Box, origin: int) -> None:
        is_first = not self._polled
        self._polled.setdefault((box, origin), "")
        if is_first:
            log.warning("%s", *self.shortages())

    def _poll(self, work: dict[Box, Changes]) -> None:
        for (box, origin), seen in self._polled.items():
            if origin not in box.maildirs or box.unsettled:
                continue
            signature, changed_at = signature_of(box, origin)
            if signature != seen:
                work[box][origin] = None
                if _is_settled(changed_at):
                    self._polled[box, origin] = signature

    def _rewatch(self, box: Box) -> Changes:
        replaced = self.watch(box) if box.exists else {}
        for origin in replaced.keys() & {Origin.RECEIVED, Origin.ATTACHED}:
            if not os.path.isdir(box.maildirs[origin]):
                path = os.fsdecode(box.maildirs[origin])
                self._bus.publish(
                    MaildirFailed(
                        box, f"the maildir {path} is gone; its mail shows when it is back"
                    )
                )
        return replaced

    def _adopt_strangers(self, work: dict[Box, Changes] | None = None) -> None:
        for name in os.listdir(self._home.boxes):
            if name not in self._boxes.by_name:
                self._adopt(name, work)

    def _adopt(self, name: str, work: dict[Box, Changes] | None) -> None:
        """A maildir that someone put into boxes/ becomes a box."""
        if self._boxes.is_free(name) and os.path.isdir(f"{self._home.boxes}/{name}"):
            with surviving(f"boxes/{name}"):
                box = self._boxes.make(name)
                if work is not None:
                    work[box] = self.watch(box)

    async def _look_and_settle(self, box: Box, changes: Changes, done: Callable[[], None]) -> None:
        try:
            await self.look(box, changes)
        except OSError as error:
            self._bus.publish(MaildirFailed(box, f"cannot read the maildir: {error.strerror}"))
        finally:
            done()

    def _add_watch(self, path: bytes) -> int | None:
        """Gives 0 if the folder is missing, and None if no watches are left."""
        try:
            return int(self._inotify.add_watch(path, _MASK | flags.ONLYDIR))
        except OSError as error:
            return None if error.errno == errno.ENOSPC else 0

    def _remove_watch(self, watch: int | None) -> None:
        if watch and self._places.pop(watch, None):
            with suppress(OSError):  # It ended with its folder.
                self._inotify.rm_watch(watch)


def _out_of(what: str) -> str:
    sysctl = f"fs.inotify.max_user_{what}"
    return (
        f"this user has no inotify {what} left; as root, raise the limit with `sysctl {sysctl}=N`"
        f" (in a user namespace, user.max_inotify_{what})"
    )


def _is_settled(changed_at: int) -> bool:
    return abs(time.time_ns() - changed_at) > _SETTLED_NS


def _add_change(changes: Changes, origin: int, file: bytes) -> None:
    if (files := changes.setdefault(origin, set())) is not None:
        files.add(file)
