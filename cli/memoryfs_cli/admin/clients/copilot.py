"""Connecting Copilot CLI."""

import json
from pathlib import Path

from .setup import Setup


class Copilot(Setup):
    """Copilot CLI gets a file of hooks, one of which allows the harmless verbs."""

    name = "copilot"
    usual_folder = "~/.copilot"
    folder_variable = "COPILOT_HOME"

    def own_files(self) -> dict[Path, bytes]:
        table = self.hook_table()
        for (hook,) in table["hooks"].values():
            hook["command"] += " || true"  # If the script were gone, it would deny every tool.
        hooks = json.dumps(table, indent=2).encode()
        return super().own_files() | {self.folder / "hooks/memoryfs.json": hooks}
