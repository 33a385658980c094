"""The server's process, from its start to its exit status."""

import gc
import logging
import os
import resource
import signal
import sqlite3
import sys
from contextlib import suppress
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog import catalog
from memoryfs.daemon import strays, upkeep
from memoryfs.daemon.admin_socket import AdminSocket
from memoryfs.daemon.exit_status import CANNOT_START
from memoryfs.daemon.opening import opened
from memoryfs.daemon.subscriptions import subscribe_for_mount
from memoryfs.fuse.serving import serve
from memoryfs.runtime.wall_clock import WallClock
from memoryfs.tree.root import Root

log = logging.getLogger(__name__)


async def run(home: Home, mount: str, allow_other: bool) -> None:
    """Serve the mount until a signal or an unmount ends it."""
    async with opened(home, mount) as parts, trio.open_nursery() as nursery:
        stopping = trio.Event()
        nursery.start_soon(parts.indexer.run)
        nursery.start_soon(parts.recall_index.run)
        nursery.start_soon(AdminSocket(home, parts.admin).serve)
        nursery.start_soon(parts.sessions.run)
        await nursery.start(_set_on_signal, stopping)
        # Nothing yields from here until the mount is up, so no program is run before that.
        nursery.start_soon(upkeep.repeat, subscribe_for_mount(parts))
        parts.sessions.finish_starts()
        parts.halts.review()
        parts.wakes.start()
        parts.resting.rouse(*parts.wakes.boxes())
        parts.loops.start()
        nursery.start_soon(parts.offers.run)
        nursery.start_soon(parts.ended_members.run)
        nursery.start_soon(parts.held.run, WallClock())
        with suppress(OSError):  # By this, a hook sees that the server is frozen.
            Path(home.server_pid).write_text(f"{os.getpid()}\n")
        _clear_mount_point(home, mount, parts.boxes, parts.pagers)
        gc.freeze()  # The objects made so far live on, so the collector need not walk them.
        await serve(Root(parts.services), allow_other, stopping)
        nursery.cancel_scope.cancel()


def _clear_mount_point(home: Home, mount: str, boxes: Boxes, pagers: Pagers) -> None:
    """Move aside what the mount would hide, and tell each box that believes it sent something."""
    if folder := strays.move_aside(home, mount):
        log.warning("%s", strays.describe(folder))
        for outbox in strays.outboxes_with_files(folder):
            if box := boxes.get(outbox.parent.name):
                cause = f"text written while nothing was mounted was not sent; it is in {outbox}"
                pagers.of(box).report_fault("outbox", cause)


def perform_unmounted(home: Home, mount: str, request: list[str], progress: Progress) -> Any:
    """Open the home in this process and perform an admin request, for when no server runs."""

    async def perform() -> Any:
        async with opened(home, mount) as parts:
            try:
                return await parts.admin.perform(request[0], request[1:], progress)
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
    """Run the server. `lock` is an inherited descriptor that holds the home's lock."""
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
    """Return the first exception inside nested exception groups."""
    return _first(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error
