"""Telling from a maildir's folders, without listing them, whether it has changed."""

import os
import time

from memoryfs.boxes.box import Box

PARTS = (b"new/", b"cur/")
NO_FOLDERS = "none"


def signature_of(box: Box, origin: int) -> tuple[str, int]:
    """Give a text that differs after any change to a maildir, and the time of the last change."""
    path = box.maildirs[origin]
    try:
        new, cur = (os.stat(path + b"/" + part) for part in PARTS)
    except OSError:
        return str(time.time_ns()) if os.path.lexists(path) else NO_FOLDERS, 0
    signature = f"{new.st_ino} {new.st_ctime_ns} {cur.st_ino} {cur.st_ctime_ns}"
    return signature, max(new.st_ctime_ns, cur.st_ctime_ns)
