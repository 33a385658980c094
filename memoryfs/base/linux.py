"""System calls that `os` lacks: in every Python, or in those that are built for an old libc."""

import ctypes
import os

_libc = ctypes.CDLL(None, use_errno=True)
_PIDFD_OPEN = 434  # the same on every architecture; libc names it only since 2.36
_MFD_CLOEXEC = 1


def pidfd_open(pid: int) -> int:
    """Open a descriptor that becomes readable when the process ends."""
    return _checked(_libc.syscall(_PIDFD_OPEN, pid, 0))


def memfd_create(name: str) -> int:
    """Open a new file that exists only in memory."""
    return _checked(_libc.memfd_create(name.encode(), _MFD_CLOEXEC))


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
