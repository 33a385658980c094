"""The index of all boxes, which only the root of the mount reaches."""

from memoryfs.catalog.all_boxes_backlog import AllBoxesBacklog, Hit
from memoryfs.catalog.finding import Finder
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.search.index import BATCH, Index, tags_of


class AllBoxesIndex:
    """Holds each message once, with the tags that it has in any box."""

    def __init__(self, index: Index, backlog: AllBoxesBacklog, find: Finder) -> None:
        self._index = index
        self._backlog = backlog
        self._find = find

    async def search(self, query: str) -> list[Hit]:
        """Index what waits, and return the messages that match a notmuch query."""
        await self._backlog.add_stale()
        return await self._backlog.hits(await self._index.with_repair(self._catch_up, query))

    async def advance(self) -> None:
        """Index one batch."""
        await self._index.with_repair(lambda: self._step(self._backlog.last_number(), None))

    async def drop(self) -> None:
        """Delete the database, since it may hold mail that is gone. It is then made again."""
        async with self._index.lock:
            had_database = self._index.exists
            await self._index.delete()
            if had_database:
                await self._backlog.add_all()
            else:
                self._backlog.forget_gone()

    async def _catch_up(self, query: str) -> list[str]:
        until = self._backlog.last_number()  # Later mail is left, so that a flood cannot hold us.
        while (ids := await self._step(until, query)) is None:
            pass
        return ids

    async def _step(self, until: int, query: str | None) -> list[str] | None:
        """Index one batch. Return the query's matches if it was the last batch, else None."""
        batch = self._backlog.batch(until, BATCH)
        is_last = len(batch) < BATCH
        items = []
        time_slice = TimeSlice()
        for _, id in batch:
            if rows := self._backlog.kinds_of_copy(id):
                items.append((id, self._find.path_of(rows[0]), tags_of(rows)))
            await time_slice.give_way()
        ids = await self._index.add_and_ask(items, query if is_last else None)
        if batch:
            self._backlog.finish(batch[-1][0])
        return ids if is_last else None
