"""Syncing to disk: off the loop, in batches that all senders share."""

import errno
import logging
import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from queue import SimpleQueue
from threading import Thread

import trio

from memoryfs.base import linux
from memoryfs.mail import limits
from memoryfs.mail.refusal import Refusal

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.005  # only while nobody waits; the sender's page goes out meanwhile
_RETRY_SECONDS = 1
_MOST_FSYNCS = 12  # past this, one syncfs is cheaper


@dataclass
class _Batch:
    paths: dict[bytes, None] = field(default_factory=dict)
    afterwards: list[Callable[[], object]] = field(default_factory=list)
    is_wanted: bool = False  # It starts as soon as the thread is free.
    is_retry: bool = False
    done: trio.Event = field(default_factory=trio.Event)
    error: OSError | None = None


class Syncer:
    def __init__(self, home: str) -> None:
        self._home = os.fsencode(home)
        self._next = _Batch()
        self._running: _Batch | None = None
        self._work = trio.Event()
        self._jobs: SimpleQueue[_Batch | None] = SimpleQueue()

    def soon(self, *paths: bytes, then: Callable[[], object] | None = None) -> None:
        """Sync these files and folders, and afterwards call `then` in the sync thread."""
        self._next.paths.update(dict.fromkeys(paths))
        if then:
            self._next.afterwards.append(then)
        self._work.set()

    async def flush(self) -> None:
        """Wait until all that was asked for so far is on disk."""
        batch = self._next if self._next.paths else self._running
        if batch:
            batch.is_wanted = True
            self._hand_over()
            await batch.done.wait()
            if batch.error:
                cause = f"it is done, but not yet on disk: {batch.error.strerror}"
                raise Refusal(errno.EIO, cause)

    @property
    def is_behind(self) -> bool:
        return len(self._next.afterwards) >= limits.UNSYNCED_MESSAGES

    async def run(self) -> None:
        # A thread of its own: `to_thread` would add a tenth to a send that waits for the disk.
        Thread(target=self._serve, args=[trio.lowlevel.current_trio_token()], daemon=True).start()
        try:
            while True:
                await self._work.wait()
                await trio.sleep(_RETRY_SECONDS if self._next.is_retry else _GATHER_SECONDS)
                self._work, self._next.is_wanted = trio.Event(), True
                self._hand_over()
        finally:
            self._jobs.put(None)

    def _hand_over(self) -> None:
        if not self._running and self._next.is_wanted:
            self._next.is_wanted = False
            if self._next.paths:
                self._running, self._next = self._next, _Batch()
                self._jobs.put(self._running)

    def _finished(self, batch: _Batch) -> None:
        self._running = None
        batch.done.set()
        if batch.error:
            log.error("cannot sync: %s", batch.error)
            self._next.afterwards += batch.afterwards
            self._next.is_retry = True
            self.soon(*batch.paths)
        self._hand_over()

    def _serve(self, token: trio.lowlevel.TrioToken) -> None:
        while batch := self._jobs.get():
            try:
                self._carry_out(batch)
            except OSError as error:
                batch.error = error
            with suppress(trio.RunFinishedError):
                token.run_sync_soon(self._finished, batch)

    def _carry_out(self, batch: _Batch) -> None:
        try:
            if len(batch.paths) > _MOST_FSYNCS:
                sync_all(self._home)
            else:
                for path in batch.paths:
                    sync(path)
        except FileNotFoundError:  # renamed meanwhile
            sync_all(self._home)
        for step in batch.afterwards:
            step()


def sync(path: bytes, call: Callable[[int], None] = os.fsync) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        call(descriptor)
    finally:
        os.close(descriptor)


def sync_all(path: bytes) -> None:
    """The whole filesystem that holds `path`."""
    sync(path, linux.syncfs)
