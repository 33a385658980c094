"""Keeping the databases current: when a box is searched, and when the server is idle."""

import errno
import logging
import re
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import trio
import trio_parallel

from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.index_backlog import IndexBacklog
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import Selection
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.search import index_process

log = logging.getLogger(__name__)

_BATCH = 500
_IDLE_SECONDS = 1
_PAUSE_AFTER_FAILURE_SECONDS = 60
_PLACE_TAGS: dict[int, str] = {
    Place.INBOX: "inbox",
    Place.ARCHIVE: "archived",
    Place.SENT: "sent",
    Place.HELD: "held",
    Place.MEMORY: "memory",
}
# notmuch needs a capital in a custom prefix such as Topic:. Quoted phrases are left alone.
_topic_prefix = re.compile(r'("[^"]*")|(?<![^\s(])topic:')


class Indexer:
    """Answers searches, and keeps each box's notmuch database in step with the catalog."""

    def __init__(
        self,
        home: Home,
        catalog: Catalog,
        boxes: Boxes,
        find: Finder,
        backlog: IndexBacklog,
        processes: trio_parallel.WorkerContext,
    ) -> None:
        self._home = home
        self._catalog = catalog
        self._boxes = boxes
        self._find = find
        self._backlog = backlog
        self._processes = processes
        self._locks: dict[int, trio.Lock] = defaultdict(trio.Lock)
        self._limiter = trio.CapacityLimiter(3)

    async def search(self, box: Box, query: str) -> Selection:
        """Index the box's backlog, and return the messages that match a notmuch query."""
        query = _topic_prefix.sub(lambda match: match[1] or "Topic:", query)
        ids = await self._with_repair(box, self._catch_up, query, None)
        return await self._backlog.hits(box, ids)

    async def update(self, box: Box, on_batch: Callable[[int], None]) -> None:
        """Index the box's backlog, telling `on_batch` how many messages are done so far."""
        await self._with_repair(box, self._catch_up, None, on_batch)

    async def drop(self, box: Box) -> None:
        """Delete the box's database. It is made again when it is next needed."""
        async with self._locks[box.number]:
            await trio.to_thread.run_sync(shutil.rmtree, self._folder(box), True)

    async def run(self) -> None:
        """Index in the background, whenever no mail has arrived for a second."""
        seen = None
        while True:
            await trio.sleep(_IDLE_SECONDS)
            while seen == self._catalog.last_seq and (
                box := self._boxes.by_number.get(self._backlog.any_box())
            ):
                try:
                    await self._with_repair(box, self._step, self._catalog.last_seq, None)
                except sqlite3.Error:
                    raise
                except Exception as error:  # Mail flows without the index.
                    log.warning("cannot index %s: %s", box.name, error)
                    await trio.sleep(_PAUSE_AFTER_FAILURE_SECONDS)
            seen = self._catalog.last_seq

    async def _with_repair(self, box: Box, job: Callable[..., Any], *args: object) -> list[str]:
        """Run a job. Repeat it if the process died, on a new database if the old is damaged."""
        async with self._locks[box.number]:
            damaged = False
            for _ in range(3):
                try:
                    if damaged:
                        await self._start_anew(box)
                    return list(await job(box, *args) or ())
                except (index_process.Damaged, trio_parallel.BrokenWorkerError) as error:
                    damaged = damaged or isinstance(error, index_process.Damaged)
                    cause = str(error)
            raise Refusal(errno.EIO, f"the search index failed: {cause}")

    async def _catch_up(
        self, box: Box, query: str | None, on_batch: Callable[[int], None] | None
    ) -> list[str]:
        until = self._catalog.last_seq  # Later mail is left, or a flood would never let us finish.
        done = 0
        while (ids := await self._step(box, until, query)) is None:
            done += _BATCH
            if on_batch:
                on_batch(done)
        return ids

    async def _step(self, box: Box, until: int, query: str | None) -> list[str] | None:
        """Index one batch. Return the query's matches if it was the last batch, else None."""
        seqs = self._backlog.batch(box, until, _BATCH)
        is_last = len(seqs) < _BATCH
        items = []
        time_slice = TimeSlice()
        for seq in seqs:
            self._backlog.start(seq)
            row = self._find.by_seq(seq)
            if row and not row.echo and row.place != Place.HIDDEN:
                items.append(self._item(row))
            await time_slice.give_way()
        try:
            ids = await self._work(box, items, query if is_last else None)
        except trio_parallel.BrokenWorkerError:
            for item in items:
                await self._work_alone(box, item)
            ids = await self._work(box, [], query if is_last else None)
        for seq in seqs:
            self._backlog.finish(seq)
            await time_slice.give_way()
        return ids if is_last else None

    async def _work(
        self, box: Box, items: list[index_process.Item], query: str | None
    ) -> list[str]:
        with trio.move_on_after(limits.QUERY_SECONDS + len(items) if query else float("inf")):
            try:
                return await self._in_process(index_process.work, self._folder(box), items, query)  # type: ignore[no-any-return]
            except index_process.Malformed:
                cause = "notmuch cannot read this query; check its brackets, quotes and dates"
                raise Refusal(errno.EINVAL, cause) from None
        raise Refusal(errno.ETIMEDOUT, f"a query may take {limits.QUERY_SECONDS} s at most")

    async def _work_alone(self, box: Box, item: index_process.Item) -> None:
        """Index one message alone, so that one that crashes notmuch cannot keep the rest out."""
        for _ in range(2):
            try:
                await self._work(box, [item], None)
                return
            except trio_parallel.BrokenWorkerError:
                continue
        log.warning("notmuch crashes on %s in %s; search leaves it out", item[0], box.name)

    async def _in_process(self, function: Callable[..., Any], *args: object) -> Any:
        return await self._processes.run_sync(
            function, *args, kill_on_cancel=True, limiter=self._limiter
        )

    async def _start_anew(self, box: Box) -> None:
        await trio.to_thread.run_sync(shutil.rmtree, self._folder(box), True)
        await self._backlog.add_all(box)
        await self._in_process(index_process.create, self._folder(box))

    def _item(self, row: Row) -> index_process.Item:
        # To notmuch, files with one Message-ID are one message. It gets the tags of them all.
        rows = self._find.by_message_id(row.box, row.message_id) or [row]
        tags = {tag for each in rows if each.place <= Place.MEMORY for tag in _tags_of(each)}
        return row.id, self._find.path_of(row), list(tags)

    def _folder(self, box: Box) -> str:
        return f"{self._home.cache}/index/{box.number}"


def _tags_of(row: Row) -> list[str]:
    unread = ["unread"] if row.unread else []
    return [_PLACE_TAGS[row.place], *unread, *row.record["tags"]]
