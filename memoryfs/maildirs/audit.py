"""Checking that the files, the catalog and state.db agree."""

import os

from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.inventory import Inventory
from memoryfs.catalog.rows import Row
from memoryfs.formats import maildir, mime
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.freshness import Freshness
from memoryfs.maildirs.scanner import Scanner
from memoryfs.runtime import workers
from memoryfs.runtime.syncer import Syncer
from memoryfs.runtime.time_slices import TimeSlice


class Audit:
    """Reads all mail and compares it with what the server knows, for `memoryfs doctor`."""

    def __init__(
        self,
        home: Home,
        syncer: Syncer,
        database: StateDatabase,
        boxes: Boxes,
        inventory: Inventory,
        find: Finder,
        filing: Filing,
        scanner: Scanner,
        freshness: Freshness,
    ) -> None:
        self._home = home
        self._syncer = syncer
        self._database = database
        self._boxes = boxes
        self._inventory = inventory
        self._find = find
        self._filing = filing
        self._scanner = scanner
        self._freshness = freshness

    async def faults(self, progress: Progress) -> list[str]:
        """One line for each disagreement."""
        found = [f"state.db: {text}" for text in self._database.faults()]
        queued = set(os.listdir(self._home.queue))
        await self._syncer.flush()
        found += [f"queue/{name} is stuck" for name in queued & set(os.listdir(self._home.queue))]
        boxes = list(self._boxes)
        for done, box in enumerate(boxes, 1):
            await self._freshness.wait(box)
            found += [f"{box}: {fault}" for fault in await self._of_box(box)]
            progress(done, len(boxes))
        return found

    async def _of_box(self, box: Box) -> list[str]:
        found = [] if self._inventory.totals_are_right(box) else ["the catalog's counts are wrong"]
        for origin, path in box.maildirs.items():
            if origin == Origin.ATTACHED and not os.path.isdir(path):
                found.append(f"the attached maildir {os.fsdecode(path)} is gone")
            differences = await self._scanner.differences(box, origin)
            await self._freshness.wait(box)
            found += [
                f"{os.fsdecode(file)} is not the same on disk and in the catalog"
                for file in differences
                if not self._scanner.agrees(box, origin, file, _is_file(path + b"/" + file))
            ]
        time_slice = TimeSlice()
        for seq in self._inventory.seqs(box):
            if row := self._find.by_seq(seq):
                found += await self._of_row(row)
            await time_slice.give_way()
        return found

    async def _of_row(self, row: Row) -> list[str]:
        name, found = os.fsdecode(row.file), []
        if row.origin != Origin.NOTES and self._filing.rederived(row) != row:
            found.append(f"the catalog is out of date about {name}")
        try:
            id = (await workers.parse(mime.read_summary, self._find.path_of(row))).id
        except FileNotFoundError:  # It was marked, and so renamed, meanwhile.
            return found
        ours = maildir.stamp_and_id(row.uniq)
        if id != row.id or (ours and ours[1] != id):
            found.append(f"{name} has changed since it was delivered")
        return found


def _is_file(path: bytes) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)
