"""A pyfuse3 server that does no work, and so shows what the requests alone cost.

It has one folder of equal files. As in the mount, the kernel may not cache their names.
"""

import errno
import stat
import sys
from itertools import count

import pyfuse3
import trio

FILES = 20_000
NAME = b"20270104-120000.000000-alice-five-words-of-a-subject-%010d"
TEXT = (b"From: alice".ljust(69) + b"\n") * 1500
LISTING, FIRST_FILE = 2, 3  # inodes


def attributes(inode, mode=stat.S_IFREG, size=500):
    entry = pyfuse3.EntryAttributes()
    entry.st_ino, entry.st_mode, entry.st_size, entry.entry_timeout = inode, mode | 0o700, size, 0
    return entry


class Idle(pyfuse3.Operations):
    """Takes any write to `bob` and drops it. `.list` has 1,500 lines."""

    supports_dot_lookup = False
    inodes = count(FIRST_FILE + FILES)

    async def getattr(self, inode, ctx):
        return attributes(inode, stat.S_IFDIR if inode == pyfuse3.ROOT_INODE else stat.S_IFREG)

    async def lookup(self, parent, name, ctx):
        if name == b".list":
            return attributes(LISTING, size=len(TEXT))
        if not name[-10:].isdigit():
            raise pyfuse3.FUSEError(errno.ENOENT)
        return attributes(FIRST_FILE + int(name[-10:]))

    async def create(self, parent, name, mode, flags, ctx):
        return pyfuse3.FileInfo(direct_io=True), attributes(next(self.inodes), size=0)

    async def open(self, inode, flags, ctx):
        return pyfuse3.FileInfo(inode, direct_io=inode == LISTING)

    async def read(self, fh, off, size):
        return TEXT[off : off + size]

    async def write(self, fh, off, buf):
        return len(buf)

    async def flush(self, fh):
        pass

    async def release(self, fh):
        pass

    async def opendir(self, inode, ctx):
        return inode

    async def readdir(self, fh, start_id, token):
        entry = attributes(0)
        for number in range(start_id, FILES):
            entry.st_ino = FIRST_FILE + number
            if not pyfuse3.readdir_reply(token, NAME % number, entry, number + 1):
                return

    async def releasedir(self, fh):
        pass


if __name__ == "__main__":
    pyfuse3.init(Idle(), sys.argv[1], set())
    try:
        trio.run(pyfuse3.main)
    finally:
        pyfuse3.close()
