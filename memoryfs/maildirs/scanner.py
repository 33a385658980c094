"""Bringing the catalog in line with files that other programs add, rename and remove."""

import fcntl
import heapq
import logging
import os
import sqlite3
import stat
from collections.abc import Iterable
from functools import partial
from itertools import islice

from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.inventory import Inventory
from memoryfs.catalog.rows import Row
from memoryfs.formats import maildir, mime
from memoryfs.runtime import workers
from memoryfs.runtime.time_slices import TimeSlice

log = logging.getLogger(__name__)

_LATEST_STAMP = 253_402_300_799_000_000  # the end of 9999, so that names keep their width
_RUN = 1000  # how many files are sorted at a time
_FILES_PER_COMMIT = 1000
_FILES_AT_A_TIME = 256


class Scanner:
    """Compares a maildir's files with the catalog, and adds or removes rows to match."""

    def __init__(
        self, catalog: Catalog, inventory: Inventory, find: Finder, filing: Filing
    ) -> None:
        self._catalog = catalog
        self._inventory = inventory
        self._find = find
        self._filing = filing
        self.unfinished: set[tuple[Box, int, bytes]] = set()  # files that are still being written
        self.last_stamp = 0
        self._files_done = 0  # in all maildirs, or many small ones would make one huge commit

    def agrees(self, box: Box, origin: int, file: bytes, exists: bool) -> bool:
        """Whether the catalog has a row for the file exactly if it `exists`."""
        return self._inventory.has_file(box, origin, file) == exists

    async def differences(self, box: Box, origin: int) -> set[bytes]:
        """The files that are only on disk or only in the catalog."""
        files: set[bytes] = set()
        gone = set()
        listing, time_slice = maildir.files(box.maildirs[origin]), TimeSlice()
        while some := list(islice(listing, _FILES_AT_A_TIME)):
            files.update(some)
            await time_slice.give_way()
        for known in self._inventory.files(box, origin):
            gone |= known - files
            files -= known
            await time_slice.give_way()
        files |= gone
        return files

    async def reconcile(
        self, box: Box, origin: int, files: Iterable[bytes], quietly: bool, progress: Progress
    ) -> list[bytes]:
        """File those of the files that exist, oldest first, and give the missing ones."""
        present = []
        missing = []
        time_slice = TimeSlice()
        for file in files:
            if (stamp := self._stamp(box, origin, file)) is None:
                missing.append(file)
            else:
                present.append((stamp, file))
            await time_slice.give_way()
        runs = []  # One long sort would stall the loop.
        for start in range(0, len(present), _RUN):
            runs.append(sorted(present[start : start + _RUN]))
            await time_slice.give_way()
        for done, (stamp, file) in enumerate(heapq.merge(*runs), 1):
            try:
                await self._take_in(box, origin, file, stamp, quietly)
            except FileNotFoundError:
                missing.append(file)
            except (OSError, Refusal) as error:
                log.warning("cannot read %r in the box %s: %s", file, box.name, error)
            except sqlite3.Error:
                raise
            except Exception:  # No file may keep the server from starting.
                log.exception("cannot take in %r in the box %s", file, box.name)
            self._files_done += 1
            if self._files_done % _FILES_PER_COMMIT == 0:
                self._catalog.commit()
                progress(done, len(present))
            await time_slice.give_way()
        return missing

    async def forget(self, box: Box, origin: int, files: Iterable[bytes]) -> None:
        """Remove the rows of those of the files that are still missing."""
        time_slice = TimeSlice()
        for file in files:
            if (row := self._row_at(box, origin, file)) and self._stamp(box, origin, file) is None:
                self._filing.remove(row)
            await time_slice.give_way()

    async def _take_in(self, box: Box, origin: int, file: bytes, stamp: int, quietly: bool) -> None:
        known = partial(self._recognise, box, origin, file, stamp)
        if not box.exists or known():
            return
        path = box.maildirs[origin] + b"/" + file
        if _is_being_written(path):
            self.unfinished.add((box, origin, file))
            return
        summary = await workers.parse(mime.read_summary, path)
        if box.exists and not known():
            self._filing.add(box, origin, file, stamp, summary, quietly=quietly)

    def _recognise(self, box: Box, origin: int, file: bytes, stamp: int) -> bool:
        """Whether the catalog has this file, after following a rename or dropping a rewrite."""
        for row in self._find.by_unique_name(box, origin, file):
            if row.file == file and row.stamp != stamp:
                self._filing.remove(row)
            elif row.file == file:
                return True
            elif row.stamp == stamp and self._stamp(box, origin, row.file) is None:
                self._filing.renamed(row, file)
                return True
        return False

    def _row_at(self, box: Box, origin: int, file: bytes) -> Row | None:
        rows = self._find.by_unique_name(box, origin, file)
        return next((row for row in rows if row.file == file), None)

    def _stamp(self, box: Box, origin: int, file: bytes) -> int | None:
        """The delivery time, or None where there is no regular file."""
        try:
            status = os.lstat(box.maildirs[origin] + b"/" + file)
        except (OSError, KeyError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        if ours := maildir.stamp_and_id(maildir.unique_of(file)):
            if origin >= maildir.Origin.SENT:
                self.last_stamp = max(self.last_stamp, ours[0])
            return ours[0]
        return min(max(status.st_mtime_ns // 1000, 0), _LATEST_STAMP)


def _is_being_written(path: bytes) -> bool:
    """Whether a program has the file open for writing, in which case a read lease fails.

    `cp` into new/ breaks the maildir rules, but people do it.
    """
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK | os.O_NOFOLLOW)
    try:
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
