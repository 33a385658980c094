"""Adding to a client's settings file, and taking exactly that out again."""

import copy
import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from . import commented_json

SCRIPT = "memoryfs-hook.sh"
ADOPTION_RECORD = ".claude/memoryfs-adopted.json"  # in a repository, after `memory adopt`
_VERSION = "version"
_NO_FILE = b"\t\n\t\n"  # Stands for a missing file: it parses as no settings, but is not empty.


class SettingsFile:
    """A client's JSON settings file, to which our entries can be added and removed again.

    A copy made before the first change shows which entries were the user's own, and a record
    beside it what we have added. Comments and layout stay.
    """

    def __init__(self, path: Path, trailing_commas: bool = False) -> None:
        self.path = path
        self._trailing_commas = trailing_commas  # whether its client accepts them
        self._copy = path.with_name(f"{path.name}.before-memoryfs")
        self._record = path.with_name(f"{path.name}.added-by-memoryfs")
        self._bytes = _read(path)
        self._additions: dict[str, Any] = {}
        self.values = self._parse(self._bytes, path)

    @property
    def is_changed(self) -> bool:
        """Whether `values` differ from the file's."""
        return bool(self.values != self._parse(self._bytes, self.path))

    @property
    def comments(self) -> list[str]:
        return commented_json.comments(_text(self._bytes))

    def add(self, additions: dict[str, Any]) -> None:
        """Merge `additions` into `values`, in place of what an earlier run added."""
        self._additions = additions
        try:
            _drop_hooks(self.values, keep=additions)
            self._take_out(_without(self._load(self._record), additions))
            _merge(self.values, copy.deepcopy(additions))
        except TypeError as error:
            raise _unusable(self.path, error) from None

    def save(self) -> bool:
        """Write `values` after `add`, and say whether that changed anything."""
        is_changed = self.is_changed
        if is_changed and not self._copy.exists():
            replace(self._copy, self._bytes)
        if is_changed:
            self.write()
        if self._copy.exists():
            replace(self._record, json.dumps(self._additions).encode())
        return is_changed

    def write(self) -> None:
        """Write `values`, and keep no copy of the earlier file."""
        # Without a BOM, which some clients cannot read. A lone surrogate stays a JSON escape.
        text = commented_json.updated(_text(self._bytes), self.values)
        replace(self.path, text.encode(errors="backslashreplace"))

    def restore(self, additions: dict[str, Any]) -> bool:
        """Undo `add`, keeping what the user has changed since. Says whether there was need."""
        _drop_hooks(self.values, keep={})
        self._take_out(self._load(self._record) or additions)
        original, is_changed = _read(self._copy), self.is_changed
        has_own_values = self.values != self._load(self._copy)
        has_own_comments = self.comments != commented_json.comments(_text(original))
        if is_changed and (has_own_values or has_own_comments):
            self.write()
        elif is_changed and (original != _NO_FILE or self.path.is_symlink()):
            replace(self.path, original)
        elif is_changed:
            self.path.unlink()
        self._copy.unlink(missing_ok=True)
        self._record.unlink(missing_ok=True)
        return is_changed

    def _take_out(self, ours: dict[str, Any]) -> None:
        if self._copy.exists():  # Else we have added nothing, and all is the user's.
            _subtract(self.values, ours, self._load(self._copy))

    def _load(self, path: Path) -> Any:
        return self._parse(_read(path), path)

    def _parse(self, content: bytes, path: Path) -> Any:
        try:
            values = commented_json.loads(_text(content), self._trailing_commas)
        except (ValueError, RecursionError) as error:
            raise _unusable(path, error) from None
        if not isinstance(values, dict):
            raise _unusable(path, "it is not a JSON object")
        return values


def replace(path: Path, content: bytes, mode: int = 0o600) -> None:
    """Replace a file's content atomically, following a symlink and keeping the file's mode."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        new = Path(folder, path.name)
        with new.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        new.chmod(mode)
        with suppress(FileNotFoundError):
            shutil.copymode(path, new)
        new.replace(path)


def _read(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else _NO_FILE


def _text(content: bytes) -> str:
    return content.decode(json.detect_encoding(content))


def _unusable(path: Path, cause: object) -> click.ClickException:
    return click.ClickException(f"cannot use {path}: {cause}. It is left as it is; correct it")


def _without(earlier: dict[str, Any], wanted: dict[str, Any]) -> dict[str, Any]:
    """Return the part of an earlier run's additions that is no longer wanted."""
    left: dict[str, Any] = {}
    for key, value in earlier.items():
        match value, wanted.get(key):
            case dict(), dict(still):
                left[key] = _without(value, still)
            case list(), list(still):
                left[key] = [item for item in value if item not in still]
            case _, still if value != still:
                left[key] = value
    return left


def _merge(values: Any, additions: dict[str, Any]) -> None:
    """Add to `values` what it lacks of `additions`. Raise TypeError if their shapes differ."""
    for key, wanted in additions.items():
        if key not in values:
            values[key] = wanted
        elif isinstance(wanted, dict | list) and not isinstance(values[key], type(wanted)):
            raise TypeError(
                f"{key!r} is not a {'JSON object' if isinstance(wanted, dict) else 'list'}"
            )
        elif isinstance(wanted, dict):
            _merge(values[key], wanted)
        elif isinstance(wanted, list):
            values[key].extend([item for item in wanted if item not in values[key]])


def _subtract(values: Any, additions: dict[str, Any], before: Any) -> None:
    """Remove `additions` from `values`, except for what was already there `before`."""
    for key in additions.keys() & values.keys():
        value, ours, theirs = values[key], additions[key], before.get(key)
        if isinstance(value, dict) and isinstance(ours, dict):
            _subtract(value, ours, theirs if isinstance(theirs, dict) else {})
        elif isinstance(value, list) and isinstance(ours, list):
            kept = theirs if isinstance(theirs, list) else []
            value[:] = [item for item in value if item in kept or item not in ours]
        if key not in before and key != _VERSION and value in ({}, [], ours):
            del values[key]
    # A format's version stays for as long as anything may need it.
    if not before and values.keys() == {_VERSION} and _VERSION in additions:
        values.clear()


def _drop_hooks(values: Any, keep: dict[str, Any]) -> None:
    """Remove each hook that runs our script, unless `keep` has its entry."""
    hooks = values.get("hooks")
    for event, entries in list(hooks.items()) if isinstance(hooks, dict) else ():
        if isinstance(entries, list) and entries:
            kept = keep.get("hooks", {}).get(event, [])
            entries[:] = [entry for entry in entries if entry in kept or _strip_our_hooks(entry)]
            if not entries:
                del hooks[event]
            if not hooks:
                del values["hooks"]


def _strip_our_hooks(entry: Any) -> bool:
    """Remove our hooks from an entry, and say whether any of the user's are left in it."""
    if SCRIPT not in str(entry):
        return True
    group = entry.get("hooks", []) if isinstance(entry, dict) else []
    group[:] = [hook for hook in group if SCRIPT not in str(hook)]
    return bool(group)
