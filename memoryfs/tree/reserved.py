"""A box's `reserved` files, and the `reserve` and `release` lines of its `ctl`."""

import errno
from functools import partial
from urllib.parse import unquote

from memoryfs.base.clock import when
from memoryfs.base.refusal import Refusal
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.generated import Snapshot, json_lines
from memoryfs.tree.verb import Verb

_RESERVE_USAGE = "PATH... [-- WHY]"


def verbs(folder: BoxFolder) -> dict[str, Verb]:
    """Return the verbs about reservations. In their paths, `%20` is a space and `%25` a `%`."""
    return {
        "reserve": Verb(_RESERVE_USAGE, partial(_reserve, folder), least=1),
        "release": Verb("[PATH...]", partial(_release, folder)),
    }


def text_file(folder: BoxFolder) -> Snapshot:
    """Make `reserved`, which has a line of path, holder and reason for each reservation."""

    def text() -> str:
        listed = folder.services.reservations.listed(folder.box)
        return "".join(f"{each.path}  {each.holder}  {each.why}".rstrip() + "\n" for each in listed)

    return Snapshot(text)


def json_file(folder: BoxFolder) -> Snapshot:
    """Make `reserved.json`."""

    def text() -> str:
        return json_lines(
            {"path": each.path, "box": each.holder.name, "why": each.why, "time": when(each.stamp)}
            for each in folder.services.reservations.listed(folder.box)
        )

    return Snapshot(text)


def _reserve(folder: BoxFolder, *words: str) -> None:
    count = words.index("--") if "--" in words else len(words)
    if not count:
        raise Refusal(errno.EINVAL, f"write: reserve {_RESERVE_USAGE}")
    paths, why = [unquote(word) for word in words[:count]], " ".join(words[count + 1 :])
    folder.services.reservations.reserve(folder.box, paths, why)


def _release(folder: BoxFolder, *words: str) -> None:
    folder.services.reservations.release(folder.box, [unquote(word) for word in words])
