"""The wiring: every part of the server, in one nursery."""

import gc
import logging
import os
import resource
import signal
import sqlite3
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from logging.handlers import RotatingFileHandler
from typing import Any

import trio
import trio_parallel

from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.catalog import catalog
from memoryfs.daemon import strays
from memoryfs.daemon.admin import Admin, Progress
from memoryfs.daemon.launcher import CANNOT_START
from memoryfs.fuse.serving import serve
from memoryfs.maildirs.store import Store
from memoryfs.notes.notes import Notes
from memoryfs.runtime.runner import Runner
from memoryfs.search.indexer import Indexer
from memoryfs.sending.sending import Sending
from memoryfs.tree.context import Context
from memoryfs.tree.root import Root
from memoryfs.triggers.post_new import run_after_mail
from memoryfs.triggers.relay import Relay
from memoryfs.triggers.wakes import Wakes

log = logging.getLogger(__name__)


@asynccontextmanager
async def opened(home: Home, mount: str) -> AsyncIterator[tuple[Pagers, Indexer]]:
    """The store, recovered and up to date. The caller holds the home's lock."""
    async with trio_parallel.open_worker_context() as processes:
        async with trio.open_nursery() as nursery:
            store = Store(home, nursery)
            await store.start()
            for box in store.boxes if store.catalog.needs_recovery else ():
                with surviving(f"the notes of {box}"):
                    Notes(store).recover(box)
            yield Pagers(store, mount), Indexer(store, processes)
            await store.stop()
            nursery.cancel_scope.cancel()
        store.close()


async def run(home: Home, mount: str, allow_other: bool) -> None:
    async with opened(home, mount) as (pagers, indexer), trio.open_nursery() as nursery:
        sending, admin, stopping = Sending(pagers), Admin(pagers, indexer), trio.Event()
        root = Root(Context(pagers, sending, indexer))
        nursery.start_soon(indexer.run)
        nursery.start_soon(admin.serve)
        nursery.start_soon(root.context.sessions.run)
        await nursery.start(_set_on_signal, stopping)
        runner = Runner(pagers.store.nursery)  # Last, so that nothing runs before the mount is up.
        admin.verbs["fire"] = Wakes(pagers, runner).fire
        run_after_mail(pagers.store, runner)
        Relay(pagers, runner)
        _clear_mount_point(pagers)
        gc.freeze()  # All so far lasts, so collections need not walk it.
        await serve(root, allow_other, stopping)
        nursery.cancel_scope.cancel()


def _clear_mount_point(pagers: Pagers) -> None:
    """Move aside what the mount would hide, and tell each box that believes it sent something."""
    if folder := strays.move_aside(pagers.store.home, pagers.mount):
        log.warning("%s", strays.describe(folder))
        for outbox in strays.outboxes_with_files(folder):
            if box := pagers.store.boxes.get(outbox.parent.name):
                cause = f"text written while nothing was mounted was not sent; it is in {outbox}"
                pagers.fault(box, "outbox", cause)


def perform_unmounted(home: Home, mount: str, request: list[str], progress: Progress) -> Any:
    async def perform() -> Any:
        async with opened(home, mount) as parts:
            try:
                return await Admin(*parts).perform(request[0], request[1:], progress)
            except Refusal as refusal:
                return refusal

    try:
        result = trio.run(perform)
    except ExceptionGroup as group:
        raise _first(group) from None
    if isinstance(result, Refusal):
        raise result
    return result


def main(home_path: str, mount: str, lock: str, *options: str) -> None:
    """`lock` is an inherited descriptor that holds the home's lock."""
    home = Home(home_path)
    os.set_inheritable(int(lock), False)
    _, most_descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_descriptors, most_descriptors))
    file = RotatingFileHandler(f"{home.logs}/server.log", maxBytes=limits.LOG_BYTES, backupCount=1)
    logging.basicConfig(handlers=[file], format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    logging.raiseExceptions = False  # The disk may be full.
    try:
        trio.run(run, home, mount, "--allow-other" in options)
    except ExceptionGroup as group:
        error = _first(group)
        if (
            isinstance(error, sqlite3.Error)
            and catalog.is_damage(error)
            and "--anew" not in options
        ):
            log.warning("the catalog is damaged (%s); starting again with a new one", error)
            catalog.discard(home.cache)
            os.set_inheritable(int(lock), True)
            os.execv(sys.executable, [*sys.orig_argv, "--anew"])
        if not isinstance(error, Refusal):
            log.exception("the server failed")
            raise
        print(error, file=sys.stderr)
        sys.exit(CANNOT_START)


async def _set_on_signal(
    stopping: trio.Event, task_status: trio.TaskStatus[None] = trio.TASK_STATUS_IGNORED
) -> None:
    with trio.open_signal_receiver(signal.SIGTERM, signal.SIGINT, signal.SIGHUP) as received:
        task_status.started()
        async for _ in received:
            stopping.set()


def _first(error: BaseException) -> BaseException:
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
