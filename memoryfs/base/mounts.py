"""What the kernel knows of a mounted tree, and whether its server is too old for this code.

A server names its protocol as the source of its mount. So anyone can read it without a request:
also through a bind of one box, and while the server is frozen.
"""

import os
from contextlib import suppress
from typing import NamedTuple

PROTOCOL = 2  # Raise it when a command needs something that the last release's server lacks.
SOURCE = f"memoryfs-{PROTOCOL}"


class Mounted(NamedTuple):
    """A memoryfs in the kernel's table of mounts. Its server may be dead."""

    protocol: int
    allows_others: bool


def mounted_at(path: str) -> Mounted | None:
    """Describe the memoryfs that `path` is on, or return None if it is on none."""
    with suppress(OSError):
        start = _mount_number(path) + b" "
        with open("/proc/self/mountinfo", "rb") as table:
            line = next((each for each in table if each.startswith(start)), b"")
        if fields := line.partition(b" - fuse.memoryfs ")[2].split():
            source, options = fields
            protocol = int(source.partition(b"-")[2] or 1)  # The first release named none.
            return Mounted(protocol, b"allow_other" in options.split(b","))
    return None


def outdated(path: str) -> str:
    """Say what to run if an older server has mounted `path`, or else return an empty string."""
    if (mounted := mounted_at(path)) and mounted.protocol < PROTOCOL:
        return f"the server of {path} is older than this command; run `memoryfs restart`"
    return ""


def _mount_number(path: str) -> bytes:
    descriptor = os.open(path, os.O_PATH)
    try:
        with open(f"/proc/self/fdinfo/{descriptor}", "rb") as facts:
            return facts.read().partition(b"mnt_id:")[2].partition(b"\n")[0].strip()
    finally:
        os.close(descriptor)
