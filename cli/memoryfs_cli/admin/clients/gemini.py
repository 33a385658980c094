"""Connecting Gemini CLI."""

import json
import os
from pathlib import Path
from typing import Any

from ..allow_rules import HARMLESS_VERBS, allowed_commands
from .setup import Setup

# Any rule of the user's own has a higher priority, and plan mode stays free of side effects.
_POLICY = """\
[[rule]]
toolName = "run_shell_command"
commandPrefix = {prefixes}
decision = "allow"
priority = 0
modes = ["default", "autoEdit"]
"""


class Gemini(Setup):
    """Gemini CLI gets hooks, and a policy that allows the harmless verbs."""

    name = "gemini"
    lacks = ("idle wake",)

    @property
    def folder(self) -> Path:
        return Path(os.getenv("GEMINI_CLI_HOME") or "~", ".gemini").expanduser().absolute()

    def settings(self) -> dict[Path, dict[str, Any]]:
        return {self.folder / "settings.json": self.hook_table()}

    def own_files(self) -> dict[Path, bytes]:
        names = allowed_commands()
        prefixes = [f"{name} {verb}" for name in names for verb in HARMLESS_VERBS[name].split()]
        # With no prefix, the rule would allow every command.
        policy = _POLICY.format(prefixes=json.dumps(prefixes)) if prefixes else ""
        return super().own_files() | {self.folder / "policies/memoryfs.toml": policy.encode()}
