"""Connecting a client: what all clients share."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..client_settings import SCRIPT, SettingsFile, replace

PACKAGE = Path(__file__).parents[2]
# A wheel carries `plugin/` and `hooks/` inside the package; a checkout has them at its root.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1]


class Setup:
    """The files that connect one client to memoryfs, and putting them in place and away.

    A subclass names the client, and gives `settings`, `own_files` or both.
    """

    name: str
    """What `--client` takes. It is also the name of the client's command."""
    usual_folder: str
    folder_variable = ""
    """The environment variable with which a user moves that folder."""
    advice = ""
    """What the user must still do after `install-hook`."""
    lacks: tuple[str, ...] = ()
    """What this client cannot do, for `doctor`, such as "idle wake"."""
    trailing_commas = False
    """Whether the client accepts them in its settings."""

    def __init__(self, wants_plugin: bool = False) -> None:
        self.wants_plugin = wants_plugin  # for a client that can do with or without ours

    @property
    def folder(self) -> Path:
        """The folder that holds the client's settings."""
        return Path(os.getenv(self.folder_variable) or self.usual_folder).expanduser().absolute()

    @property
    def script(self) -> Path:
        """A copy of the hook script, so that moving this package leaves no hook that fails."""
        return self.folder / SCRIPT

    @property
    def plugin(self) -> Path:
        """The folder for a copy of our plugin, in a client that takes it."""
        return self.folder / "memoryfs-plugin"

    def settings(self) -> dict[Path, dict[str, Any]]:
        """Give what to add to each JSON file that also holds the user's own settings."""
        return {}

    def own_files(self) -> dict[Path, bytes]:
        """Give the files that are wholly ours, with their content."""
        return {self.script: (DATA / "plugin/hooks/hook.sh").read_bytes()}

    def hook_table(self, path: str = "") -> dict[str, Any]:
        """Load the hooks that we ship, `hooks/NAME.json`, pointed at the copy of the script."""

        def installed(entry: dict[str, Any]) -> dict[str, Any]:
            for key, value in entry.items():
                if isinstance(value, str) and "hook.sh" in value:
                    entry[key] = shlex.join([str(self.script), *value.split()[1:]])
            return entry

        table = DATA / (path or f"hooks/{self.name}.json")
        return dict(json.loads(table.read_bytes(), object_hook=installed))

    def read(self, path: Path) -> SettingsFile:
        """Read one of the client's settings files."""
        return SettingsFile(path, self.trailing_commas)

    def is_present(self) -> bool:
        """Say whether the user has this client."""
        return self.folder.is_dir() or bool(shutil.which(self.name))

    def is_connected(self) -> bool:
        """Say whether `install` has been run, by any version."""
        return self.script.exists() or any(
            SCRIPT in str(self.read(path).values) for path in self.settings()
        )

    def awaits_user(self) -> bool:
        """Say whether the user may have yet to follow `advice`."""
        return bool(self.advice)

    def install(self) -> Iterator[str]:
        """Put everything in place. Yields what to tell the user."""
        plan = {self.read(path): wanted for path, wanted in self.settings().items()}
        for file, wanted in plan.items():
            file.add(wanted)
        written: dict[Path, None] = {}
        for path, content in self.own_files().items():
            if not self._is_current(path, content):
                replace(path, content)
                if path.suffix == ".sh":
                    path.chmod(0o700)
                written[self._shown(path)] = None
        yield from (f"wrote {path}" for path in written)
        changed = [file for file in plan if file.save()]
        for file in changed:
            yield f"{file.path} now has:"
            yield from _described(plan[file])
        if not written and not changed:
            yield "already has all that is needed"
        if self.advice:
            yield self.advice

    def uninstall(self) -> Iterator[str]:
        """Undo `install`. Yields a line for each change."""
        plan = {self.read(path): wanted for path, wanted in self.settings().items()}
        for file, wanted in plan.items():
            if file.restore(wanted):
                yield f"removed our entries from {file.path}"
        for path in dict.fromkeys([self.script, self.plugin, *map(self._shown, self.own_files())]):
            if path.exists():
                (shutil.rmtree if path == self.plugin else os.unlink)(path)
                yield f"removed {path}"

    def faults(self) -> Iterator[str]:
        """Say what `install` would change."""
        for path, wanted in self.settings().items():
            file = self.read(path)
            file.add(wanted)
            if file.is_changed:
                yield f"the hooks or rules in {path} do not fit this version or this mount"
        stale = (path for path, new in self.own_files().items() if not self._is_current(path, new))
        for path in dict.fromkeys(map(self._shown, stale)):
            yield f"{path} is missing or from another version"

    def obstacles(self) -> Iterator[str]:
        """Name what only the user can mend and keeps the hooks from running, with its fix."""
        return iter(())

    def _shown(self, path: Path) -> Path:
        """Give the name under which the user hears of a file: the plugin's are one folder."""
        return self.plugin if self.plugin in path.parents else path

    def _is_current(self, path: Path, content: bytes) -> bool:
        access = os.X_OK if path.suffix == ".sh" else os.R_OK
        return os.access(path, access) and path.read_bytes() == content


def _described(wanted: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the lines that tell the user what was added to a settings file."""
    for key, value in wanted.items():
        if key == "hooks" or isinstance(value, list):
            yield f"  {prefix}{key}: {', '.join(value)}"
        elif isinstance(value, dict):
            yield from _described(value, f"{prefix}{key}.")
        elif prefix:
            yield f"  {prefix}{key}: {json.dumps(value)}"
