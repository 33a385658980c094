"""Connecting Claude Code."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..allow_rules import allowed_folder, claude_rules
from ..client_settings import SettingsFile
from .setup import DATA, Setup

_MARKETPLACE = "memoryfs"
_PLUGIN = f"memoryfs@{_MARKETPLACE}"


class Claude(Setup):
    """Claude Code gets permission rules, and either hooks or the plugin, which brings them.

    The plugin is a copy that the settings name, which the client then reads in place. A plugin that
    the user has installed or disabled is left to the user.
    """

    name = "claude"
    usual_folder = "~/.claude"
    folder_variable = "CLAUDE_CONFIG_DIR"

    def settings(self) -> dict[Path, dict[str, Any]]:
        wanted = claude_rules(allowed_folder())
        if self._uses_our_copy():
            wanted["extraKnownMarketplaces"] = {_MARKETPLACE: {"source": self._source}}
            wanted["enabledPlugins"] = {_PLUGIN: True}
        elif not self._has_plugin():
            wanted = self._hooks() | wanted
        return {self._settings_path: wanted}

    def own_files(self) -> dict[Path, bytes]:
        if not self._uses_our_copy():
            return {} if self._has_plugin() else super().own_files()
        shipped = [*DATA.glob(".claude-plugin/*"), *DATA.glob("plugin/**/*")]
        files = sorted(filter(Path.is_file, shipped))
        return {self.plugin / file.relative_to(DATA): file.read_bytes() for file in files}

    def is_connected(self) -> bool:
        return self._has_plugin() or super().is_connected()

    def install(self) -> Iterator[str]:
        if self._uses_our_copy():  # The client would load a skill that this version has dropped.
            for file in set(filter(Path.is_file, self.plugin.rglob("*"))) - self.own_files().keys():
                file.unlink()
        yield from super().install()

    def uninstall(self) -> Iterator[str]:
        yield from super().uninstall()
        # The client notes in two files of its own what it has loaded.
        known = SettingsFile(self.folder / "plugins/known_marketplaces.json")
        if _object(known.values, _MARKETPLACE).get("source") == self._source:
            installed = SettingsFile(self.folder / "plugins/installed_plugins.json")
            if _object(installed.values, "plugins").pop(_PLUGIN, None):
                installed.write()
            del known.values[_MARKETPLACE]
            known.write()
        if self._has_plugin():
            yield f"Your own install of the plugin stays; see `claude plugin uninstall {_PLUGIN}`."

    def obstacles(self) -> Iterator[str]:
        file = SettingsFile(self._settings_path)
        if file.comments:
            yield f"Claude Code ignores all of {file.path}, since it has comments; remove them"
        if file.values.get("disableAllHooks"):
            yield f"{file.path} turns all hooks off; remove `disableAllHooks`"

    @property
    def _settings_path(self) -> Path:
        return self.folder / "settings.json"

    @property
    def _source(self) -> dict[str, str]:
        return {"source": "directory", "path": str(self.plugin)}

    def _has_plugin(self) -> bool:
        """Say whether the settings enable our plugin, from whichever marketplace."""
        plugins = _object(SettingsFile(self._settings_path).values, "enabledPlugins")
        return any(enabled and name.startswith("memoryfs@") for name, enabled in plugins.items())

    def _uses_our_copy(self) -> bool:
        values = SettingsFile(self._settings_path).values
        plugins = _object(values, "enabledPlugins")
        if marketplace := _object(_object(values, "extraKnownMarketplaces"), _MARKETPLACE):
            return marketplace.get("source") == self._source and plugins.get(_PLUGIN) is not False
        return self.wants_plugin and not any(name.startswith("memoryfs@") for name in plugins)

    def _hooks(self) -> dict[str, Any]:
        """Give the plugin's hooks, and those that wake an idle session in place of its monitor."""
        table = self.hook_table("plugin/hooks/hooks.json")
        for event, entries in self.hook_table()["hooks"].items():
            table["hooks"][event] += entries
        return table


def _object(values: dict[str, Any], key: str) -> dict[str, Any]:
    """Return the JSON object under a key, or an empty one if there is none."""
    found = values.get(key)
    return found if isinstance(found, dict) else {}
