"""members/: the boxes that get a copy of a box's mail."""

import stat

from memoryfs.boxes.box import Box
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.node import Attributes, Entries, Handle, Node


class Member(Node, Handle):
    """An empty file in `members/` that stands for one member."""

    mode = stat.S_IFREG | 0o600
    is_transient = True

    async def open(self, flags: int, caller: int) -> Handle:
        return self

    async def read(self, offset: int, size: int) -> bytes:
        return b""

    async def write(self, offset: int, data: bytes) -> None:
        """`echo > members/bob` joins as `touch` does."""

    def set_attributes(self, wanted: Attributes) -> None:
        pass


class Members(BoxFolder):
    """The folder `members/`. Making a file there joins a box, and removing it undoes that."""

    def lookup(self, name: str, caller: int) -> Node | None:
        member = self.services.boxes.get(name)
        return self._file(member) if member and member in self.box.members else None

    def entries(self) -> Entries:
        return ((box.name.encode(), self._file(box)) for box in sorted(self.box.members, key=str))

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        with self.reporting("members"):
            member = self.services.boxes.named(name)
            self.services.boxes.join(self.box, member)
        return self._file(member), self._file(member)

    def remove(self, name: str) -> None:
        self.services.boxes.leave(self.box, self.services.boxes.named(name))

    def _file(self, member: Box) -> Member:
        return self.services.keep((self, member), Member)
