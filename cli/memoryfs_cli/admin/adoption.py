"""Claude Code's auto-memory for one repository, and moving it to a notebook and back."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click

from ..client import Box, Mount
from ..client.notes import Notes
from ..client.places import mount_point
from . import repository, server
from .client_settings import ADOPTION_RECORD, SettingsFile, replace
from .clients.claude import Claude

SETTING = "autoMemoryDirectory"
_INDEX = "MEMORY.md"
_SETTINGS = ".claude/settings.local.json"
_LONGEST_FOLDER_NAME = 200  # Claude Code cuts a longer one here, and adds a hash.


class Adoption:
    """The auto-memory of one checkout.

    Once it is adopted, a record beside the settings holds the earlier value of the setting, and the
    digests of the notes that were copied. Both files move with the repository.
    """

    def __init__(self, checkout: dict[str, Any]) -> None:
        self.root = Path(checkout["root"])
        self._checkout = json.dumps(checkout)
        self._settings = SettingsFile(self.root / _SETTINGS)
        self._record = SettingsFile(self.root / ADOPTION_RECORD)

    @property
    def is_adopted(self) -> bool:
        # A record that git tracks came with the repository, and could name any folder.
        return self._record.path.exists() and not self._is_tracked(ADOPTION_RECORD)

    @property
    def own_folder(self) -> Path:
        """Where Claude Code keeps this repository's notes without memoryfs."""
        claude = Claude().folder
        local = self._record if self.is_adopted else self._settings
        for file in (local, SettingsFile(claude / "settings.json")):
            if folder := _folder_in(file):
                return folder
        name = re.sub("[^a-zA-Z0-9]", "-", str(self.root))
        found = claude.glob(f"projects/{name[:_LONGEST_FOLDER_NAME]}-*/memory")
        usual = claude / "projects" / name / "memory"
        return next(found, usual) if len(name) > _LONGEST_FOLDER_NAME else usual

    def uncopied(self) -> dict[str, bytes]:
        """Return the notes in Claude Code's own folder that are new or changed since the copy."""
        copied = self._record.values.get("copied", {})
        notes = _notes_in(self.own_folder)
        return {name: text for name, text in notes.items() if copied.get(name) != _digest(text)}

    def adopt(self) -> Iterator[str]:
        """Copy the notes and then change the setting. Yields what to tell the user."""
        if path := next(filter(self._is_tracked, (_SETTINGS, ADOPTION_RECORD)), None):
            cause = f"git tracks {path}, which is meant for this checkout alone"
            raise click.ClickException(f"{cause}; untrack it with `git rm --cached`")
        mount = Mount()
        box = mount.box(server().request("make-project", self._checkout))
        source, notes = self.own_folder, self.uncopied()
        yield from _copy_in(notes, box)
        yield f"copied {_count(notes)} from {source}"
        earlier = _folder_in(self._settings)
        if self.is_adopted and earlier and earlier.resolve() != Path(box / "memory").resolve():
            yield from _copy_in(left_behind := _notes_in(earlier), box)
            yield f"copied {_count(left_behind)} from {earlier}"
        record = self._record.values
        if not self.is_adopted and SETTING in self._settings.values:
            record[SETTING] = self._settings.values[SETTING]
        digests = {name: _digest(text) for name, text in notes.items()}
        record["copied"] = record.get("copied", {}) | digests
        self._hide_from_git()
        self._record.write()
        self._settings.values[SETTING] = box / "memory"
        self._settings.write()
        yield f"New sessions of Claude Code keep their memory in {box / 'memory'}"

    def undo(self) -> Iterator[str]:
        """Copy the notebook back and then restore the setting. Yields what to tell the user."""
        Mount()  # Without the tree, the notebook would seem empty.
        notebook, folder = _folder_in(self._settings), self.own_folder
        notes = _notes_in(notebook) if notebook else {}
        # Any other file there has been copied to the notebook, whose history keeps it.
        changed = self.uncopied()
        yield from _copy(notes, changed, lambda name, text: replace(folder / name, text))
        yield f"copied {_count(notes)} to {folder}"
        self._settings.values.pop(SETTING, None)
        if SETTING in self._record.values:
            self._settings.values[SETTING] = self._record.values[SETTING]
        if self._settings.values or self._settings.path.is_symlink():
            self._settings.write()
        else:
            self._settings.path.unlink(missing_ok=True)
        self._record.path.unlink()
        yield "New sessions of Claude Code keep their memory there again"

    def fault(self) -> str:
        """Say why what Claude Code saves does not reach the project's notebook, if it does not."""
        project = server().request("find-project", self._checkout)
        folder = _folder_in(self._settings)
        if not folder or folder.resolve() != Path(mount_point(), project, "memory").resolve():
            cause = f"{self._settings.path} does not point to the project's notebook"
        elif self.uncopied():
            cause = f"Claude Code has saved notes in {self.own_folder} since they were adopted"
        else:
            return ""
        return f"{cause}; run `memory adopt` in {self.root}"

    def rescue(self) -> Iterator[str]:
        """Save the notes that Claude Code wrote under the mount point while nothing was mounted."""
        folder = _folder_in(self._settings)
        if not self.is_adopted or not folder or folder.parent.parent != Path(mount_point()):
            return
        name = folder.parent.name
        for stray in sorted(Path(server().home.strays).glob(f"*/{name}/memory")):
            notes = _notes_in(stray)
            if notes and not (stray.parent / "README").exists():  # That is a backup of the tree.
                yield from _copy_in(notes, Mount().box(name))
                yield f"saved {_count(notes)} that Claude Code wrote while nothing was mounted"
                for path in notes:
                    (stray / path).unlink()
            _remove_empty_folders(stray)

    def _is_tracked(self, path: str) -> bool:
        return bool(repository.git(self.root, "ls-files", path))

    def _hide_from_git(self) -> None:
        if common := repository.git_folder(self.root):
            for path in (_SETTINGS, ADOPTION_RECORD):
                if not repository.git(self.root, "check-ignore", path):
                    (common / "info").mkdir(exist_ok=True)
                    with (common / "info/exclude").open("a") as file:
                        file.write(f"\n/{path}\n")


def _folder_in(settings: SettingsFile) -> Path | None:
    """Return the folder that the settings give for auto-memory."""
    value = settings.values.get(SETTING)
    return Path(os.path.expanduser(value)) if value and isinstance(value, str) else None


def _notes_in(folder: Path) -> dict[str, bytes]:
    """Read the files under a folder, by relative path, leaving out hidden ones such as locks."""
    names = (path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file())
    return {
        str(name): (folder / name).read_bytes()
        for name in names
        if not any(part.startswith(".") for part in name.parts)
    }


def _copy_in(notes: dict[str, bytes], box: Box) -> Iterator[str]:
    """Copy notes into a box's notebook, as `_copy` does."""
    kept = _notes_in(Path(box / "memory"))
    return _copy(notes, kept, lambda name, text: Notes(box).write(f"/memory/{name}", text))


def _copy(
    notes: dict[str, bytes], kept: dict[str, bytes], write: Callable[[str, bytes], None]
) -> Iterator[str]:
    """Write notes without overwriting those in `kept`, and yield a line for each clash.

    A note whose name is taken gets a number. The index gains the lines that it lacks.
    """
    index = notes.get(_INDEX, b"")
    for name, text in notes.items():
        if name == _INDEX:
            continue
        stem, extension = os.path.splitext(name)
        others = (f"{stem}-{number}{extension}" for number in itertools.count(2))
        names = itertools.chain([name], (other for other in others if other not in notes))
        free = next(each for each in names if kept.get(each, text) == text)
        if free not in kept:
            write(free, text)
        if free != name:
            index = index.replace(os.fsencode(f"]({name})"), os.fsencode(f"]({free})"))
            yield f"{name} is there already, with other text, so the copy is {free}"
    if _INDEX in kept:
        known = set(kept[_INDEX].splitlines())
        if lines := [line for line in index.splitlines() if line.strip() and line not in known]:
            write(_INDEX, b"\n".join([kept[_INDEX].removesuffix(b"\n"), *lines, b""]))
    elif _INDEX in notes:
        write(_INDEX, index)


def _remove_empty_folders(stray: Path) -> None:
    """Remove what is empty of `strays/TIME/BOX/memory`, so that `doctor` no longer mentions it."""
    for folder in (*sorted(stray.rglob("*"), reverse=True), stray, *stray.parents[:2]):
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()


def _count(notes: dict[str, bytes]) -> str:
    return "1 note" if len(notes) == 1 else f"{len(notes)} notes"


def _digest(text: bytes) -> str:
    return hashlib.sha256(text).hexdigest()
