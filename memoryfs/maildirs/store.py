"""The parts of the mail layer, put together over one home."""

import errno
import logging
import os
from collections.abc import Callable
from time import perf_counter

import trio

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.base.settings import Settings
from memoryfs.boxes.boxes import Box, Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.rows import Row
from memoryfs.catalog.tags import Tags
from memoryfs.catalog.views import Views
from memoryfs.formats import compose
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.marks import Marks, path_of
from memoryfs.maildirs.scanner import Scanner
from memoryfs.maildirs.shredder import Shredder
from memoryfs.maildirs.spool import Spool
from memoryfs.maildirs.watcher import Watcher
from memoryfs.runtime.syncer import Syncer

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 0.25
_COMMIT_SECONDS = 0.0015


class Store:
    def __init__(self, home: Home, nursery: trio.Nursery) -> None:
        self.home, self.nursery = home, nursery
        self.settings = Settings.load(home.config)
        self.domain = self.settings.domain  # Rows depend on it, so a change needs a remount.
        self.syncer = Syncer(home.path)
        self.state = StateDatabase(home, self.syncer)
        self.shredder = Shredder(home, self.state)
        self.shredder.finish_interrupted()
        self.catalog = Catalog(home.cache, f"{self.state.identity} {self.domain}")
        self.boxes = Boxes(home, self.state, self.syncer)
        self.find = Finder(self.catalog)
        self.views = Views(self.catalog, self.boxes)
        self.history = History(self.catalog)
        self.tags = Tags(self.state, self.catalog)
        self.exemptions = Exemptions(self.state)
        self.filing = Filing(self.catalog, self.boxes, self.tags, self.exemptions, self.domain)
        self.marks = Marks(self.boxes, self.filing, self.find, self.tags, self.state, self.syncer)
        self.spool = Spool(home, self.boxes)
        self.delivery = Delivery(home, self.boxes, self.syncer, self.filing, self.spool)
        self.scanner = Scanner(self.catalog, self.filing)
        self.watcher = Watcher(home, self.boxes, self.catalog, self.scanner)
        self.watcher.nursery, self.watcher.on_config = nursery, self._reload_settings
        self.on_settings: list[Callable[[], None]] = []
        self.on_upkeep: list[Callable[[], None]] = []
        self.recovered: list[tuple[Box, str]] = []  # drafts that start-up made

    async def start(self) -> None:
        """Finish what the last server left, and catch up with the maildirs."""
        self.nursery.start_soon(self.syncer.run)
        for number in self.catalog.totals.keys() - self.boxes.by_number.keys():
            self.catalog.drop_box(number)
        self.delivery.finish_queue(self._keep_torn)
        for box, path, label in self.spool.leftovers():
            with surviving(os.fsdecode(path)):
                self._recover(box, path, label)
        await self.watcher.catch_up_at_start()
        for number, id in self.tags.not_in_catalog():
            self.marks.refresh(self.boxes.by_number[number], id)
        self.delivery.last_stamp = max(self.catalog.fact("stamp") or 0, self.scanner.last_stamp)
        self.nursery.start_soon(self.watcher.run)
        self.nursery.start_soon(self._keep_up)
        self.nursery.start_soon(self._keep_committing)

    async def stop(self) -> None:
        for box in list(self.boxes):
            await box.settled()
        await self.syncer.flush()
        await trio.sleep(0.03)  # so that the folders' times can be trusted at the next start
        self._upkeep()

    def close(self) -> None:
        self.spool.close()
        self.catalog.close()
        self.state.close()

    async def current(self, box: Box, sends_too: bool = True) -> None:
        """Return once the catalog shows all that has reached the box; at once, as a rule."""
        self.watcher.drain()
        if box.unsettled:
            await box.settled(sends_too)

    def path_of(self, row: Row) -> bytes:
        return path_of(self.boxes.by_number[row.box], row)

    def deliver(self, raw: bytes) -> None:
        """Deliver a message that the server itself wrote."""
        staged = self.spool.staging_path()
        self.delivery.commit(staged, compose.write_message(staged, raw), self.delivery.stamp())

    def make_box(self, name: str) -> Box:
        self.watcher.drain()  # The name may be that of a maildir that was just put there.
        was_there = os.path.exists(self.home.box_paths(name)[0])
        box = self.boxes.make(name)
        maildirs = self.watcher.watch(box)
        if was_there:
            self.watcher.start({box: maildirs})
        return box

    def holdings(self, box: Box) -> str:
        """What keeps the box from being removed; empty if nothing does."""
        self.watcher.drain()
        if box.unsettled or self.catalog.size(box.number):
            return "mail or notes"
        if "attached" in box.properties:
            return "an attached maildir"
        has_files = any(files for _, _, files in os.walk(box.folders))
        return "drafts" if has_files else ""

    def remove_box(self, box: Box) -> None:
        if held := self.holdings(box):
            advice = f"`memoryfs purge {box.name}` destroys it with all that it holds"
            raise Refusal(errno.ENOTEMPTY, f"{box.name} holds {held}; {advice}")
        self.boxes.remove_folders(box)
        self.drop_box(box)

    def drop_box(self, box: Box) -> None:
        self.watcher.unwatch(box)
        self.boxes.forget(box)
        self.catalog.drop_box(box.number)

    async def _keep_up(self) -> None:
        while True:
            await trio.sleep(_UPKEEP_SECONDS)
            _attempt(self._upkeep)

    async def _keep_committing(self) -> None:
        """A commit stalls the loop for as long as its changes take, so commit sooner when busy."""
        pause = _UPKEEP_SECONDS
        while True:
            await trio.sleep(pause)
            began = perf_counter()
            _attempt(self.catalog.commit)
            pause *= _COMMIT_SECONDS / (perf_counter() - began)
            pause = min(max(pause, 5 * _COMMIT_SECONDS), _UPKEEP_SECONDS)

    def _upkeep(self) -> None:
        self.watcher.patrol()
        if self.catalog.fact("stamp") != self.delivery.last_stamp:
            self.catalog.set_fact("stamp", self.delivery.last_stamp)
        for chore in self.on_upkeep:
            chore()

    def _reload_settings(self) -> None:
        try:
            self.settings = Settings.load(self.home.config)
        except Refusal as refusal:
            log.warning("keeping the earlier settings: %s", refusal)
        for listener in self.on_settings:
            listener()

    def _keep_torn(self, path: bytes, source: str) -> None:
        if box := self.spool.owner(source):
            self._recover(box, path, "torn.eml")
        else:  # a note's version, which is stored again from the note
            os.unlink(path)

    def _recover(self, box: Box, path: bytes, label: str) -> None:
        if name := self.spool.keep(box, path, label):
            self.recovered.append((box, name))


def _attempt(chore: Callable[[], None]) -> None:
    try:
        chore()
    except (OSError, Refusal) as error:
        log.warning("upkeep failed: %s", error)
