"""Connecting Codex."""

from pathlib import Path
from typing import Any

from ..allow_rules import codex_rules
from .setup import Setup


class Codex(Setup):
    """Codex gets hooks, and rules that let the harmless verbs out of its sandbox."""

    name = "codex"
    usual_folder = "~/.codex"
    folder_variable = "CODEX_HOME"
    advice = "Codex runs the hooks once you have trusted them in /hooks."

    def settings(self) -> dict[Path, dict[str, Any]]:
        return {self.folder / "hooks.json": self.hook_table()}

    def own_files(self) -> dict[Path, bytes]:
        return super().own_files() | {self.folder / "rules/memoryfs.rules": codex_rules().encode()}

    def awaits_user(self) -> bool:
        config = self.folder / "config.toml"
        return not (config.exists() and b"trusted_hash" in config.read_bytes())
