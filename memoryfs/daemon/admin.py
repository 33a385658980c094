"""What only the `memoryfs` command may ask for: by a socket in the home, never by the mount."""

import errno
import json
import os
import socket
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.boxes import Box
from memoryfs.daemon.launcher import socket_address
from memoryfs.daemon.purge import Purge
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs import audit
from memoryfs.search.indexer import Indexer

Progress = Callable[[int, int], None]  # done, and in all
Verb = Callable[..., Awaitable[Any]]  # given a Progress, and the request's arguments


class Admin:
    def __init__(self, pagers: Pagers, indexer: Indexer) -> None:
        self._pagers, self._store, self._indexer = pagers, pagers.store, indexer
        self._one_at_a_time = trio.Lock()
        self.verbs: dict[str, Verb] = {
            "check": self._check,
            "shortages": self._shortages,
            "reindex": self._reindex,
            "describe": self._describe,
            "purge": self._purge,
            "attach": self._attach,
            "detach": self._detach,
        }

    async def perform(self, verb: str, arguments: list[str], progress: Progress) -> Any:
        async with self._one_at_a_time:
            if verb not in self.verbs:
                raise Refusal(errno.ENOSYS, "the server is older than this command; remount it")
            try:
                return await self.verbs[verb](progress, *arguments)
            finally:
                self._store.scanner.on_progress = lambda done, total: None

    async def serve(self) -> None:
        with trio.socket.socket(socket.AF_UNIX) as listener:
            with suppress(FileNotFoundError):
                os.unlink(self._store.home.socket)
            with socket_address(self._store.home) as address:
                await listener.bind(address)
            listener.listen()
            await trio.serve_listeners(self._answer, [trio.SocketListener(listener)])

    async def _answer(self, stream: trio.SocketStream) -> None:
        """One JSON line comes in; lines of progress, and then the result, go out."""
        lines, unsent = trio.open_memory_channel[dict[str, Any]](1)

        def progress(done: int, total: int) -> None:
            with suppress(trio.WouldBlock):
                lines.send_nowait({"progress": [done, total]})

        async def relay() -> None:
            async for line in unsent:
                with suppress(trio.BrokenResourceError):  # The work goes on without its caller.
                    await stream.send_all(json.dumps(line).encode() + b"\n")

        async with trio.open_nursery() as nursery, lines:
            nursery.start_soon(relay)
            try:
                verb, *arguments = json.loads(await stream.receive_some())
                outcome = {"result": await self.perform(verb, arguments, progress)}
            except (Refusal, OSError, ValueError, TypeError, trio.BrokenResourceError) as error:
                outcome = {"error": str(error)}
            await lines.send(outcome)

    async def _check(self, progress: Progress) -> list[str]:
        boxes = len(self._store.boxes.by_number)
        counter = count(1)
        return await audit.faults(self._store, lambda: progress(next(counter), boxes))

    async def _shortages(self, progress: Progress) -> list[str]:
        return self._store.watcher.shortages()

    async def _reindex(self, progress: Progress) -> int:
        """Each message counts twice in the progress: for the catalog, and for the index."""
        store, done = self._store, 0
        sizes = {box: store.catalog.size(box.number) for box in store.boxes}
        total = 2 * sum(sizes.values())

        def advanced(some: int, *_: int) -> None:
            progress(done + some, total)

        store.scanner.on_progress = advanced
        for box, size in sizes.items():
            await store.watcher.rebuild(box)
            self._pagers.of(box).doorbell.forget()
            self._pagers.of(box).wake_readers()
            await self._indexer.drop(box)
            done += size
            await self._indexer.update(box, advanced)
            done += size
        return sum(store.catalog.size(box.number) for box in store.boxes)

    async def _describe(self, progress: Progress, target: str) -> str:
        return Purge(self._store, target).describe()

    async def _purge(self, progress: Progress, target: str) -> None:
        for box in list(self._store.boxes):
            await self._store.current(box)
        await self._store.syncer.flush()  # The queue holds a link to each recent message.
        await Purge(self._store, target).carry_out(self._indexer, self._pagers.purged_in)

    async def _attach(self, progress: Progress, name: str, maildir: str) -> int:
        store = self._store
        for ours in (os.path.realpath(store.home.path), self._pagers.mount):
            if f"{maildir}/".startswith(f"{ours}/"):
                raise Refusal(errno.EINVAL, f"{maildir} is inside {ours}; name a maildir elsewhere")
        if not all(os.path.isdir(f"{maildir}/{part}") for part in ("cur", "new")):
            raise Refusal(errno.ENOTDIR, f"{maildir} is not a maildir: it needs cur/ and new/")
        for box in store.boxes:
            attached = box.properties.get("attached")
            if attached and (attached == maildir) != (box.name == name):
                raise Refusal(errno.EEXIST, f"{attached} is attached as {box}; detach that first")
        box = store.boxes.by_name.get(name) or store.make_box(name)
        store.scanner.on_progress = progress
        await self._set_attached(box, maildir)
        query = f"SELECT count(*) FROM mail WHERE box = ? AND origin = {Origin.ATTACHED}"
        return int(store.catalog.value(query, box.number))

    async def _detach(self, progress: Progress, name: str) -> None:
        box = self._store.boxes.named(name)
        if "attached" not in box.properties:
            raise Refusal(errno.EINVAL, f"no maildir is attached to {box}")
        await self._set_attached(box, None)
        await self._indexer.drop(box)
        if not self._store.holdings(box):
            self._pagers.remove(box)

    async def _set_attached(self, box: Box, maildir: str | None) -> None:
        change = partial(self._store.boxes.attach, box, maildir)
        await self._store.watcher.rebuild(box, meanwhile=change)
        self._pagers.of(box).wake_readers()
