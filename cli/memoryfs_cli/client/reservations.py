"""Reserving files of a repository, so that other sessions do not edit them."""

import os
import re
from typing import TypedDict

from .box import Box
from .errors import Refused


class Reservation(TypedDict):
    """A file or folder that a session has reserved. `path` starts at the repository's root."""

    path: str
    box: str
    why: str
    time: str


class Reservations:
    """A session's reservations. A path is absolute, or starts at the repository's root."""

    def __init__(self, box: Box) -> None:
        self._box = box

    def reserve(self, *paths: str, why: str = "") -> None:
        """Reserve all these files or folders. Raises `Refused` if one overlaps another's."""
        self._box.control("reserve", *map(_as_word, paths), "--", *why.split())

    def release(self, *paths: str) -> None:
        """End this box's reservations at or below these paths, or all of them."""
        self._box.control("release", *map(_as_word, paths))

    def all(self) -> list[Reservation]:
        """List every reservation in the project, by path."""
        return self._box.rows("reserved.json")


def worktree_of(folder: str) -> str | None:
    """Return the root of the checkout that holds an absolute path, or None if none does."""
    while not os.path.lexists(f"{folder}/.git"):
        if folder == "/":
            return None
        folder = os.path.dirname(folder)
    return folder


def _as_word(path: str) -> str:
    """Write a path as one word of a `ctl` line."""
    if not path:
        raise Refused("an empty path names no file")
    return re.sub(
        r"^-|[%\s\x00-\x1f]", lambda found: "".join(f"%{b:02X}" for b in found[0].encode()), path
    )
