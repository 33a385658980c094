"""The root of the mount: the boxes, and a few files about all of them."""

import errno
import os
from collections.abc import Callable
from itertools import chain
from typing import ClassVar

from memoryfs.attention import overview
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Place, Row
from memoryfs.tree import by_id, hooks
from memoryfs.tree.box import README, BoxRoot, box_root
from memoryfs.tree.context import Context, Table, TableFolder, reporting
from memoryfs.tree.ctl import Control, Verb
from memoryfs.tree.generated import Snapshot, json_lines
from memoryfs.tree.groupings import Thread
from memoryfs.tree.inode_numbers import Kind, kind_and_seq
from memoryfs.tree.messages import MessageFile, current_row
from memoryfs.tree.node import Entries, Folder, Node, Symlink

_NUMBERED: dict[int, Callable[[Context, Box, Row], Node]] = {
    Kind.THREAD: Thread,
    Kind.BY_ID: by_id.Message,
    Kind.PARTS: by_id.Attachments,
    Kind.REPLIES: by_id.Replies,
    Kind.MESSAGE: lambda context, box, row: by_id.WholeMessage(context.store, row),
    Kind.RAW: lambda context, box, row: by_id.Raw(context.store, row),
}


class Root(TableFolder):
    has_lasting_attributes = True
    listed: ClassVar[Table] = {
        "README": lambda f: Snapshot(lambda: README),
        "who": lambda f: Snapshot(lambda: overview.who_text(f.pagers), f.current),
    }
    unlisted: ClassVar[Table] = {
        "who.json": lambda f: Snapshot(
            lambda: json_lines(overview.who_records(f.pagers)), f.current
        ),
        ".status": lambda f: Snapshot(lambda: json_lines([f.status()])),
        ".attached": lambda f: Snapshot(lambda: json_lines(f.attached())),
        ".errors": lambda f: Snapshot(f.pagers.errors.text),
        ".ctl": lambda f: Control(f, f.verbs, f.pagers.errors),
    }
    one_for_each_reader: ClassVar[Table] = {
        ".hook": lambda f: hooks.hook_file(f.context),
        ".session": lambda f: hooks.session_file(f.context),
    }

    def __init__(self, context: Context) -> None:
        self.context, self.pagers, self.store = context, context.pagers, context.store
        self.verbs = {
            "rename": Verb("OLD NEW", self._rename, 2, 2),
            "sweep": Verb("", context.sessions.sweep, 0, 0),
        }

    def numbered(self, inode: int) -> Node:
        row = current_row(self.store, inode)
        if make := _NUMBERED.get(kind_and_seq(inode)[0]):
            return make(self.context, self.store.boxes.by_number[row.box], row)
        file = MessageFile(self.store, inode, row.size, row.stamp)
        file.fresh_row = row
        return file

    async def settle(self) -> None:
        self.store.watcher.drain()

    async def current(self) -> None:
        for box in [box for box in self.store.boxes.by_number.values() if box.unsettled]:
            await box.settled()

    def lookup(self, name: str, caller: int) -> Node | None:
        if box := self.store.boxes.by_name.get(name):
            return box_root(self.context, box)
        if name in self.store.boxes.former_names and (renamed := self.store.boxes.get(name)):
            return self.context.keep((self, renamed, name), lambda: Symlink(lambda: renamed.name))
        return super().lookup(name, caller)

    def entries(self) -> Entries:
        boxes = list(self.store.boxes)
        folders = ((box.name.encode(), box_root(self.context, box)) for box in boxes if box.exists)
        return chain(super().entries(), folders)

    def make_folder(self, name: str, mode: int) -> Node:
        with reporting(self.pagers.errors, "mkdir"):
            return box_root(self.context, self.store.make_box(name))

    def remove_folder(self, name: str) -> None:
        with reporting(self.pagers.errors, "rmdir"):
            self.pagers.remove(self.store.boxes.named(name))

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if not isinstance(node, BoxRoot):
            raise Refusal(errno.EPERM)
        with reporting(self.pagers.errors, "mv"):
            self.pagers.rename(node.box, name)

    def status(self) -> overview.Record:
        totals = self.store.catalog.totals.values()
        return {
            "mount": self.pagers.mount,
            "pid": os.getpid(),
            "boxes": len(self.store.boxes.by_number),
            "messages": sum(each[place][0] for each in totals for place in range(Place.MEMORY)),
            "index_backlog": self.context.indexer.backlog(),
        }

    def attached(self) -> list[overview.Record]:
        paths = ((box, box.properties.get("attached")) for box in self.store.boxes)
        return [{"box": box.name, "maildir": path} for box, path in paths if path]

    def _rename(self, old: str, new: str) -> None:
        self.pagers.rename(self.store.boxes.named(old), new)
