"""The root of the mount: the boxes, and a few files about all of them."""

import errno
import os
from collections.abc import Callable
from itertools import chain
from typing import ClassVar

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Record, Row
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree import by_id, hooks
from memoryfs.tree.all_boxes import ByIdAnywhere, SearchAll
from memoryfs.tree.box import README, BoxRoot, box_root
from memoryfs.tree.ctl import Control
from memoryfs.tree.folders import Table, TableFolder, reporting
from memoryfs.tree.generated import Snapshot, json_lines
from memoryfs.tree.groupings import Thread
from memoryfs.tree.idle_wakes import IdleWakes
from memoryfs.tree.inode_numbers import Kind, kind_and_seq
from memoryfs.tree.messages import MessageFile, current_row
from memoryfs.tree.node import Entries, Folder, Node, Symlink
from memoryfs.tree.recall import ProjectsRecall
from memoryfs.tree.refusal_file import RefusalFile
from memoryfs.tree.services import Services
from memoryfs.tree.verb import Verb

_NUMBERED: dict[int, Callable[[Services, Box, Row], Node]] = {
    Kind.THREAD: Thread,
    Kind.BY_ID: by_id.Message,
    Kind.PARTS: by_id.Attachments,
    Kind.REPLIES: by_id.Replies,
    Kind.MESSAGE: lambda services, box, row: by_id.WholeMessage(services, row),
    Kind.RAW: lambda services, box, row: by_id.Raw(services, row),
}


class WhoAll(Snapshot):
    """The file `.who-all.json`, which has a line even for the box of each ended session."""

    def __init__(self, root: "Root") -> None:
        super().__init__(lambda: self._made, self._gather)
        self._root = root
        self._made = b""

    async def _gather(self) -> None:
        await self._root.catch_up()
        lines, time_slice = [], TimeSlice()
        for record in self._root.services.who.all_records():
            lines.append(json_lines([record]))
            await time_slice.give_way()
        self._made = "".join(lines).encode()


class Root(TableFolder):
    """The mount's top folder, in which boxes are made, renamed and removed."""

    has_lasting_attributes = True
    listed: ClassVar[Table] = {
        "README": lambda f: Snapshot(lambda: README),
        "who": lambda f: Snapshot(lambda: f.services.who.text(in_detail=True), f.catch_up),
    }
    unlisted: ClassVar[Table] = {
        "who.json": lambda f: Snapshot(lambda: json_lines(f.services.who.records()), f.catch_up),
        ".who-all.json": lambda f: WhoAll(f),
        ".status": lambda f: Snapshot(lambda: json_lines([f.status()])),
        ".attached": lambda f: Snapshot(lambda: json_lines(f.attached())),
        ".search": lambda f: SearchAll(f.services),
        ".by-id": lambda f: ByIdAnywhere(f.services),
        ".recall": lambda f: ProjectsRecall(f.services),
        ".wakes": lambda f: IdleWakes(f.services),
        ".errors": lambda f: Snapshot(f.services.root_errors.text),
        ".refusal": lambda f: RefusalFile(f.services, f.services.root_errors),
        ".ctl": lambda f: Control(f.settle, f.verbs, f.services.root_errors),
    }
    one_for_each_reader: ClassVar[Table] = {
        ".hook": lambda f: hooks.hook_file(f.services),
        ".session": lambda f: hooks.session_file(f.services),
    }

    def __init__(self, services: Services) -> None:
        self.services = services
        self.verbs = {
            "rename": Verb("OLD NEW", self._rename, 2, 2),
            "seat": Verb("BOX NAME", services.seats.take, 2, 2),
            "global": Verb("", self._make_global, 0, 0),
            "sweep": Verb("", services.sessions.sweep, 0, 0),
        }

    def numbered(self, inode: int) -> Node:
        """Make the node for an inode whose number names a row of the catalog."""
        row = current_row(self.services, inode)
        if make := _NUMBERED.get(kind_and_seq(inode)[0]):
            return make(self.services, self.services.boxes.by_number[row.box], row)
        file = MessageFile(self.services, inode, row.size, row.stamp)
        file.fresh_row = row
        return file

    async def settle(self) -> None:
        await self.services.freshness.wait()

    async def catch_up(self) -> None:
        await self.services.freshness.wait(*self.services.boxes.current)

    def lookup(self, name: str, caller: int) -> Node | None:
        if box := self.services.boxes.by_name.get(name):
            return box_root(self.services, box)
        if name == name.lower() and (renamed := self.services.boxes.get(name)):
            return self.services.keep((self, renamed, name), lambda: Symlink(lambda: renamed.name))
        return super().lookup(name, caller)

    def entries(self) -> Entries:
        boxes = list(self.services.boxes)
        folders = ((box.name.encode(), box_root(self.services, box)) for box in boxes if box.exists)
        return chain(super().entries(), folders)

    def make_folder(self, name: str, mode: int) -> Node:
        with reporting(self.services.root_errors, "mkdir"):
            return box_root(self.services, self.services.lifecycle.make(name))

    def remove_folder(self, name: str) -> None:
        with reporting(self.services.root_errors, "rmdir"):
            self.services.lifecycle.remove(self.services.boxes.named(name))

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if not isinstance(node, BoxRoot):
            raise Refusal(errno.EPERM)
        with reporting(self.services.root_errors, "mv"):
            self.services.lifecycle.rename(node.box, name)

    def status(self) -> Record:
        return {
            "mount": self.services.mount,
            "pid": os.getpid(),
            "boxes": len(self.services.boxes.by_number),
            "messages": self.services.catalog.messages,
            "index_backlog": self.services.indexer.backlog_size()
            + self.services.recall.backlog_size(),
            "recall": self.services.recall.mode(),
        }

    def attached(self) -> list[Record]:
        boxes = sorted(self.services.boxes.in_memory, key=str)
        paths = ((box, box.properties.attached) for box in boxes)
        return [{"box": box.name, "maildir": path} for box, path in paths if path]

    def _make_global(self) -> None:
        self.services.shared.make_global()

    def _rename(self, old: str, new: str) -> None:
        self.services.lifecycle.rename(self.services.boxes.named(old), new)
