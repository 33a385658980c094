"""Where the home and the mount are."""

import os


def home() -> str:
    """Return the folder that holds everything: `MEMORYFS_HOME`, else `~/.memoryfs`."""
    return _absolute(os.environ.get("MEMORYFS_HOME") or "~/.memoryfs")


def mount_point() -> str:
    """Return where the tree is mounted: `MEMORYFS_MOUNT`, else the home's `mnt/`."""
    return _absolute(os.environ.get("MEMORYFS_MOUNT") or os.path.join(home(), "mnt"))


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))
