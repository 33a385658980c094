"""What only the `memoryfs` command may ask for: by a socket in the home, never by the mount."""

import errno
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.inventory import Inventory
from memoryfs.daemon.backup import snapshot
from memoryfs.daemon.old_sessions import OldSessions
from memoryfs.daemon.project_verbs import ProjectVerbs
from memoryfs.daemon.purge import Purge
from memoryfs.daemon.telling import Telling
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.audit import Audit
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.maildirs.watcher import Watcher
from memoryfs.search.indexer import Indexer
from memoryfs.search.recall.upkeep import RecallIndex
from memoryfs.triggers.wakes import Wakes

Verb = Callable[..., Awaitable[Any]]  # given a Progress, and the request's arguments


class Admin:
    """Performs the administrative verbs, one at a time."""

    def __init__(
        self,
        home: Home,
        boxes: Boxes,
        catalog: Catalog,
        inventory: Inventory,
        watcher: Watcher,
        lifecycle: BoxLifecycle,
        audit: Audit,
        indexer: Indexer,
        recall_index: RecallIndex,
        pagers: Pagers,
        wakes: Wakes,
        purge: Purge,
        old_sessions: OldSessions,
        telling: Telling,
        projects: ProjectVerbs,
        mount: str,
    ) -> None:
        self._home = home
        self._boxes = boxes
        self._catalog = catalog
        self._inventory = inventory
        self._watcher = watcher
        self._lifecycle = lifecycle
        self._audit = audit
        self._indexer = indexer
        self._recall_index = recall_index
        self._pagers = pagers
        self._wakes = wakes
        self._purge = purge
        self._mount = mount
        self._one_at_a_time = trio.Lock()
        self._verbs: dict[str, Verb] = {
            **projects.table,
            "check": audit.faults,
            "shortages": self._shortages,
            "reindex": self._reindex,
            "describe": self._describe,
            "purge": self._destroy,
            "snapshot": partial(snapshot.take, home),
            "describe ended": old_sessions.describe,
            "purge ended": old_sessions.destroy,
            "attach": self._attach,
            "detach": self._detach,
            "fire": self._fire,
            "tell": telling.tell,
            "withdraw": telling.withdraw,
            "unhold": telling.unhold,
        }

    async def perform(self, verb: str, arguments: list[str], progress: Progress) -> Any:
        """Perform one verb, after any that is under way, and return its result."""
        if verb not in self._verbs:
            raise Refusal(errno.ENOSYS, f"the server does not know {verb}; run `memoryfs restart`")
        async with self._one_at_a_time:
            return await self._verbs[verb](progress, *arguments)

    async def _shortages(self, progress: Progress) -> list[str]:
        return self._watcher.shortages()

    async def _reindex(self, progress: Progress) -> int:
        """Rebuild every box's rows and index, and give the number of messages."""
        sizes = {box: self._catalog.size(box.number) for box in self._boxes}
        done, total = 0, 2 * sum(sizes.values())  # Each counts for the catalog and for the index.

        def advanced(some: int, *_: int) -> None:
            progress(done + some, total)

        await self._indexer.drop(*sizes)
        for box, size in sizes.items():
            await self._watcher.rebuild(box, progress=advanced)
            self._pagers.of(box).doorbell.forget()
            self._pagers.of(box).wake_readers()
            done += size
            await self._indexer.update(box, advanced)
            done += size
        await self._recall_index.start_anew()
        return sum(self._catalog.size(box.number) for box in self._boxes)

    async def _describe(self, progress: Progress, target: str) -> str:
        return self._purge.describe(target)

    async def _destroy(self, progress: Progress, target: str) -> None:
        await self._purge.carry_out(target)

    async def _fire(self, progress: Progress, name: str, ticket: str) -> str | None:
        return await self._wakes.fire(name, ticket)

    async def _attach(self, progress: Progress, name: str, maildir: str) -> int:
        for ours in (os.path.realpath(self._home.path), self._mount):
            if f"{maildir}/".startswith(f"{ours}/"):
                raise Refusal(errno.EINVAL, f"{maildir} is inside {ours}; name a maildir elsewhere")
        if not all(os.path.isdir(f"{maildir}/{part}") for part in ("cur", "new")):
            raise Refusal(errno.ENOTDIR, f"{maildir} is not a maildir: it needs cur/ and new/")
        for box in self._boxes:
            attached = box.properties.attached
            if attached and (attached == maildir) != (box.name == name):
                raise Refusal(errno.EEXIST, f"{attached} is attached as {box}; detach that first")
        box = self._boxes.by_name.get(name) or self._lifecycle.make(name)
        await self._set_attached(box, maildir, progress)
        return self._inventory.count(box, Origin.ATTACHED)

    async def _detach(self, progress: Progress, name: str) -> None:
        box = self._boxes.named(name)
        if not box.properties.attached:
            raise Refusal(errno.EINVAL, f"no maildir is attached to {box}")
        await self._set_attached(box, "", progress)
        await self._indexer.drop(box)
        if not self._lifecycle.holdings(box):
            self._lifecycle.remove(box)

    async def _set_attached(self, box: Box, maildir: str, progress: Progress) -> None:
        await self._watcher.rebuild(box, partial(self._boxes.attach, box, maildir), progress)
        self._pagers.of(box).wake_readers()
