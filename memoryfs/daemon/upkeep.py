"""The chores that the server does on a timer, so that no request pays for them."""

import logging
from collections.abc import Callable
from contextlib import suppress
from time import thread_time

import trio

from memoryfs.base.refusal import Refusal
from memoryfs.catalog.catalog import Catalog
from memoryfs.runtime.syncer import Syncer

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 0.25
_COMMIT_SECONDS = 0.002  # how long a commit of the catalog should stall the loop at most
_LEAST_COMMIT_PAUSE = 0.025  # Even the smallest commit writes a page of every index.
_SIGNING_SECONDS = 1

Chore = Callable[[], None]


async def repeat(chores: list[Chore]) -> None:
    """Do the chores four times a second."""
    while True:
        await trio.sleep(_UPKEEP_SECONDS)
        for chore in chores:
            attempt(chore)


async def keep_saving(catalog: Catalog, syncer: Syncer) -> None:
    """Bring the catalog's changes to the disk, with no wait for it on the loop."""
    ask, asked = trio.open_memory_channel[None](0)
    async with trio.open_nursery() as nursery:
        nursery.start_soon(_keep_committing, catalog, ask)
        nursery.start_soon(_keep_signing, catalog, syncer)
        async for _ in asked:
            with suppress(Refusal):  # The catalog should not get ahead of what it is made from.
                await syncer.flush()
            await trio.to_thread.run_sync(catalog.checkpoint)


async def _keep_committing(catalog: Catalog, checkpoints: trio.MemorySendChannel[None]) -> None:
    """Commit the catalog: more often when it changes fast, so that each commit stays short."""

    def commit() -> None:
        if catalog.commit() and catalog.needs_checkpoint():
            with suppress(trio.WouldBlock):  # One is under way.
                checkpoints.send_nowait(None)

    pause = _UPKEEP_SECONDS
    while True:
        await trio.sleep(pause)
        began = thread_time()  # A busy machine is no reason to commit more often.
        attempt(commit)
        pause *= _COMMIT_SECONDS / max(thread_time() - began, _COMMIT_SECONDS / 2)
        pause = min(max(pause, _LEAST_COMMIT_PAUSE), _UPKEEP_SECONDS)


async def _keep_signing(catalog: Catalog, syncer: Syncer) -> None:
    """Store the maildirs' new signatures, once the changes that led to them are on disk."""
    while True:
        await trio.sleep(_SIGNING_SECONDS)
        if waiting := dict(catalog.signatures.waiting):
            with suppress(Refusal):  # The syncer logs it, and tries again.
                await syncer.flush()
                catalog.signatures.store(waiting)


def attempt(chore: Chore) -> None:
    """Do a chore, and only log a failure such as a full disk."""
    try:
        chore()
    except (OSError, Refusal) as error:
        log.warning("upkeep failed: %s", error)
