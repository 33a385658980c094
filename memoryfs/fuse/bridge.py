"""From the kernel's requests to the tree's nodes."""

import errno
import logging
import os
import select
import sqlite3
import stat
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from functools import wraps
from itertools import count
from typing import Any, ParamSpec, TypeVar, cast

import pyfuse3
import trio
from pyfuse3 import EntryAttributes, FileInfo, FUSEError, RequestContext

from memoryfs.attention.causes import Request, begin_request
from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.catalog.catalog import is_damage
from memoryfs.fuse.handles import OpenFile, OpenFolder
from memoryfs.fuse.inodes import Inodes
from memoryfs.fuse.signals import Signals
from memoryfs.runtime import time_slices
from memoryfs.tree.inode_numbers import NUMBERED
from memoryfs.tree.node import Attributes, Folder, Handle, Node
from memoryfs.tree.root import Root

log = logging.getLogger(__name__)

P = ParamSpec("P")
T = TypeVar("T")

_LASTING_SECONDS = 3600
_TRIM_SECONDS = 5
_NAME_BYTES = 255
# The kernel takes inode 0 for ENOENT. Each send meets that twice, and an exception costs more.
_NO_SUCH_NAME = EntryAttributes()
_NO_SUCH_NAME.entry_timeout = 0


def _handler(method: Callable[P, Awaitable[T]]) -> Callable[P, Coroutine[Any, Any, T]]:
    """Turn a method's exceptions into errnos, and remember the cause for the caller.

    Any other exception than FUSEError would end pyfuse3's main loop.
    """

    @wraps(method)
    async def translating(*args: P.args, **keywords: P.kwargs) -> T:
        request = begin_request()
        try:
            return await method(*args, **keywords)
        except (FUSEError, OSError) as error:
            code = error.errno or errno.EIO
        except Refusal as refusal:
            code = refusal.code
        except Exception as error:
            if isinstance(error, sqlite3.Error) and is_damage(error):
                raise  # The server starts again, with a new catalog.
            log.exception("%s failed", method.__name__)
            code = errno.EIO
        cast(Bridge, args[0]).remember_refusal(args[1:], code, request)
        raise FUSEError(code)

    return translating


class Bridge(pyfuse3.Operations):
    """Answers the kernel's requests by calling the tree's nodes and handles."""

    supports_dot_lookup = False

    def __init__(self, root: Root) -> None:
        super().__init__()
        self._inodes = Inodes(root)
        self._home = root.services.home
        self._mount = root.services.mount
        self._causes = root.services.causes
        self._errors = root.services.root_errors
        self._files: dict[int, OpenFile] = {}
        self._folders: dict[int, tuple[Folder, OpenFolder]] = {}
        self._numbers = count(1)
        self._signals = Signals()
        self._owner = os.getuid(), os.getgid()
        self._listed = self._blank()
        self.releases = 0

    async def keep_up(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._signals.run)
            while True:
                await trio.sleep(_TRIM_SECONDS)
                self._inodes.trim({file.inode for file in self._files.values()})

    def fail_readers(self) -> None:
        for file in self._files.values():
            file.failure = Refusal(errno.ENOTCONN)
            file.wake()

    def remember_refusal(self, arguments: Sequence[Any], code: int, request: Request) -> None:
        """Keep a cause for the calling thread or, as reads and writes name none, the opener."""
        if isinstance(arguments[-1], RequestContext):
            self._causes.refused(arguments[-1].pid, code, request)
        elif file := self._files.get(arguments[0]):
            self._causes.refused(file.opener, code, request)

    def _blank(self) -> EntryAttributes:
        entry = EntryAttributes()
        entry.st_uid, entry.st_gid = self._owner
        return entry

    def _fill(self, entry: EntryAttributes, node: Node) -> EntryAttributes:
        entry.st_ino = node.inode or self._inodes.number(node)
        entry.st_mode = node.mode
        entry.st_size = size = node.size
        entry.st_blocks = (size + 511) >> 9
        entry.st_mtime_ns = entry.st_ctime_ns = entry.st_atime_ns = node.mtime
        entry.entry_timeout = _LASTING_SECONDS if node.has_lasting_name else 0
        entry.attr_timeout = _LASTING_SECONDS if node.has_lasting_attributes else 0
        return entry

    def _attributes(self, node: Node, caller: int) -> EntryAttributes:
        node.check()
        entry = self._fill(self._blank(), node)
        entry.st_size = node.size_for(caller)
        return entry

    def _entry(self, node: Node, caller: int = 0) -> EntryAttributes:
        entry = self._attributes(node, caller)
        self._inodes.looked_up(node)
        return entry

    async def _folder(self, inode: int) -> Folder:
        folder = self._inodes[inode]
        if not isinstance(folder, Folder):
            raise FUSEError(errno.ENOTDIR)
        await folder.settle()
        return folder

    def _check_room(self) -> None:
        if len(self._files) + len(self._folders) >= limits.OPEN_HANDLES:
            self._errors.add("open", f"the mount allows {limits.OPEN_HANDLES} open handles at most")
            raise FUSEError(errno.ENFILE)

    def _opened(self, node: Node, handle: Handle, flags: int, opener: int) -> FileInfo:
        number: Any = next(self._numbers)
        self._files[number] = OpenFile(node.inode, handle, flags, opener)
        cached = handle.is_cached
        direct = not (cached or handle.is_mappable)
        return FileInfo(number, direct, keep_cache=cached, nonseekable=not handle.is_seekable)

    @_handler
    async def lookup(self, parent: int, name: bytes, ctx: RequestContext) -> EntryAttributes:
        node = (await self._folder(parent)).lookup(os.fsdecode(name), ctx.pid)
        if not node:
            return _NO_SUCH_NAME
        await node.refresh()
        return self._entry(node, ctx.pid)

    async def forget(self, inode_list: Sequence[tuple[int, int]]) -> None:
        for inode, lookups in inode_list:
            self._inodes.forget(inode, lookups)

    @_handler
    async def getattr(self, inode: int, ctx: RequestContext) -> EntryAttributes:
        return self._attributes(self._inodes[inode], ctx.pid)

    @_handler
    async def setattr(
        self,
        inode: int,
        attr: EntryAttributes,
        fields: pyfuse3.SetattrFields,
        fh: int | None,
        ctx: RequestContext,
    ) -> EntryAttributes:
        node = self._inodes[inode]
        size = attr.st_size if fields.update_size else None
        mode = attr.st_mode if fields.update_mode else None
        mtime = attr.st_mtime_ns if fields.update_mtime else None
        node.set_attributes(Attributes(size, mode, mtime, is_through_handle=fh in self._files))
        if size is not None and fh in self._files:
            self._files[fh].handle.truncate(size)
        return self._attributes(node, ctx.pid)

    async def access(self, inode: int, mode: int, ctx: RequestContext) -> bool:
        return True  # or `rm` would ask about each read-only message

    @_handler
    async def readlink(self, inode: int, ctx: RequestContext) -> Any:
        return os.fsencode(self._inodes[inode].target(ctx.pid))

    @_handler
    async def statfs(self, ctx: RequestContext) -> pyfuse3.StatvfsData:
        disk = os.statvfs(self._home.path)
        data = pyfuse3.StatvfsData()
        for name in ("bsize", "frsize", "blocks", "bfree", "bavail", "files", "ffree", "favail"):
            setattr(data, f"f_{name}", getattr(disk, f"f_{name}"))
        data.f_namemax = _NAME_BYTES
        return data

    @_handler
    async def mkdir(self, parent: int, name: bytes, mode: int, ctx: object) -> EntryAttributes:
        return self._entry((await self._folder(parent)).make_folder(os.fsdecode(name), mode))

    @_handler
    async def unlink(self, parent: int, name: bytes, ctx: RequestContext) -> None:
        (await self._folder(parent)).remove(os.fsdecode(name))

    @_handler
    async def rmdir(self, parent: int, name: bytes, ctx: RequestContext) -> None:
        (await self._folder(parent)).remove_folder(os.fsdecode(name))

    @_handler
    async def link(self, inode: int, parent: int, name: bytes, ctx: object) -> EntryAttributes:
        folder = await self._folder(parent)
        return self._entry(folder.link(self._inodes[inode], os.fsdecode(name)))

    @_handler
    async def symlink(self, parent: int, name: bytes, to: bytes, ctx: object) -> EntryAttributes:
        return self._entry((await self._folder(parent)).make_special(os.fsdecode(name)))

    @_handler
    async def mknod(
        self, parent: int, name: bytes, mode: int, device: int, ctx: object
    ) -> EntryAttributes:
        folder = await self._folder(parent)
        if stat.S_ISREG(mode):
            return self._entry(folder.make_file(os.fsdecode(name), mode))
        return self._entry(folder.make_special(os.fsdecode(name)))

    @_handler
    async def rename(
        self, old: int, name: bytes, new: int, new_name: bytes, flags: int, ctx: RequestContext
    ) -> None:
        if flags & ~pyfuse3.RENAME_NOREPLACE:  # which the kernel has checked
            raise FUSEError(errno.EINVAL)
        source = await self._folder(old)
        target = await self._folder(new)
        if not (node := source.lookup(os.fsdecode(name), ctx.pid)):
            raise FUSEError(errno.ENOENT)
        target.move_in(os.fsdecode(new_name), source, node, ctx.pid)

    @_handler
    async def opendir(self, inode: int, ctx: RequestContext) -> Any:
        self._check_room()
        folder = await self._folder(inode)
        number = next(self._numbers)
        self._folders[number] = folder, OpenFolder(folder)
        return number

    @_handler
    async def readdir(self, fh: int, start_id: int, token: pyfuse3.ReaddirToken) -> None:
        if start_id:
            await time_slices.let_sends_pass()
        fill = self._fill  # Local names are faster, and this loop runs for every entry.
        entry = self._listed
        looked_up = self._inodes.looked_up
        _, listing = self._folders[fh]
        for position, (name, node) in enumerate(listing.resume(start_id), start_id + 1):
            if not pyfuse3.readdir_reply(token, name, fill(entry, node), position):
                return
            if node.inode < NUMBERED:
                looked_up(node)

    async def releasedir(self, fh: int) -> None:
        del self._folders[fh]

    @_handler
    async def fsyncdir(self, fh: int, datasync: bool) -> None:
        folder, _ = self._folders[fh]
        await folder.sync()

    @_handler
    async def create(
        self, parent: int, name: bytes, mode: int, flags: int, ctx: RequestContext
    ) -> tuple[FileInfo, EntryAttributes]:
        self._check_room()
        node, handle = (await self._folder(parent)).create(os.fsdecode(name), mode, flags, ctx.pid)
        if not node.size:  # A new file that has a size has given an upper bound.
            node.check()
        entry = self._fill(self._blank(), node)
        self._inodes.looked_up(node)
        return self._opened(node, handle, flags, ctx.pid), entry

    @_handler
    async def open(self, inode: int, flags: int, ctx: RequestContext) -> FileInfo:
        self._check_room()
        node = self._inodes[inode]
        return self._opened(node, await node.open(flags, ctx.pid), flags, ctx.pid)

    @_handler
    async def read(self, fh: int, off: int, size: int) -> bytes:
        file = self._files[fh]
        if not file.handle.is_ready(True):
            try:
                await file.wait(self._signals, self._mount)
            except Refusal:
                file.handle.gave_up()
                raise
        return await file.handle.read(off, size)

    @_handler
    async def poll(
        self, inode: int, fh: int, poll_handle: pyfuse3.PollHandle | None, ctx: RequestContext
    ) -> int:
        if self._files[fh].is_readable(poll_handle):
            return select.POLLOUT | select.POLLIN
        return select.POLLOUT

    @_handler
    async def write(self, fh: int, off: int, buf: bytes) -> int:
        await self._files[fh].handle.write(off, buf)
        return len(buf)

    @_handler
    async def flush(self, fh: int) -> None:
        await self._files[fh].handle.flush()

    @_handler
    async def fsync(self, fh: int, datasync: bool) -> None:
        await self._files[fh].handle.sync()

    @_handler
    async def release(self, fh: int) -> None:
        self.releases += 1
        self._files.pop(fh).handle.release()
