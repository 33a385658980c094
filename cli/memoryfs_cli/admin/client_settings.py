"""Adding to a client's settings file, and taking exactly that out again."""

import json
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from .allow_rules import HARMLESS_VERBS, bash_rules

SCRIPT = "memoryfs-hook.sh"
ADOPTION_RECORD = ".claude/memoryfs-adopted.json"  # in a repository, after `memory adopt`
_NO_FILE = b"\t\n\t\n"  # Stands for a missing file: it parses as no settings, but is not empty.


class SettingsFile:
    """A client's JSON settings file, to which our entries can be added and removed again.

    A copy made before the first change shows which entries were the user's own.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._copy = path.with_name(f"{path.name}.before-memoryfs")
        self._bytes = _read(path)
        self.values = self._parse(self._bytes, path)

    def add(self, additions: dict[str, Any]) -> None:
        """Merge `additions` into `values`, in place of the hooks and rules of an earlier run."""
        try:
            _drop_hooks(self.values, keep=additions)
            self._drop_rules(keep=additions)
            _merge(self.values, additions)
        except TypeError as error:
            raise self._unusable(self.path, error) from None

    @property
    def is_changed(self) -> bool:
        """Whether `values` differ from the file's."""
        return bool(self.values != self._parse(self._bytes, self.path))

    def save(self) -> bool:
        """Write `values`, and say whether that changed anything."""
        if not self.is_changed:
            return False
        if not self._copy.exists():
            replace(self._copy, self._bytes)
        self.write()
        return True

    def write(self) -> None:
        """Write `values`, and keep no copy of the earlier file."""
        replace(self.path, self._dump())

    def restore(self, additions: dict[str, Any]) -> bool:
        """Undo `add`, keeping what the user has changed since. Says whether there was need."""
        original = _read(self._copy)
        before = self._parse(original, self._copy)
        _drop_hooks(self.values, keep={})
        self._drop_rules(keep={})
        if self._copy.exists():
            _subtract(self.values, additions, before)
        changed = self.is_changed
        if changed and self.values != before:
            self.write()
        elif changed and (original != _NO_FILE or self.path.is_symlink()):
            replace(self.path, original)
        elif changed:
            self.path.unlink()
        self._copy.unlink(missing_ok=True)
        return changed

    def _drop_rules(self, keep: dict[str, Any]) -> None:
        """Remove each rule for a verb that an earlier run added, unless `keep` has it."""
        if self._copy.exists():
            kept = _allowed(keep) + _allowed(self._parse(_read(self._copy), self._copy))
            ours = bash_rules(list(HARMLESS_VERBS))
            rules = _allowed(self.values)
            rules[:] = [rule for rule in rules if rule in kept or rule not in ours]

    def _parse(self, content: bytes, path: Path) -> Any:
        try:
            values = json.loads(content.strip() or b"{}")
        except (ValueError, RecursionError) as error:
            raise self._unusable(path, error) from None
        if not isinstance(values, dict):
            raise self._unusable(path, "it is not a JSON object")
        return values

    def _dump(self) -> bytes:
        text = json.dumps(self.values, indent=2, ensure_ascii=False) + "\n"
        return text.encode(errors="backslashreplace")  # A lone surrogate stays a JSON escape.

    @staticmethod
    def _unusable(path: Path, cause: object) -> click.ClickException:
        return click.ClickException(f"cannot use {path}: {cause}. Nothing was changed; correct it")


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


def _allowed(values: dict[str, Any]) -> list[Any]:
    match values:
        case {"permissions": {"allow": list(rules)}}:
            return rules
    return []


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
        value = values[key]
        ours = additions[key]
        theirs = before.get(key) or type(ours)()
        if isinstance(value, dict) and isinstance(ours, dict):
            _subtract(value, ours, theirs)
        elif isinstance(value, list) and isinstance(ours, list):
            for item in [item for item in value if item in ours and item not in theirs]:
                value.remove(item)
        if key not in before and value in ({}, []):
            del values[key]
    # A plain value, such as a format's version, stays for as long as anything may need it.
    if not before and all(additions.get(key) == value for key, value in values.items()):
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
