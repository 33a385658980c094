"""What a node and an open handle can do. Whatever one does not implement is refused."""

import errno
import stat
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from memoryfs.base.refusal import Refusal

Entries = Iterator[tuple[bytes, "Node"]]
_STARTED = time.time_ns()


@dataclass(slots=True)
class Attributes:
    """What `chmod`, `touch` or `truncate` asks for."""

    size: int | None
    mode: int | None
    mtime: int | None
    is_through_handle: bool = False  # The handle's `truncate` is then called too.


class Handle:
    is_cached = False  # whether the kernel may keep the content
    is_seekable = True
    is_mappable = False  # whether it goes through the page cache, as a shared mmap must

    def wake(self) -> None:
        """The bridge replaces this while a reader waits. Call it when `is_ready` may be true."""

    def is_ready(self, reading: bool) -> bool:
        """Whether a read would not block. `reading` is false for a poll."""
        return True

    def gave_up(self) -> None:
        """A read that was not ready has ended without data."""

    async def read(self, offset: int, size: int) -> bytes:
        raise Refusal(errno.EBADF)

    async def write(self, offset: int, data: bytes) -> None:
        raise Refusal(errno.EBADF)

    def truncate(self, size: int) -> None:
        """The file is cut through this handle. Its node has been given the size too."""

    async def flush(self) -> None:
        """One of its descriptors is being closed."""

    async def sync(self) -> None:
        pass

    def release(self) -> None:
        """Its last descriptor was closed. The writer has moved on, so nothing here may wait."""


class Node:
    """A `caller` is the id of the thread that made the request."""

    mode = stat.S_IFREG | 0o400
    size = 0
    mtime = _STARTED  # in nanoseconds
    inode = 0  # given by the bridge, unless the node has a number (see `numbers`)
    has_lasting_name = False  # whether the kernel may keep the name
    has_lasting_attributes = False
    is_transient = False  # made for a lookup, and of no use once it has been closed
    is_spent = False  # the next lookup must give another node

    def check(self) -> None:
        """Bring the attributes up to date, or raise if the node is gone."""

    def size_for(self, caller: int) -> int:
        """Give the size that this caller is to see, after a `check`."""
        return self.size

    async def settle(self) -> None:
        """Wait for whatever the node must show. It comes before each operation."""

    async def refresh(self) -> None:
        """The node was just looked up by name."""

    async def open(self, flags: int, caller: int) -> Handle:
        raise Refusal(errno.EACCES)

    def set_attributes(self, wanted: Attributes) -> None:
        raise Refusal(errno.EPERM)

    def target(self, caller: int) -> str:
        raise Refusal(errno.EINVAL)


class Folder(Node):
    mode = stat.S_IFDIR | 0o700

    def set_attributes(self, wanted: Attributes) -> None:
        """Ignored: uutils' `mkdir` sets the mode of what it has made."""

    def lookup(self, name: str, caller: int) -> Node | None:
        return None

    def entries(self) -> Entries:
        return iter(())

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        raise Refusal(errno.EACCES)

    def make_folder(self, name: str, mode: int) -> Node:
        raise Refusal(errno.EPERM)

    def remove(self, name: str) -> None:
        raise Refusal(errno.EPERM)

    def remove_folder(self, name: str) -> None:
        raise Refusal(errno.EPERM)

    def link(self, node: Node, name: str) -> Node:
        raise Refusal(errno.EPERM)

    def make_special(self, name: str) -> Node:
        """Make a symbolic link, a pipe, a socket or a device."""
        raise Refusal(errno.EPERM)

    def make_file(self, name: str, mode: int) -> Node:
        """Make an empty file without opening it, as `mknod` can."""
        raise Refusal(errno.EPERM)

    async def sync(self) -> None:
        """Bring the folder's names to the disk."""

    def move_in(self, name: str, source: "Folder", node: Node, caller: int) -> None:
        """Rename `node`, of the folder `source`, to `name` here."""
        raise Refusal(errno.EPERM)


class Symlink(Node):
    mode = stat.S_IFLNK | 0o777
    is_transient = True

    def __init__(self, target: Callable[[], str]) -> None:
        self._target = target

    def check(self) -> None:
        self.size = len(self.target(0).encode())

    def target(self, caller: int) -> str:
        return self._target()
