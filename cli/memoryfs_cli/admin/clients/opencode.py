"""Connecting OpenCode."""

import os
from pathlib import Path
from typing import Any

from ..allow_rules import allowed_folder
from .setup import DATA, Setup


class OpenCode(Setup):
    """OpenCode gets a plugin, and its file tools may use the mount.

    No rule allows a command. It runs them unasked by default, and where a user has changed that,
    a pattern such as `message send *` could also match `message send bob hi > ~/.bashrc`.
    """

    name = "opencode"
    trailing_commas = True

    @property
    def folder(self) -> Path:
        return Path(os.getenv("XDG_CONFIG_HOME") or "~/.config", self.name).expanduser().absolute()

    def settings(self) -> dict[Path, dict[str, Any]]:
        path = self.folder / "opencode.json"
        match self.read(path).values.get("permission"):
            case str() | {"external_directory": str()}:  # The user has one answer for all folders.
                return {}
        mounts = dict.fromkeys([allowed_folder(), os.path.realpath(allowed_folder())])
        rules = {f"{mount}/*": "allow" for mount in mounts}
        return {path: {"permission": {"external_directory": rules}}}

    def own_files(self) -> dict[Path, bytes]:
        plugin = (DATA / "hooks/opencode.js").read_bytes()
        return super().own_files() | {self.folder / "plugins/memoryfs.js": plugin}
