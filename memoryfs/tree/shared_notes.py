"""project/ and global/: the notebooks that a box shares with others."""

import errno
import heapq
from typing import ClassVar

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Place
from memoryfs.catalog.views import Selection
from memoryfs.notes.shared import INDEX_NOTE
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree.folders import reporting
from memoryfs.tree.groupings import Search
from memoryfs.tree.memory import Memory, Notebook, memory_folder
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.services import Services


class SharedNotebook(Notebook):
    """Another box's notes, as they show in a `SharedFolder`."""

    def __init__(self, folder: "SharedFolder", owner: Box) -> None:
        self._folder = folder
        self._original = memory_folder(folder.services, owner)  # Kept alive: it has the quota.
        super().__init__(folder.services, folder.box, folder.label, self._original.notebook)

    def check_access(self) -> None:
        super().check_access()
        if self._folder.owner() is not self.owner:
            raise Refusal(errno.EACCES, f"{self.box} no longer has the notes of {self.owner}")

    def check_change(self, path: str) -> None:
        with reporting(self.errors, f"{self.name}/{path}"):
            self.check_access()
            if path.casefold() == INDEX_NOTE.casefold() and not self.box.has_whole_mount:
                who = "only a live session outside a sandbox"
                cause = f"{who} may change {INDEX_NOTE}; save the note by another name"
                raise Refusal(errno.EACCES, cause)


class SharedFolder(Folder):
    """A name in a box for a shared notebook. It exists only while the box has that notebook.

    Which notebook that is can change, so each call is passed on to the folder that now shows it.
    """

    label: ClassVar[str]

    def __init__(self, services: Services, box: Box) -> None:
        self.services = services
        self.box = box
        self._shown: Memory | None = None

    def owner(self) -> Box | None:
        """Return the box whose notes show here."""
        raise NotImplementedError

    def check(self) -> None:
        if not self.box.exists or not self.owner():
            raise Refusal(errno.ENOENT)

    async def settle(self) -> None:
        self.check()

    def lookup(self, name: str, caller: int) -> Node | None:
        if name == ".search":
            return self.services.keep((self, name), lambda: SharedSearch(self))
        return self._notes().lookup(name, caller) if self.owner() else None

    def entries(self) -> Entries:
        return self._notes().entries() if self.owner() else iter(())

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        return self._notes().create(name, mode, flags, caller)

    def make_file(self, name: str, mode: int) -> Node:
        return self._notes().make_file(name, mode)

    def make_folder(self, name: str, mode: int) -> Node:
        return self._notes().make_folder(name, mode)

    def make_special(self, name: str) -> Node:
        return self._notes().make_special(name)

    def link(self, node: Node, name: str) -> Node:
        return self._notes().link(node, name)

    def remove(self, name: str) -> None:
        self._notes().remove(name)

    def remove_folder(self, name: str) -> None:
        self._notes().remove_folder(name)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if name == ".search":
            raise Refusal(errno.EPERM)
        self._notes().move_in(name, source, node, caller)

    async def sync(self) -> None:
        if self.owner():
            await self._notes().sync()

    def _owner_to_use(self) -> Box:
        if not (owner := self.owner()):
            raise Refusal(errno.ENOENT)
        return owner

    def _notes(self) -> Memory:
        owner = self._owner_to_use()
        if not self._shown or self._shown.notebook.owner is not owner:
            self._shown = Memory(self.services, SharedNotebook(self, owner))
        return self._shown


class ProjectFolder(SharedFolder):
    """The folder project/, with the notes of the box's project."""

    label = "project"

    def owner(self) -> Box | None:
        return self.services.shared.project_of(self.box)


class GlobalFolder(SharedFolder):
    """The folder global/. A session has it, empty, even before the first write makes its box."""

    label = "global"

    def owner(self) -> Box | None:
        return self.services.shared.global_of(self.box)

    def check(self) -> None:
        if not self.box.has_whole_mount:
            super().check()

    def _owner_to_use(self) -> Box:
        if self.box.has_whole_mount:
            return self.services.shared.make_global()
        return super()._owner_to_use()


class SharedSearch(Search):
    """The folder `.search` of a shared notebook, which finds its notes and the box's own mail."""

    has_lasting_name = False

    def __init__(self, folder: SharedFolder) -> None:
        super().__init__(folder.services, folder.box)
        self._folder = folder

    async def settle(self) -> None:
        self._folder.check()
        await self.services.freshness.wait(*self.boxes())

    def boxes(self) -> list[Box]:
        owner = self._folder.owner()
        return [self.box, owner] if owner else [self.box]

    async def find(self, query: str) -> Selection:
        mail = await self._hits(self.box, query, are_notes=False)
        owner = self._folder.owner()
        notes = await self._hits(owner, query, are_notes=True) if owner else []
        return Selection(self.services.catalog, [seq for _, seq in heapq.merge(mail, notes)])

    async def _hits(self, box: Box, query: str, are_notes: bool) -> list[tuple[int, int]]:
        """Give the stamp and seq of either the notes or the mail that a box has for the query."""
        hits, time_slice = [], TimeSlice()
        for page in (await self.services.indexer.search(box, query)).pages("place"):
            hits += [row[:2] for row in page if (row[2] == Place.MEMORY) == are_notes]
            await time_slice.give_way()
        return hits
