"""Syncing to disk: off the loop, in batches that all senders share.

Each file is synced by itself. A sync of the whole filesystem would wait for other programs' data.
"""

import errno
import logging
import os
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from math import inf
from queue import SimpleQueue
from threading import Thread

import trio

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal

log = logging.getLogger(__name__)

_GATHER_SECONDS = 0.005  # only while nobody waits; the sender's page goes out meanwhile
_STREAM_SECONDS = 0.02  # the same in a stream of sends, which then share more syncs
_RETRY_SECONDS = 1
_MOST_ONE_BY_ONE = 12  # More are synced side by side, and so share the filesystem's commits.
_THREADS = 16
_READING = os.O_RDONLY | os.O_NONBLOCK

Step = Callable[[], object]


class _Target:
    """A file or folder to sync. It is opened when asked for, so that no rename can hide it."""

    def __init__(self, path: bytes) -> None:
        self.path = path
        self.identity: Hashable = path
        self.error: OSError | None = None
        self._descriptor: int | None = None
        with suppress(OSError):  # `sync` tries again, and reports it.
            self._descriptor = os.open(path, _READING)
            status = os.fstat(self._descriptor)
            self.identity = status.st_dev, status.st_ino

    def sync(self) -> None:
        self.error = None
        try:
            if self._descriptor is None:
                self._descriptor = os.open(self.path, _READING)
            os.fsync(self._descriptor)
        except (FileNotFoundError, NotADirectoryError):
            pass  # It was gone when it was asked for, so there is nothing to keep.
        except OSError as error:
            self.error = error
            return
        self.close()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None


@dataclass
class _Request:
    """One call of `soon`. It fails or succeeds apart from the others in its batch."""

    paths: tuple[bytes, ...]
    targets: list[_Target]
    then: Step | None
    error: OSError | None = None

    def finish(self) -> None:
        self.error = next((target.error for target in self.targets if target.error), None)
        try:
            if self.then and not self.error:
                self.then()
        except OSError as error:
            self.error = error


@dataclass
class _Batch:
    """The requests that are synced together. A file that several name is synced once."""

    targets: dict[Hashable, _Target] = field(default_factory=dict)
    requests: list[_Request] = field(default_factory=list)
    steps: int = 0  # how many of the requests have a `then`
    is_wanted: bool = False  # It starts as soon as the thread is free.
    done: trio.Event = field(default_factory=trio.Event)
    failed: list[_Request] = field(default_factory=list)

    def add(self, paths: tuple[bytes, ...], targets: list[_Target], then: Step | None) -> None:
        shared = [self.targets.setdefault(target.identity, target) for target in targets]
        for target, kept in zip(targets, shared, strict=True):
            if target is not kept:
                target.close()
        self.requests.append(_Request(paths, shared, then))
        if then:
            self.steps += 1


class Syncer:
    """Brings files and folders to the disk in the background, and retries those that fail."""

    def __init__(self, home: str) -> None:
        self._home = home
        self._next = _Batch()
        self._unopened: list[tuple[tuple[bytes, ...], Step]] = []  # the calls of `later`
        self._running: _Batch | None = None
        self._stream_until = -inf
        self._timer = trio.CancelScope()  # Setting its deadline is cheaper than waking a task.
        self._jobs: SimpleQueue[_Batch | None] = SimpleQueue()

    def soon(self, *paths: bytes, then: Step | None = None) -> None:
        """Sync these files and folders, and afterwards call `then` in the sync thread."""
        self._next.add(paths, [_Target(path) for path in paths], then)
        self._start_within(_GATHER_SECONDS)

    def later(self, *paths: bytes, then: Step) -> None:
        """Do as `soon` does, but spare the caller opening the paths: the batch does that.

        Call `open_all` before renaming any of them.
        """
        self._unopened.append((paths, then))
        self._start_within(_GATHER_SECONDS)

    def open_all(self) -> None:
        """Open the paths that were given to `later`, each of them once."""
        requests, self._unopened, target = self._unopened, [], cache(_Target)
        for paths, then in requests:
            self._next.add(paths, [target(path) for path in paths], then)

    def start(self) -> None:
        """Start on all that was asked for so far, as soon as the thread is free."""
        self._next.is_wanted = True
        self._hand_over()

    async def flush(self, concerning: str = "") -> None:
        """Wait until all that was asked for so far is on disk, or has failed.

        Given part of a path, such as a message's id, only a request that has it can fail the call.
        """
        batch = self._next if self._has_requests else self._running
        if not batch:
            return
        self.start()
        await batch.done.wait()
        part = os.fsencode(concerning)
        for request in batch.failed:
            if request.error and any(part in path for path in request.paths):
                cause = f"it is done, but not yet on disk: {request.error.strerror}"
                raise Refusal(errno.EIO, cause)

    @property
    def is_idle(self) -> bool:
        return not (self._running or self._has_requests)

    @property
    def is_behind(self) -> bool:
        """Whether so many messages wait for the disk that senders should wait too."""
        return self._next.steps + len(self._unopened) >= limits.UNSYNCED_MESSAGES

    async def run(self) -> None:
        # A thread of its own: `to_thread` would add a tenth to a send that waits for the disk.
        Thread(target=self._serve, args=[trio.lowlevel.current_trio_token()], daemon=True).start()
        try:
            while True:
                with self._timer:
                    await trio.sleep_forever()
                self._timer = trio.CancelScope()
                if len(self._unopened) > 1:
                    self._stream_until = trio.current_time() + _STREAM_SECONDS
                self.start()
        finally:
            self._jobs.put(None)

    @property
    def _has_requests(self) -> bool:
        return bool(self._next.requests or self._unopened)

    def _start_within(self, seconds: float) -> None:
        if self._timer.deadline == inf:
            self._timer.deadline = max(trio.current_time() + seconds, self._stream_until)

    def _hand_over(self) -> None:
        """Give the next batch to the sync thread, if it is wanted and the thread is free."""
        if not self._has_requests:
            self._next.is_wanted = False
        elif self._next.is_wanted and not self._running:
            self.open_all()
            self._running, self._next = self._next, _Batch()
            self._timer.deadline = inf
            self._jobs.put(self._running)

    def _finished(self, batch: _Batch) -> None:
        self._running = None
        batch.done.set()
        for request in batch.failed:
            self._next.add(request.paths, [t for t in request.targets if t.error], request.then)
        if batch.failed:
            first = batch.failed[0]
            path = next((target.path for target in first.targets if target.error), first.paths[0])
            where = os.path.relpath(os.fsdecode(path), self._home)
            log.error("cannot sync %r: %s", where, first.error)
            self._start_within(_RETRY_SECONDS)
        self._hand_over()

    def _serve(self, token: trio.lowlevel.TrioToken) -> None:
        with ThreadPoolExecutor(_THREADS) as pool:
            while batch := self._jobs.get():
                if len(batch.targets) > _MOST_ONE_BY_ONE:
                    list(pool.map(_Target.sync, batch.targets.values()))
                else:
                    for target in batch.targets.values():
                        target.sync()
                for request in batch.requests:
                    request.finish()
                batch.failed = [request for request in batch.requests if request.error]
                with suppress(trio.RunFinishedError):
                    token.run_sync_soon(self._finished, batch)


def sync(path: bytes) -> None:
    """Sync one file or folder now."""
    descriptor = os.open(path, _READING)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
