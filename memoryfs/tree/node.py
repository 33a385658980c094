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
    """The changes that `chmod`, `touch` or `truncate` asks for. None means unchanged."""

    size: int | None
    mode: int | None
    mtime: int | None
    is_through_handle: bool = False  # The handle's `truncate` is then called too.


class Handle:
    """One open of a file, from `open` until its last descriptor is closed."""

    is_cached = False  # whether the kernel may keep the content
    is_seekable = True
    is_mappable = False  # whether it goes through the page cache, as a shared mmap must

    def is_ready(self, reading: bool) -> bool:
        """Whether a read would not block. `reading` is false for a poll."""
        return True

    def gave_up(self) -> None:
        """Hear that a read which had to wait has ended without data."""

    async def read(self, offset: int, size: int) -> bytes:
        raise Refusal(errno.EBADF)

    async def write(self, offset: int, data: bytes) -> None:
        raise Refusal(errno.EBADF)

    def truncate(self, size: int) -> None:
        """Cut or extend the file through this handle, after the node's `set_attributes`."""

    async def flush(self) -> None:
        """Hear that a descriptor is being closed. It can happen many times for one open."""

    async def sync(self) -> None:
        """Wait until what was written is on disk, as `fsync` asks."""

    def release(self) -> None:
        """Clean up after the last close. The program has moved on, so nothing here may wait."""


class Node:
    """A file, folder or link of the mount.

    In every method, `caller` is the id of the thread that made the request, or 0 if unknown.
    """

    mode = stat.S_IFREG | 0o400
    size = 0
    mtime = _STARTED  # in nanoseconds
    inode = 0  # given by the bridge, unless the node has a number (see inode_numbers.py)
    has_lasting_name = False  # whether the kernel may cache the name
    has_lasting_attributes = False  # whether the kernel may cache the size, mode and time
    is_transient = False  # made for a lookup, and of no use once it has been closed
    is_spent = False  # the next lookup must give another node

    def check(self) -> None:
        """Bring the attributes up to date, or raise if the node is gone."""

    def size_for(self, caller: int) -> int:
        """Give the size that this caller is to see, after a `check`."""
        return self.size

    async def settle(self) -> None:
        """Wait until the node is up to date. Called before each operation on a folder's names."""

    async def refresh(self) -> None:
        """Prepare the content. Called each time the node is looked up by name."""

    async def open(self, flags: int, caller: int) -> Handle:
        raise Refusal(errno.EACCES)

    def set_attributes(self, wanted: Attributes) -> None:
        raise Refusal(errno.EPERM)

    def target(self, caller: int) -> str:
        """Return the path to which a symbolic link points."""
        raise Refusal(errno.EINVAL)


class Folder(Node):
    """A node that holds other nodes. By default it is empty and refuses every change."""

    mode = stat.S_IFDIR | 0o700

    def set_attributes(self, wanted: Attributes) -> None:
        """Accept and ignore the change, as uutils' `mkdir` sets the mode of what it has made."""

    def lookup(self, name: str, caller: int) -> Node | None:
        """Return the node with this name, or None if there is none."""
        return None

    def entries(self) -> Entries:
        """Yield the names and nodes that a listing shows."""
        return iter(())

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        """Make a file and open it."""
        raise Refusal(errno.EACCES)

    def make_folder(self, name: str, mode: int) -> Node:
        raise Refusal(errno.EPERM)

    def remove(self, name: str) -> None:
        raise Refusal(errno.EPERM)

    def remove_folder(self, name: str) -> None:
        raise Refusal(errno.EPERM)

    def link(self, node: Node, name: str) -> Node:
        """Give `node` another name here, as `ln` does."""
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
    """A symbolic link whose target is worked out each time it is read."""

    mode = stat.S_IFLNK | 0o777
    is_transient = True

    def __init__(self, target: Callable[[], str]) -> None:
        self._target = target

    def check(self) -> None:
        self.size = len(self.target(0).encode())

    def target(self, caller: int) -> str:
        return self._target()
