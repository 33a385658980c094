"""Connecting Claude Code."""

from pathlib import Path
from typing import Any

from ...client.places import mount_point
from ..allow_rules import claude_rules
from ..client_settings import SettingsFile
from .setup import Setup


class Claude(Setup):
    """Claude Code gets permission rules, and hooks unless it has the plugin, which brings them."""

    name = "claude"
    usual_folder = "~/.claude"
    folder_variable = "CLAUDE_CONFIG_DIR"

    def settings(self) -> dict[Path, dict[str, Any]]:
        hooks = {} if self.has_plugin() else self._hooks()
        return {self.folder / "settings.json": hooks | claude_rules(mount_point())}

    def own_files(self) -> dict[Path, bytes]:
        return {} if self.has_plugin() else super().own_files()

    def is_connected(self) -> bool:
        return self.has_plugin() or super().is_connected()

    def has_plugin(self) -> bool:
        """Say whether the settings enable our plugin."""
        plugins = SettingsFile(self.folder / "settings.json").values.get("enabledPlugins")
        return isinstance(plugins, dict) and any(
            enabled and name.startswith("memoryfs@") for name, enabled in plugins.items()
        )

    def _hooks(self) -> dict[str, Any]:
        """Give the plugin's hooks, and those that wake an idle session in place of its monitor."""
        table = self.hook_table("plugin/hooks/hooks.json")
        for event, entries in self.hook_table()["hooks"].items():
            table["hooks"][event] += entries
        return table
