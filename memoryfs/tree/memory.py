"""memory/: a box's notes."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from weakref import WeakSet

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.notes.notes import Saver, notebook
from memoryfs.tree.disk import Area, AreaFolder, DiskFile, DiskFolder, OnDisk
from memoryfs.tree.node import Folder, Node
from memoryfs.tree.note import Note
from memoryfs.tree.note_history import history_folder
from memoryfs.tree.services import Services


class Notebook(Area):
    """The area of a box's notes, in which every change is stored as a version.

    `box` is the box in whose folder it shows, and so the author of its changes. For another box's
    notes, `original` is the area in which their owner has them.
    """

    def __init__(
        self, services: Services, box: Box, name: str = "memory", original: "Notebook | None" = None
    ) -> None:
        super().__init__(services, box, name, original._quota if original else None)
        self.owner: Box = original.owner if original else box
        # All the folders that show these notes. Each has nodes of its own.
        self.folders: WeakSet[Memory] = original.folders if original else WeakSet()
        self._notes = services.notes
        self._spool = services.spool
        self._syncer = services.syncer
        self._pager = services.pagers.of(box)
        self._saver = Saver(box, self._report_failure)
        self._failures: dict[str, Refusal] = {}  # of storing a path's latest change

    @property
    def root(self) -> str:
        return notebook(self.owner)

    def check_size(self, size: int) -> None:
        if size > limits.NOTE_BYTES:
            raise Refusal(
                errno.EFBIG, f"a note may be {limits.NOTE_BYTES // limits.MIB} MiB at most"
            )

    def new_file(self, parent: DiskFolder, name: str) -> DiskFile:
        return Note(parent, name, self._spool, self._syncer, self._pager)

    def saved(self, path: str) -> None:
        self._store_version(path, lambda: self._notes.record(self.owner, path, self._saver))

    def changed(self, path: str, mtime: int = 0) -> None:
        if not os.path.lexists(f"{self.root}/{path}"):
            for folder in self._other_folders():
                if node := folder.known(path):
                    node.detach()
        with suppress(Refusal):  # The call has had its effect, and the box has been told.
            self._store_version(
                path, lambda: self._notes.record(self.owner, path, self._saver, mtime=mtime)
            )

    def moved(self, old: str, new: str) -> None:
        for folder in self._other_folders():
            if node := folder.known(old):
                folder.follow(node, new)
        with suppress(Refusal):
            self._store_version(
                new, lambda: self._notes.record_move(self.owner, old, new, self._saver)
            )

    async def catch_up(self, path: str = "") -> None:
        await self._notes.catch_up(self.owner)
        if failure := self._failures.pop(path, None):
            raise failure

    async def sync(self) -> None:
        await self.catch_up()
        await self._syncer.flush(f"/{self.owner.name}/")

    def _other_folders(self) -> list["Memory"]:
        return [folder for folder in self.folders if folder.area is not self]

    def _store_version(self, path: str, record: Callable[[], None]) -> None:
        self._failures.pop(path, None)
        try:
            record()
        except (OSError, Refusal) as error:
            self._report_failure(path, Refusal.of(error))
            raise self._failures.pop(path) from None

    def _report_failure(self, path: str, refusal: Refusal) -> None:
        cause = f"the change is made, but is not in the history: {refusal}"
        self._failures[path] = Refusal(refusal.code, cause)
        if self.box.exists:
            self._pager.report_fault(f"{self.name}/{path}", cause)


class Memory(AreaFolder):
    """A folder that shows a notebook, with the unlisted `.history`."""

    def __init__(self, services: Services, notebook: Notebook) -> None:
        super().__init__(notebook)
        self.notebook = notebook
        self._services = services
        notebook.folders.add(self)

    def lookup(self, name: str, caller: int) -> Node | None:
        if name == ".history":
            return history_folder(self._services, self.area, self.notebook.owner, "")
        return super().lookup(name, caller)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if name == ".history":
            raise Refusal(errno.EPERM)
        super().move_in(name, source, node, caller)

    def follow(self, node: OnDisk, path: str) -> None:
        """Move a node to `path`, where a rename in another folder of the notebook has put it."""
        *names, name = path.split("/")
        parent: Node | None = self
        for each in names:
            parent = parent.lookup(each, 0) if isinstance(parent, DiskFolder) else None
        if isinstance(parent, DiskFolder):
            parent.adopt(node, name)


def memory_folder(services: Services, box: Box) -> Memory:
    """Return the box's own memory/."""
    return services.keep((box, "memory"), lambda: Memory(services, Notebook(services, box)))
