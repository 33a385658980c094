"""A box's notes: the files under `memory/`."""

import os
from typing import TypedDict

from memoryfs.base import limits

from .box import Box
from .errors import NotFound, Refused
from .files import utf8, write_all
from .records import utc


class NoteVersion(TypedDict):
    """One saved state of a note. `path` starts at the box."""

    id: str
    time: str
    size: int
    path: str


class Notes:
    """Reads and writes a box's notes.

    `plan.md`, `memory/plan.md` and `/memory/plan.md` all name the same note.
    """

    def __init__(self, box: Box) -> None:
        self.box = box

    def names(self) -> list[str]:
        """List every current note, by its path under `memory/`."""
        return self._names_in("")

    def _names_in(self, folder: str) -> list[str]:
        found = []
        for name in self.box.names(f"memory/{folder}"):
            is_folder = os.path.isdir(self.box / f"memory/{folder}{name}")
            found += self._names_in(f"{folder}{name}/") if is_folder else [folder + name]
        return found

    def read(self, path: str, version: str | None = None) -> bytes:
        """Return a note as it is now, or as it was in the version with this id or id prefix."""
        if version is None:
            return self.box.content(note_path(path), _missing(path))
        matches = [each for each in self.history(path) if each["id"].startswith(version)]
        if len(matches) != 1:
            raise NotFound(f"{len(matches)} versions match {version}; `memory history` lists them")
        return self.box.content(matches[0]["path"].lstrip("/"))

    def write(self, path: str, content: str | bytes, append: bool = False) -> None:
        """Save a note, making its folders. What it held before stays in its history."""
        data = utf8(content)
        if len(data) > limits.NOTE_BYTES:
            most = f"{limits.NOTE_BYTES // limits.MIB} MiB"
            raise Refused(f"a note holds at most {most}; split it, or send it as an attachment")
        flags = os.O_WRONLY | os.O_CREAT | (os.O_APPEND if append else os.O_TRUNC)
        self.prepare(path)
        with self.box.opened(note_path(path), flags) as fd:
            write_all(fd, data)
            os.fsync(fd)  # Unlike close, this waits for the save and reports its failure.

    def prepare(self, path: str) -> str:
        """Make a note's folders, and give the full path to write it at."""
        name = note_path(path)
        with self.box.explaining(name):
            os.stat(self.box / "memory")  # Fails when unmounted, before makedirs leaves folders.
            os.makedirs(os.path.dirname(self.box / name), exist_ok=True)
        return self.box / name

    def remove(self, path: str) -> None:
        """Delete a note or an empty folder. The history stays."""
        name = note_path(path)
        with self.box.explaining(name, _missing(path)):
            if os.path.isdir(self.box / name):
                os.rmdir(self.box / name)
            else:
                os.unlink(self.box / name)

    def history(self, path: str) -> list[NoteVersion]:
        """List every version of a note, also of a deleted one, oldest first."""
        folder = note_path(path).replace("memory/", "memory/.history/", 1)
        with self.box.explaining(folder, _missing(path)), os.scandir(self.box / folder) as entries:
            files = sorted((entry.name, entry.stat()) for entry in entries if entry.is_file())
        if not files:
            raise NotFound(_missing(path))
        return [
            {
                "id": name.rpartition("-")[2],
                "time": utc(stat.st_mtime),
                "size": stat.st_size,
                "path": f"/{folder}/{name}",
            }
            for name, stat in files
        ]


def note_path(path: str) -> str:
    """Return a note's path from the box's folder. Refuse a path outside `memory/`."""
    from_box = path.startswith(("/", "memory/"))
    name = os.path.normpath(f"/{path}" if from_box else f"/memory/{path}").lstrip("/")
    if not name.startswith("memory/") or "\0" in name:
        raise Refused(f"{path!r} is not a note; notes are under /memory, as in /memory/plan.md")
    return name


def _missing(path: str) -> str:
    return f"there is no note {path}; `memory tree /memory` shows them"
