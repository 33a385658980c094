"""Ordinary writable folders, kept on disk: drafts/, scratch files in outbox/, and memory/.

No link can be made here, so no path that the server opens leads out of the folder.
"""

import errno
import os
import stat
from contextlib import suppress
from pathlib import Path
from typing import NoReturn, Protocol
from weakref import WeakValueDictionary

import trio

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.formats.compose import write_all
from memoryfs.runtime import syncer
from memoryfs.runtime.quota import Quota
from memoryfs.tree.folders import reporting
from memoryfs.tree.node import Attributes, Entries, Folder, Handle, Node
from memoryfs.tree.services import Services

WRITING = os.O_ACCMODE | os.O_CREAT | os.O_TRUNC  # Any of these flags makes an open a writer.


class Area:
    """One writable folder of a box, with all that is below it and the limits on it.

    The nodes tell their area of each change, so that a subclass can keep a history.
    """

    def __init__(self, services: Services, box: Box, name: str, quota: Quota | None = None) -> None:
        self.box = box
        self.name = name
        self.errors = services.pagers.of(box).errors
        self.home = services.home.path
        self._quota = quota or Quota()

    @property
    def root(self) -> str:
        return f"{self.box.folders}/{self.name}"

    def allow(self, size: int, growth: int, files: int = 0) -> None:
        """Refuse if a file may not grow by `growth` to `size`."""
        with reporting(self.errors, self.name):
            self.check_size(size)
            self._quota.charge(self.root, growth, files)

    def check_path(self, path: Path) -> None:
        if len(path.parts) > limits.FOLDER_DEPTH or len(bytes(path)) > limits.PATH_BYTES:
            most = f"{limits.FOLDER_DEPTH} folders deep and {limits.PATH_BYTES} bytes long"
            with reporting(self.errors, self.name):
                raise Refusal(errno.ENAMETOOLONG, f"a path may be {most} at most")

    def check_access(self) -> None:
        """Refuse if the box has lost the area, in which it may still hold a file or a folder."""
        if not self.box.exists:
            raise Refusal(errno.ESTALE)

    def check_change(self, path: str) -> None:
        """Refuse if what is at `path` may not be made, changed, moved or removed."""

    def check_size(self, size: int) -> None:
        """Refuse if one file may not be this large. By default only the quota limits it."""

    def new_file(self, parent: "DiskFolder", name: str) -> "DiskFile":
        return DiskFile(parent, name)

    def saved(self, path: str) -> None:
        """Hear that a file has new content. A refusal raised here can still reach the writer."""

    def changed(self, path: str, mtime: int = 0) -> None:
        """Hear that a file was made, written or removed.

        For a removed file, `mtime` is the time that it had.
        """

    async def catch_up(self, path: str = "") -> None:
        """Wait for the work that changes have left. Refuse if that for `path` has failed."""

    async def sync(self) -> None:
        """Wait until what the area keeps beside its files is on disk."""

    def moved(self, old: str, new: str) -> None:
        """Hear that a file or folder was renamed within the area."""


class PendingSend(Protocol):
    """A send that waits for a file's writers, as the file was moved to outbox/ while open."""

    def flush(self, opener: int) -> None:
        """Hear that a writer is closing a descriptor."""

    def send(self) -> None:
        """Send the file, now that its last writer has closed it."""


class OnDisk(Node):
    """A file or folder of an area. Once it is removed it has no parent, but may still be open."""

    def __init__(self, parent: "DiskFolder | None", name: str) -> None:
        self.parent = parent
        self.name = name

    @property
    def area(self) -> Area:
        if not self.parent:
            raise Refusal(errno.ENOENT)
        return self.parent.area

    @property
    def relative(self) -> str:
        """The path from the top of the area."""
        return os.path.join(self.parent.relative, self.name) if self.parent else ""

    @property
    def path(self) -> str:
        return f"{self.area.root}/{self.relative}"

    def place(self) -> str | int | None:
        """Return a path or a descriptor that reaches the content, or None if it is gone."""
        return self.path if self.parent else None

    def check(self) -> None:
        if (place := self.place()) is not None:
            status = os.stat(place)
            self.mode = status.st_mode
            self.size = status.st_size
            self.mtime = status.st_mtime_ns

    def set_attributes(self, wanted: Attributes) -> None:
        if (place := self.place()) is None:
            return
        self.check_change()
        if wanted.mode is not None:  # The server must keep its own access.
            os.chmod(place, wanted.mode & 0o777 | (0o700 if isinstance(self, Folder) else 0o600))
        if wanted.mtime is not None:
            os.utime(place, ns=(wanted.mtime, wanted.mtime))

    def check_change(self) -> None:
        """Refuse if the area does not let this node be changed, moved or removed."""
        if self.parent:
            self.area.check_change(self.relative)

    def before_move(self, caller: int) -> None:
        """Hear that this node is about to be renamed."""

    def replaced_by(self, node: "OnDisk") -> None:
        """Hear that another node has been renamed over this one."""

    def is_being_written(self) -> bool:
        return False

    def detach(self) -> None:
        """Take the node out of its folder, because its name is gone."""
        if self.parent:
            self.parent.children.pop(self.name, None)
        self.parent = None


class DiskFile(OnDisk):
    """An ordinary file of an area. All its handles share one descriptor, and so one content."""

    def __init__(self, parent: "DiskFolder", name: str) -> None:
        super().__init__(parent, name)
        self.descriptor: int | None = None
        self._handles = 0
        self.writers = 0
        self.pending_send: PendingSend | None = None

    def place(self) -> str | int | None:
        return super().place() if self.descriptor is None else self.descriptor

    async def open(self, flags: int, caller: int) -> Handle:
        return self.open_now(flags, caller)

    def is_being_written(self) -> bool:
        return bool(self.writers)

    def hold(self) -> None:
        """Keep the content within reach until `let_go`, whatever becomes of its name."""
        if self.descriptor is None:
            self.descriptor = os.open(self.path, os.O_RDWR | os.O_NOFOLLOW)
        self._handles += 1

    def let_go(self) -> None:
        self._handles -= 1
        if not self._handles and self.descriptor is not None:
            os.close(self.descriptor)
            self.descriptor = None

    def new_handle(self, flags: int, caller: int) -> Handle:
        self.hold()
        handle = DiskHandle(self, flags, caller)
        if handle.writes:
            self.writers += 1
        return handle

    def open_now(self, flags: int, caller: int) -> Handle:
        """Open the file without waiting, for callers that are not async."""
        handle = self.new_handle(flags, caller)
        try:
            if flags & os.O_TRUNC:
                handle.truncate(0)
        except BaseException:
            handle.release()
            raise
        return handle

    def writable(self) -> int:
        assert self.descriptor is not None
        return self.descriptor

    def write(self, offset: int | None, data: bytes) -> None:
        """Write at `offset`, or at the end if it is None."""
        self.check()
        offset = self.size if offset is None else offset
        self._allow(offset + len(data))
        write_all(self.writable(), data, offset)

    def resize(self, size: int) -> None:
        self.check()
        self._allow(size)
        os.ftruncate(self.writable(), size)

    def set_attributes(self, wanted: Attributes) -> None:
        if wanted.size is not None and not wanted.is_through_handle:
            handle = self.open_now(os.O_WRONLY, 0)
            try:
                self.resize(wanted.size)
            finally:
                handle.release()
        super().set_attributes(wanted)

    def closed(self, handle: "DiskHandle") -> None:
        if handle.writes:
            self.writers -= 1
        try:
            self.check()
            if handle.writes and not self.writers:
                if self.pending_send:
                    self.pending_send.send()
                else:
                    self.save()
        finally:
            self.let_go()

    def save(self) -> None:
        """Make the file at `path` hold what was written."""
        if self.parent:
            self.area.changed(self.relative)

    def _allow(self, size: int) -> None:
        if size > self.size and self.parent:
            self.area.allow(size, size - self.size)
        elif size > max(self.size, limits.MESSAGE_BYTES):  # No quota counts a file with no name.
            raise Refusal(errno.EFBIG)


class DiskHandle(Handle):
    """One open of a `DiskFile`."""

    def __init__(self, file: DiskFile, flags: int, opener: int) -> None:
        self._file = file
        self._appends = bool(flags & os.O_APPEND)
        self._opener = opener
        self.writes = bool(flags & WRITING)
        # The kernel would write a mapped page back through an appender, and so to the end.
        self.is_mappable = not self._appends and flags & os.O_ACCMODE != os.O_WRONLY

    async def read(self, offset: int, size: int) -> bytes:
        assert self._file.descriptor is not None
        return os.pread(self._file.descriptor, size, offset)

    async def write(self, offset: int, data: bytes) -> None:
        self._file.write(None if self._appends else offset, data)

    def truncate(self, size: int) -> None:
        self._file.resize(size)

    async def flush(self) -> None:
        if self.writes and self._file.pending_send:
            self._file.pending_send.flush(self._opener)

    async def sync(self) -> None:
        assert self._file.descriptor is not None
        with open(os.dup(self._file.descriptor), "rb") as file:
            await trio.to_thread.run_sync(os.fsync, file)

    def release(self) -> None:
        self._file.closed(self)


class DiskFolder(OnDisk, Folder):
    """A folder of an area, which mirrors a folder on disk."""

    def __init__(self, parent: "DiskFolder | None", name: str) -> None:
        super().__init__(parent, name)
        self.children: WeakValueDictionary[str, OnDisk] = WeakValueDictionary()

    async def settle(self) -> None:
        self.area.check_access()

    def lookup(self, name: str, caller: int) -> Node | None:
        try:
            mode = os.lstat(f"{self.path}/{name}").st_mode
        except FileNotFoundError:
            return None
        if not (stat.S_ISDIR(mode) or stat.S_ISREG(mode)):
            return None
        node = self.children.get(name)
        if not node or isinstance(node, DiskFolder) != stat.S_ISDIR(mode):
            self._forget(name)
            make = DiskFolder if stat.S_ISDIR(mode) else self.area.new_file
            node = self.children[name] = make(self, name)
        return node

    def entries(self) -> Entries:
        for name in sorted(os.listdir(self.path)) if os.path.isdir(self.path) else ():
            if node := DiskFolder.lookup(self, name, 0):
                node.check()
                yield os.fsencode(name), node

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        node = self._new_file(name, mode)
        return node, node.open_now(flags | os.O_CREAT, caller)

    def make_file(self, name: str, mode: int) -> Node:
        if self.area.name == "outbox":  # A name there is a recipient.
            raise Refusal(errno.EPERM)
        node = self._new_file(name, mode)
        self.area.changed(node.relative)
        return node

    def make_special(self, name: str) -> Node:
        self._refuse(name, "symbolic links, pipes, sockets and devices cannot be made here")

    def link(self, node: Node, name: str) -> Node:
        self._refuse(name, "hard links cannot be made here; copy the file instead")

    async def sync(self) -> None:
        # The folders above it were made on demand, and it is lost if their names are.
        folder, home = Path(self.path), self.area.home
        for each in (folder, *folder.parents):
            if each.is_relative_to(home):
                with suppress(FileNotFoundError):
                    await trio.to_thread.run_sync(syncer.sync, bytes(each))
        await self.area.sync()

    def is_being_written(self) -> bool:
        return any(node.is_being_written() for node in self.children.values())

    def detach(self) -> None:
        for node in list(self.children.values()):
            node.detach()
        super().detach()

    def make_folder(self, name: str, mode: int) -> Node:
        os.mkdir(self._prepare_path(name), mode & 0o777 | 0o700)
        node = self.children[name] = DiskFolder(self, name)
        return node

    def remove(self, name: str) -> None:
        self.area.check_change(os.path.join(self.relative, name))
        mtime = os.lstat(f"{self.path}/{name}").st_mtime_ns
        os.unlink(f"{self.path}/{name}")
        self._forget(name)
        self.area.changed(os.path.join(self.relative, name), mtime)

    def remove_folder(self, name: str) -> None:
        self.area.check_change(os.path.join(self.relative, name))
        os.rmdir(f"{self.path}/{name}")
        self._forget(name)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        if not isinstance(node, OnDisk) or not node.parent:
            raise Refusal(errno.EPERM)
        node.check_change()
        node.before_move(caller)
        if isinstance(node, DiskFolder):
            for below in Path(node.path).rglob("*"):
                self.area.check_path(Path(self.relative, name, below.relative_to(node.path)))
        if node.area is self.area:
            self._rename(node, name)
        else:
            self._take_from_other_area(node, name)

    def known(self, path: str) -> OnDisk | None:
        """Return the node at this path below the folder, if one is in use."""
        name, _, rest = path.partition("/")
        node = self.children.get(name)
        if not rest:
            return node
        return node.known(rest) if isinstance(node, DiskFolder) else None

    def adopt(self, node: OnDisk, name: str) -> None:
        """Give a node of this area the name that it has just got on disk."""
        assert node.parent
        node.parent.children.pop(node.name, None)
        replaced = self.children.get(name)
        self._forget(name)
        node.parent = self
        node.name = name
        self.children[name] = node
        if replaced:
            replaced.replaced_by(node)

    def _rename(self, node: OnDisk, name: str) -> None:
        old = node.relative
        os.rename(node.path, self._prepare_path(name, files=0))
        self.adopt(node, name)
        self.area.moved(old, node.relative)

    def _take_from_other_area(self, node: OnDisk, name: str) -> None:
        if node.is_being_written():
            raise Refusal(errno.EXDEV)  # `mv` then copies
        area = node.area
        old = node.relative
        top = Path(node.path)
        moving = {path.relative_to(top): path.lstat() for path in (top, *top.rglob("*"))}
        files = {path: status for path, status in moving.items() if stat.S_ISREG(status.st_mode)}
        sizes = [status.st_size for status in files.values()]
        self.area.allow(max(sizes, default=0), sum(sizes), len(moving))
        os.rename(top, self._prepare_path(name, files=0))
        node.detach()
        replaced = self.children.get(name)
        self._forget(name)
        if replaced and (arrived := DiskFolder.lookup(self, name, 0)):
            assert isinstance(arrived, OnDisk)
            replaced.replaced_by(arrived)
        for path, status in files.items():
            self.area.changed(str(Path(self.relative, name, path)))
            area.changed(str(Path(old, path)), status.st_mtime_ns)

    def _new_file(self, name: str, mode: int) -> DiskFile:
        os.close(
            os.open(self._prepare_path(name), os.O_CREAT | os.O_NOFOLLOW, mode & 0o777 | 0o600)
        )
        self._forget(name)  # A purged file may still be open.
        node = self.children[name] = self.area.new_file(self, name)
        return node

    def _refuse(self, name: str, cause: str) -> NoReturn:
        with reporting(self.area.errors, os.path.join(self.area.name, self.relative, name)):
            raise Refusal(errno.EPERM, cause)

    def _prepare_path(self, name: str, files: int = 1) -> str:
        """Check that the limits allow this new name, and return its path on disk."""
        self.area.check_change(os.path.join(self.relative, name))
        os.makedirs(self.area.root, exist_ok=True)
        self.area.check_path(Path(self.relative, name))
        self.area.allow(size=0, growth=0, files=files)
        return f"{self.path}/{name}"

    def _forget(self, name: str) -> None:
        if node := self.children.get(name):
            node.detach()


class AreaFolder(DiskFolder):
    """The top of an area. Its folder on disk is made when it is first needed."""

    has_lasting_name = True
    has_lasting_attributes = True

    def __init__(self, area: Area) -> None:
        super().__init__(None, "")
        self._area = area

    @property
    def area(self) -> Area:
        return self._area
