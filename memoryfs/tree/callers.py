"""What /proc says of the process behind a request."""

import os
import re
from functools import lru_cache

from memoryfs.base import linux

_PF_SIGNALED = 0x400


def read_proc(path: str) -> bytes:
    """Empty if the process is gone."""
    try:
        descriptor = os.open(f"/proc/{path}", os.O_RDONLY)
        try:
            return os.read(descriptor, 65536)
        finally:
            os.close(descriptor)
    except OSError:
        return b""


@lru_cache(1)  # One send asks three times.
def process_of(thread: int) -> int:
    try:
        os.close(linux.pidfd_open(thread))  # Far cheaper than /proc, and works only for a process.
    except OSError:
        found = re.search(rb"\nTgid:\s*(\d+)", read_proc(f"{thread}/status"))
        return int(found[1]) if found else thread
    return thread


def is_dying_of_signal(process: int) -> bool:
    fields = read_proc(f"{process}/stat").rpartition(b") ")[2].split(None, 7)
    return bool(fields) and bool(int(fields[6]) & _PF_SIGNALED)
