"""Keeping the databases current: when they are searched, and when the server is idle."""

import logging
import os
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from weakref import WeakValueDictionary

import trio
import trio_parallel

from memoryfs.base.home import Home
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.all_boxes_backlog import AllBoxesBacklog
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.index_backlog import IndexBacklog
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import Selection
from memoryfs.maildirs.events import BoxRests
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.search.all_boxes import AllBoxesIndex
from memoryfs.search.index import BATCH, Index, tags_of
from memoryfs.search.index_process import Item

log = logging.getLogger(__name__)

_IDLE_SECONDS = 1
_PAUSE_AFTER_FAILURE_SECONDS = 60
_FEW_ROWS = 200  # Indexing so many takes moments, and an empty database takes 80 KB.


class Indexer:
    """Answers searches, and keeps the notmuch databases in step with the catalog.

    Each box has one, but a small box that was left behind only while it is being searched.
    """

    def __init__(
        self,
        home: Home,
        catalog: Catalog,
        boxes: Boxes,
        find: Finder,
        backlog: IndexBacklog,
        processes: trio_parallel.WorkerContext,
    ) -> None:
        self._folder = f"{home.cache}/index"
        self._catalog = catalog
        self._boxes = boxes
        self._find = find
        self._backlog = backlog
        self._shared_backlog = AllBoxesBacklog(catalog)
        self._new_index = partial(Index, processes=processes, limiter=trio.CapacityLimiter(3))
        self._in_use: WeakValueDictionary[Box, Index] = WeakValueDictionary()
        self._rested: set[int] = set()  # the boxes whose databases may be spare
        shared = self._new_index(f"{self._folder}/all", self._shared_backlog.add_all)
        self.all_boxes = AllBoxesIndex(shared, self._shared_backlog, find)

    def backlog_size(self) -> int:
        """Give how much waits for a box's database or for that of all boxes."""
        return self._backlog.size() + self._shared_backlog.size()

    async def search(self, box: Box, query: str) -> Selection:
        """Index the box's backlog, and return the messages that match a notmuch query."""
        ids = await self._index(box).with_repair(self._catch_up, box, query, None)
        return await self._backlog.hits(box, ids)

    async def update(self, box: Box, on_batch: Callable[[int], None]) -> None:
        """Index the box's backlog, telling `on_batch` how many messages are done so far."""
        if not self._needs_no_database(box):
            await self._index(box).with_repair(self._catch_up, box, None, on_batch)

    async def drop(self, *boxes: Box) -> None:
        """Delete every database that holds mail of these boxes. Each is made again when needed."""
        for index in map(self._index, boxes):
            async with index.lock:
                await index.delete()
        await self.all_boxes.drop()

    def box_rests(self, event: BoxRests) -> None:
        self._rested.add(event.box.number)

    async def run(self) -> None:
        """Index in the background, whenever no mail has arrived for a second."""
        with suppress(OSError):
            self._rested |= {int(name) for name in os.listdir(self._folder) if name.isdecimal()}
        seen = None
        while True:
            await trio.sleep(_IDLE_SECONDS)
            while seen == self._catalog.last_seq and (chore := self._next_chore()):
                try:
                    await chore()
                except sqlite3.Error:
                    raise
                except Exception as error:  # Mail flows without the index.
                    log.warning("cannot index: %s", error)
                    await trio.sleep(_PAUSE_AFTER_FAILURE_SECONDS)
                await trio.lowlevel.checkpoint()
            seen = self._catalog.last_seq

    def _next_chore(self) -> Callable[[], Awaitable[object]] | None:
        by_number = self._boxes.by_number
        if box := by_number.get(self._backlog.any_box()):
            if self._needs_no_database(box):
                return partial(self._do_without, box)
            step = partial(self._step, box, self._catalog.last_seq, None)
            return partial(self._index(box).with_repair, step)
        while self._rested:
            if (box := by_number.get(self._rested.pop())) and self._needs_no_database(box):
                return partial(self._do_without, box)
        return self.all_boxes.advance if self._shared_backlog.size() else None

    def _needs_no_database(self, box: Box) -> bool:
        return box.is_left_behind and self._catalog.size(box.number) <= _FEW_ROWS

    async def _do_without(self, box: Box) -> None:
        """Delete the box's database, and leave its backlog to that of all boxes."""
        index = self._index(box)
        async with index.lock:
            await index.delete()
            seqs = self._backlog.batch(box, self._catalog.last_seq, BATCH)
            self._shared_backlog.add(seqs)
            for seq in seqs:
                self._backlog.start(seq)
                self._backlog.finish(seq)

    async def _catch_up(
        self, box: Box, query: str | None, on_batch: Callable[[int], None] | None
    ) -> list[str]:
        until = self._catalog.last_seq  # Later mail is left, or a flood would never let us finish.
        done = 0
        while (ids := await self._step(box, until, query)) is None:
            done += BATCH
            if on_batch:
                on_batch(done)
        return ids

    async def _step(self, box: Box, until: int, query: str | None) -> list[str] | None:
        """Index one batch. Return the query's matches if it was the last batch, else None."""
        seqs = self._backlog.batch(box, until, BATCH)
        is_last = len(seqs) < BATCH
        items = []
        time_slice = TimeSlice()
        for seq in seqs:
            self._backlog.start(seq)
            row = self._find.by_seq(seq)
            if row and not row.echo and row.place != Place.HIDDEN:
                items.append(self._item(row))
            await time_slice.give_way()
        ids = await self._index(box).add_and_ask(items, query if is_last else None)
        if seqs:
            self._shared_backlog.add(seqs)
        for seq in seqs:
            self._backlog.finish(seq)
            await time_slice.give_way()
        return ids if is_last else None

    def _item(self, row: Row) -> Item:
        # To notmuch, files with one Message-ID are one message. It gets the tags of them all.
        rows = self._find.by_message_id(row.box, row.message_id) or [row]
        return row.id, self._find.path_of(row), tags_of(rows)

    def _index(self, box: Box) -> Index:
        """Give the box's index, which is the same one for as long as anyone uses it."""
        if not (index := self._in_use.get(box)):
            refill = partial(self._backlog.add_all, box)
            index = self._in_use[box] = self._new_index(f"{self._folder}/{box.number}", refill)
        return index
