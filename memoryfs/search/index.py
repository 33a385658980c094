"""One notmuch database, as the server sees it: fed, asked and repaired through a process."""

import errno
import logging
import os
import re
import shutil
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import trio
import trio_parallel

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.catalog.rows import Place, Row
from memoryfs.search import index_process
from memoryfs.search.index_process import Item

log = logging.getLogger(__name__)

BATCH = 500
_PLACE_TAGS: dict[int, str] = {
    Place.INBOX: "inbox",
    Place.ARCHIVE: "archived",
    Place.SENT: "sent",
    Place.HELD: "held",
    Place.MEMORY: "memory",
}
# notmuch needs a capital in a custom prefix such as Topic:. Quoted phrases are left alone.
_topic_prefix = re.compile(r'("[^"]*")|(?<![^\s(])topic:')

Result = TypeVar("Result")


def tags_of(rows: list[Row]) -> list[str]:
    """Give the tags that notmuch is to have for a message with these rows."""
    tags = set()
    for row in rows:
        if row.place <= Place.MEMORY:
            tags |= {_PLACE_TAGS[row.place], *row.record["tags"]}
        if row.unread:
            tags.add("unread")
    return list(tags)


class Index:
    """The database in one folder. `refill` puts all that belongs in it back in its backlog."""

    def __init__(
        self,
        folder: str,
        refill: Callable[[], Awaitable[None]],
        processes: trio_parallel.WorkerContext,
        limiter: trio.CapacityLimiter,
    ) -> None:
        self._folder = folder
        self._refill = refill
        self._processes = processes
        self._limiter = limiter
        self.lock = trio.Lock()

    @property
    def exists(self) -> bool:
        return os.path.exists(self._folder)

    async def delete(self) -> None:
        """Delete the database, holding `lock`. It is made again when it is next needed."""
        if self.exists:
            await trio.to_thread.run_sync(shutil.rmtree, self._folder, True)

    async def with_repair(self, job: Callable[..., Awaitable[Result]], *args: object) -> Result:
        """Run a job. Repeat it if the process died, on a new database if the old is damaged."""
        async with self.lock:
            damaged = False
            for _ in range(3):
                try:
                    if damaged:
                        await self.delete()
                        await self._refill()
                        await self._in_process(index_process.create, self._folder)
                    return await job(*args)
                except (index_process.Damaged, trio_parallel.BrokenWorkerError) as error:
                    damaged = damaged or isinstance(error, index_process.Damaged)
                    cause = str(error)
            raise Refusal(errno.EIO, f"the search index failed: {cause}")

    async def add_and_ask(self, items: list[Item], query: str | None) -> list[str]:
        """Index the items, then give the ids that match the query, if there is one."""
        query = query and _topic_prefix.sub(lambda match: match[1] or "Topic:", query)
        try:
            return await self._work(items, query)
        except trio_parallel.BrokenWorkerError:
            for item in items:
                await self._add_alone(item)
            return await self._work([], query)

    async def _work(self, items: list[Item], query: str | None) -> list[str]:
        with trio.move_on_after(limits.QUERY_SECONDS + len(items) if query else float("inf")):
            try:
                return list(await self._in_process(index_process.work, self._folder, items, query))
            except index_process.Malformed:
                cause = "notmuch cannot read this query; check its brackets, quotes and dates"
                raise Refusal(errno.EINVAL, cause) from None
        raise Refusal(errno.ETIMEDOUT, f"a query may take {limits.QUERY_SECONDS} s at most")

    async def _add_alone(self, item: Item) -> None:
        """Index one message alone, so that one that crashes notmuch cannot keep the rest out."""
        for _ in range(2):
            try:
                await self._work([item], None)
                return
            except trio_parallel.BrokenWorkerError:
                continue
        log.warning("notmuch crashes on %s; search leaves it out", item[0])

    async def _in_process(self, function: Callable[..., Any], *args: object) -> Any:
        return await self._processes.run_sync(
            function, *args, kill_on_cancel=True, limiter=self._limiter
        )
