"""Opening a home: recovering it, keeping it up to date while it is in use, and closing it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import trio
import trio_parallel

from memoryfs.base.home import Home
from memoryfs.base.refusal import surviving
from memoryfs.daemon import upkeep
from memoryfs.daemon.parts import Parts
from memoryfs.daemon.subscriptions import subscribe_for_home, subscribe_for_recovery

_CLOCK_TICK_SECONDS = 0.03  # A folder's change time is no finer than this.


@asynccontextmanager
async def opened(home: Home, mount: str) -> AsyncIterator[Parts]:
    """Give the server's parts, recovered and up to date. The caller holds the home's lock."""
    async with trio_parallel.open_worker_context() as processes:
        async with trio.open_nursery() as nursery:
            home.mark_upgraded()
            parts = Parts(home, mount, nursery, processes)
            nursery.start_soon(parts.syncer.run)
            subscribe_for_recovery(parts)
            await _recover(parts)
            chores = subscribe_for_home(parts)
            parts.tasks.recover()
            parts.held.recover()
            nursery.start_soon(parts.watcher.run)
            nursery.start_soon(upkeep.repeat, chores)
            nursery.start_soon(upkeep.keep_saving, parts.catalog, parts.syncer)
            yield parts
            await parts.freshness.wait(*parts.boxes.in_memory)
            await parts.syncer.flush()
            await trio.sleep(_CLOCK_TICK_SECONDS)  # so that the next start can trust those times
            for chore in chores:
                upkeep.attempt(chore)
            nursery.cancel_scope.cancel()
        parts.close()


async def _recover(parts: Parts) -> None:
    for box, draft in await parts.recovery.run():
        cause = "the server stopped before this text was sent or saved"
        parts.pagers.of(box).notify(f"{cause}; it is in drafts/{draft}")
    if parts.catalog.needs_recovery:
        for box in parts.boxes.in_memory:
            with surviving(f"the notes of {box}"):
                parts.notes.recover(box)
