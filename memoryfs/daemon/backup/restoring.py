"""Making a new home from a backup."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes import moving
from memoryfs.daemon.backup import archive
from memoryfs.triggers.relay import mark_restored


def require_vacant(home: Home) -> None:
    """Refuse unless a restore may put a home at this path."""
    path, advice = Path(home.path), "set MEMORYFS_HOME to a new folder"
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        cause = f"{path} is not empty, and a restore overwrites nothing"
        raise Refusal(errno.EEXIST, f"{cause}; unmount it and move it away, or {advice}")
    if path.resolve().is_mount():
        raise Refusal(errno.EBUSY, f"{path} is a mount point; {advice} inside it")


def restore(file: Path, home: Home, progress: Progress) -> dict[str, str]:
    """Unpack a backup beside the home's place, and move it there once it is whole and on disk.

    Returns the maildirs that were attached and are not on this machine, by box.
    """
    place = Path(home.path).resolve()
    place.parent.mkdir(parents=True, exist_ok=True)
    new = Home(tempfile.mkdtemp(prefix=f"{place.name}.restoring-", dir=place.parent))
    try:
        archive.read(file, progress, into=new.path)
        new.prepare()
        detached = moving.settle_in(new)
        mark_restored(new)
        os.sync()  # One sync for each of a million files would take an hour.
        require_vacant(home)
        os.rename(new.path, place)  # This fails rather than replace a folder that holds anything.
    finally:
        shutil.rmtree(new.path, ignore_errors=True)
    return detached
