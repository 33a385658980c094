"""Notes: the files in a box's `memory/`, `project/` or `global/`."""

import os
from collections.abc import Callable
from contextlib import suppress
from typing import TypedDict

from memoryfs.base import limits

from .box import Box, search_folder
from .errors import NotFound, Refused
from .files import utf8, write_all


class NoteVersion(TypedDict):
    """One saved state of a note. `path` starts at the box."""

    id: str
    time: str
    size: int
    author: str
    path: str


class Notes:
    """Reads and writes the notes in one of a box's folders `memory`, `project` and `global`.

    `plan.md`, `memory/plan.md` and `/memory/plan.md` all name the same note in that folder.
    """

    def __init__(self, box: Box, folder: str = "memory") -> None:
        self.box = box
        self.folder = folder

    def locate(self, name: str) -> str:
        """Give the real path, from the box, for one in which `memory` stands for this notebook."""
        top, slash, rest = name.partition("/")
        return f"{self.folder}{slash}{rest}" if top == "memory" else name

    def search_folder(self, query: str) -> str:
        """Give the box's folder that has the hits for `query` in its mail and these notes."""
        own = search_folder(query)
        return own if self.folder == "memory" else f"{self.folder}/.{own}"

    def names(self) -> list[str]:
        """List every current note, by its path under `memory/`."""
        return self._names_in("")

    def _names_in(self, folder: str) -> list[str]:
        path = f"{self.folder}/{folder}"
        with self.box.explaining(path), os.scandir(self.box / path) as entries:
            listed = sorted((entry.name, entry.is_dir()) for entry in entries)
        found = []
        for name, is_folder in listed:
            found += self._names_in(f"{folder}{name}/") if is_folder else [folder + name]
        return found

    def read(self, path: str, version: str | None = None) -> bytes:
        """Return a note as it is now, or as it was in the version with this id or id prefix."""
        if version is None:
            return self.box.content(self._name(path), _missing(path))
        matches = [each for each in self.history(path) if each["id"].startswith(version)]
        if len(matches) != 1:
            raise NotFound(f"{len(matches)} versions match {version}; `memory history` lists them")
        return self.box.content(self._name(matches[0]["path"]))

    def write(self, path: str, content: str | bytes, append: bool = False) -> None:
        """Save a note, making its folders. What it held before stays in its history."""
        data = utf8(content)
        if len(data) > limits.NOTE_BYTES:
            most = f"{limits.NOTE_BYTES // limits.MIB} MiB"
            raise Refused(f"a note holds at most {most}; split it, or send it as an attachment")
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
        self.prepare(path)
        with self.box.opened(self._name(path), flags) as fd:
            write_all(fd, data)
            os.fsync(fd)  # Unlike close, this waits for the save and reports its failure.

    def prepare(self, path: str) -> str:
        """Make a note's folders, and give the full path to write it at."""
        name = self._name(path)
        with self.box.explaining(name):
            os.stat(self.box / self.folder)  # Fails when unmounted, before makedirs leaves folders.
            os.makedirs(os.path.dirname(self.box / name), exist_ok=True)
        return self.box / name

    def remove(self, path: str) -> None:
        """Delete a note or an empty folder. The history stays."""
        name = self._name(path)
        with self.box.explaining(name, _missing(path)):
            if os.path.isdir(self.box / name):
                os.rmdir(self.box / name)
            else:
                os.unlink(self.box / name)

    def history(self, path: str) -> list[NoteVersion]:
        """List every version of a note, also of a deleted one, oldest first."""
        folder = _history_folder(path)
        records = self.box.rows(f"{self.locate(folder)}/.json", missing=_missing(path))
        if not records:
            raise NotFound(_missing(path))
        for record in records:
            record["path"] = f"/{folder}/{record.pop('file')}"
        return records

    def replacing(self, path: str) -> Callable[[], str]:
        """Call this before a change to a note, and what it returns afterwards.

        That gives a line to show if the change replaced text that another box had saved last.
        """
        before = self._latest(path)

        def remark() -> str:
            if not before or before["author"] == self.box.name:
                return ""
            if (after := self._latest(path)) and after["id"] == before["id"]:
                return ""
            return f"replaced text that {before['author']} saved; it is version {before['id']}"

        return remark

    def _latest(self, path: str) -> dict[str, str] | None:
        """Return the record of the version that the note holds now, if there is such a note."""
        if os.path.isfile(self.box / self._name(path)):
            with suppress(NotFound):
                return next(
                    iter(self.box.rows(f"{self.locate(_history_folder(path))}/.latest")), None
                )
        return None

    def _name(self, path: str) -> str:
        return self.locate(note_path(path))


def note_path(path: str) -> str:
    """Return a note's path from the box's folder. Refuse a path outside `memory/`."""
    from_box = path.startswith(("/", "memory/"))
    name = os.path.normpath(f"/{path}" if from_box else f"/memory/{path}").lstrip("/")
    if not name.startswith("memory/") or "\0" in name:
        raise Refused(f"{path!r} is not a note; notes are under /memory, as in /memory/plan.md")
    return name


def _history_folder(path: str) -> str:
    return note_path(path).replace("memory/", "memory/.history/", 1)


def _missing(path: str) -> str:
    return f"there is no note {path}; `memory tree /memory` shows them"
