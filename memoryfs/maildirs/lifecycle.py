"""Making, renaming and removing boxes."""

import errno
import os

from memoryfs.base.events import EventBus
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.holds import Holds
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.inventory import Inventory
from memoryfs.formats import maildir
from memoryfs.maildirs.events import BoxRemoved, BoxRenamed
from memoryfs.maildirs.watcher import Watcher


class BoxLifecycle:
    """Keeps a box's record, folders, watches and rows in step when it comes, moves or goes."""

    def __init__(
        self,
        home: Home,
        boxes: Boxes,
        holds: Holds,
        catalog: Catalog,
        watcher: Watcher,
        bus: EventBus,
    ) -> None:
        self._home = home
        self._boxes = boxes
        self._holds = holds
        self._catalog = catalog
        self._watcher = watcher
        self._bus = bus

    def make(self, name: str, is_ours: bool = False) -> Box:
        self._watcher.drain()  # The name may be that of a maildir that was just put there.
        was_there = os.path.exists(self._home.box_paths(name)[0])
        box = self._boxes.make(name, is_ours)
        maildirs = self._watcher.watch(box)
        if was_there:
            self._watcher.start({box: maildirs})
        return box

    def holdings(self, box: Box) -> str:
        """What keeps the box from being removed; empty if nothing does."""
        self._watcher.drain()
        if box.unsettled or self._catalog.size(box.number):
            return "mail or notes"
        if box.properties.attached:
            return "an attached maildir"
        if any(any(maildir.files(path)) for path in box.maildirs.values()):
            return "mail or notes"  # It came while the box was resting.
        if os.path.exists(self._home.halt_mark(box.number)):
            return "a halt"
        if self._holds.names(box):
            return "a place for held mail that is addressed to it"
        has_files = any(files for _, _, files in os.walk(box.folders))
        return "drafts" if has_files else ""

    def without_mail(self) -> list[Box]:
        """List the boxes that have no rows, without loading the others."""
        numbers = Inventory(self._catalog).without_rows(self._boxes.names)
        return [self._boxes.by_number[number] for number in numbers]

    def remove(self, box: Box) -> None:
        if held := self.holdings(box):
            advice = f"`memoryfs purge {box.name}` destroys it with all that it holds"
            raise Refusal(errno.ENOTEMPTY, f"{box.name} holds {held}; {advice}")
        self._boxes.remove_folders(box)
        self.forget(box)

    def forget(self, box: Box) -> None:
        """Drop a box's watches, record and rows, but not its folders."""
        self._watcher.unwatch(box)
        self._boxes.forget(box)
        self._catalog.drop_box(box.number)
        self._bus.publish(BoxRemoved(box))

    def rename(self, box: Box, name: str) -> None:
        old_name = box.name
        self._boxes.rename(box, name)
        self._bus.publish(BoxRenamed(box, old_name))
