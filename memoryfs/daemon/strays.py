"""Files on the bare disk under the mount point, which a mount would hide."""

import errno
import os
import shutil
import stat
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal


def move_aside(home: Home, mount: str) -> Path | None:
    """Empty the mount point, and give the folder that now holds its files, if it had any.

    A folder that has never been this home's mount point may be anyone's, and is refused if it
    has files. So is one on which another filesystem is mounted.
    """
    folder, record = Path(mount), Path(home.last_mount_point)
    path = os.fsencode(os.path.realpath(mount))
    is_recorded = record.exists() and record.read_bytes() == path
    is_ours = is_recorded or folder.resolve() == Path(home.path).resolve() / "mnt"
    entries = list(folder.glob("*"))
    if entries and (folder.resolve().is_mount() or not is_ours):
        advice = "empty it, or set MEMORYFS_MOUNT to an empty folder"
        raise Refusal(errno.ENOTEMPTY, f"a mount would hide the files in {mount}; {advice}")
    if not is_recorded:
        with suppress(OSError):  # The disk may be full.
            record.write_bytes(path)
    if not entries:
        return None
    try:
        return _move(folder, entries, home)
    except OSError as error:
        cause = f"cannot move the files in {mount} aside ({error}); move them, and mount again"
        raise Refusal(errno.EIO, cause) from None


def kept(home: Home) -> set[Path]:
    """List the folders that `move_aside` has made and the user has not deleted yet."""
    return set(Path(home.strays).glob("*"))


def describe(folder: Path) -> str:
    """Tell the user what a folder made by `move_aside` holds, and what to do with it."""
    return (
        f"files that lay under the mount point were moved to {folder}; nothing in them was sent "
        "or saved, so take what you need and delete that folder"
    )


def outboxes_with_files(folder: Path) -> list[Path]:
    """List the outboxes in a folder of strays into which someone has written."""
    return sorted({file.parent for file in folder.glob("*/outbox/*")})


def _move(folder: Path, entries: list[Path], home: Home) -> Path:
    os.makedirs(home.strays, exist_ok=True)
    target = Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=home.strays))
    for entry in (folder.resolve(), *entries):
        # A copy of the tree has read-only folders, and moving one writes to it.
        if stat.S_ISDIR(mode := entry.lstat().st_mode):
            entry.chmod(mode | stat.S_IRWXU)
    for entry in entries:
        shutil.move(entry, target)
    return target
