"""Connecting Cursor."""

from pathlib import Path
from typing import Any

from ..allow_rules import allowed_folder
from .setup import Setup


class Cursor(Setup):
    """Cursor gets hooks, and its sandbox may write to the mount."""

    name = "cursor"
    usual_folder = "~/.cursor"
    lacks = ("idle wake",)

    def settings(self) -> dict[Path, dict[str, Any]]:
        return {
            self.folder / "hooks.json": self.hook_table(),
            self.folder / "sandbox.json": {"additionalReadwritePaths": [allowed_folder()]},
        }
