"""The kinds of folder that the rest of the tree is built from."""

import errno
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any, ClassVar

from memoryfs.attention.logs import ErrorLog
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.tree.node import Entries, Folder, Handle, Node
from memoryfs.tree.services import Services

Table = Mapping[str, Callable[[Any], Node]]  # name -> function from the folder to the node


@contextmanager
def reporting(errors: ErrorLog, what: str) -> Iterator[None]:
    """Write any refusal raised inside the block to `errors`, since an errno says little."""
    try:
        yield
    except (Refusal, OSError) as error:
        errors.add(what, Refusal.of(error))
        raise


class PerCaller(Node):
    """A node in a table that shows some callers another node in its place."""

    def for_caller(self, caller: int) -> Node:
        raise NotImplementedError


class TableFolder(Folder):
    """A folder whose fixed names are given in three tables.

    `listed` names appear in listings, and `unlisted` ones can only be looked up. Names in
    `one_for_each_reader` are unlisted too, and give each calling thread a node of its own.
    """

    listed: ClassVar[Table] = {}
    unlisted: ClassVar[Table] = {}
    one_for_each_reader: ClassVar[Table] = {}  # also unlisted
    services: Services

    @property
    def key(self) -> Hashable:
        """What identifies this folder when `Services.keep` remembers its children."""
        return self

    def lookup(self, name: str, caller: int) -> Node | None:
        if make := self.listed.get(name) or self.unlisted.get(name):
            node = self.services.keep((self.key, name), lambda: make(self))
            return node.for_caller(caller) if isinstance(node, PerCaller) else node
        if make_own := self.one_for_each_reader.get(name):
            # Readers that splice go through the page cache, so two must never share an inode.
            return self.services.keep((self.key, name, caller), lambda: make_own(self))
        return None

    def entries(self) -> Entries:
        for name in self.listed:
            if node := self.lookup(name, 0):
                yield name.encode(), node


class BoxFolder(TableFolder):
    """A folder that belongs to one box."""

    has_lasting_name = True
    has_lasting_attributes = True

    def __init__(self, services: Services, box: Box) -> None:
        self.services = services
        self.box = box
        self.pager = services.pagers.of(box)

    def check(self) -> None:
        if not self.box.exists:  # The kernel then looks the path up again.
            raise Refusal(errno.ESTALE)

    async def settle(self) -> None:
        """Wait until the catalog shows all that has reached the box."""
        self.check()
        await self.services.freshness.wait(self.box)

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        """Refuse the new file, and say in `errors` where files can be written."""
        if name.startswith("ctl.tmp."):  # Claude Code then writes in place, so nothing has failed.
            raise Refusal(errno.EACCES)
        advice = f"write to your own box's outbox/{self.box} to send to {self.box}"
        with self.reporting(name):
            raise Refusal(errno.EACCES, f"files go in outbox/, drafts/ or memory/; {advice}")

    def reporting(self, what: str) -> AbstractContextManager[None]:
        return reporting(self.pager.errors, what)
