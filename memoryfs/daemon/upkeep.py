"""The chores that the server does on a timer, so that no request pays for them."""

import logging
from collections.abc import Callable
from time import perf_counter

import trio

from memoryfs.base.refusal import Refusal
from memoryfs.catalog.catalog import Catalog

log = logging.getLogger(__name__)

_UPKEEP_SECONDS = 0.25
_COMMIT_SECONDS = 0.0015  # how long a commit of the catalog should stall the loop at most
_LEAST_COMMIT_PAUSE = 5 * _COMMIT_SECONDS

Chore = Callable[[], None]


async def repeat(chores: list[Chore]) -> None:
    """Do the chores four times a second."""
    while True:
        await trio.sleep(_UPKEEP_SECONDS)
        for chore in chores:
            attempt(chore)


async def keep_committing(catalog: Catalog) -> None:
    """Commit the catalog: more often when it changes fast, so that each commit stays short."""
    pause = _UPKEEP_SECONDS
    while True:
        await trio.sleep(pause)
        began = perf_counter()
        attempt(catalog.commit)
        pause *= _COMMIT_SECONDS / (perf_counter() - began)
        pause = min(max(pause, _LEAST_COMMIT_PAUSE), _UPKEEP_SECONDS)


def attempt(chore: Chore) -> None:
    """Do a chore, and only log a failure such as a full disk."""
    try:
        chore()
    except (OSError, Refusal) as error:
        log.warning("upkeep failed: %s", error)
