"""Connecting Copilot CLI."""

import json
from pathlib import Path

from .setup import DATA, Setup


class Copilot(Setup):
    """Copilot CLI gets hooks, one of which allows the harmless verbs, and a waking extension."""

    name = "copilot"
    usual_folder = "~/.copilot"
    folder_variable = "COPILOT_HOME"
    advice = (
        "Mail wakes an idle Copilot only if it runs with --experimental, which loads extensions."
    )

    def own_files(self) -> dict[Path, bytes]:
        table = self.hook_table()
        for (hook,) in table["hooks"].values():
            hook["command"] += " || true"  # If the script were gone, it would deny every tool.
        extension = (DATA / "hooks/copilot.mjs").read_bytes()
        return super().own_files() | {
            self.folder / "hooks/memoryfs.json": json.dumps(table, indent=2).encode(),
            self.folder / "extensions/memoryfs/extension.mjs": extension,
        }
