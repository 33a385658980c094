"""A process's first request to the mount, which must not wait for ever on a silent server."""

import _thread  # `threading` would add to the start of every command.
import os
from contextlib import suppress
from functools import cache

from memoryfs.base import mounts

from .errors import CannotLook

_PATIENCE_SECONDS = 5


@cache
def await_answer(path: str, any_version: bool = False) -> None:
    """Return once the filesystem at `path` has given any answer. Raises `CannotLook` if none.

    It raises that for an older server too, which would take a request that it does not know, such
    as held mail, for another.
    """
    unanswered = _thread.allocate_lock()
    unanswered.acquire()

    def ask() -> None:
        with suppress(OSError):
            os.statvfs(path)  # Unlike `stat`, this is never answered from the kernel's cache.
        unanswered.release()

    _thread.start_new_thread(ask, ())  # No timer can end a request to a FUSE server.
    if not unanswered.acquire(timeout=_PATIENCE_SECONDS):
        cause = f"the server of {path} has not answered for {_PATIENCE_SECONDS} s"
        raise CannotLook(f"{cause}; try again, or run `memoryfs doctor` on its host")
    if not any_version and (advice := mounts.outdated(path)):
        raise CannotLook(f"{advice} on its host")
