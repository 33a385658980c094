"""`memoryfs install-hook` and `uninstall-hook`."""

import json
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ..client import places
from .allow_rules import HARMLESS_VERBS, allowed_commands, claude_rules, codex_rules
from .client_settings import SCRIPT, SettingsFile, replace

PACKAGE = Path(__file__).parents[1]
# A wheel carries `plugin/` and `hooks/` inside the package; a checkout has them at its root.
DATA = PACKAGE / "data" if (PACKAGE / "data").is_dir() else PACKAGE.parents[1]

CODEX_RULES = "rules/memoryfs.rules"
FOLDER_VARIABLES = {"claude": "CLAUDE_CONFIG_DIR", "codex": "CODEX_HOME"}

client_option = click.option(
    "--client",
    type=click.Choice(["claude", "cursor", "codex"], case_sensitive=False),
    default="claude",
    show_default=True,
    help="Whose settings to edit.",
)


@click.command("install-hook")
@client_option
def install_hook(client: str) -> None:
    """Make mail reach an agent's sessions.

    Adds hooks and permission rules to the client's settings and keeps all else in them.
    With the Claude Code plugin enabled, which has the hooks, it adds only the rules.

    \b
    Example:
      memoryfs install-hook --client codex
    """
    plan = {SettingsFile(path): wanted for path, wanted in additions(client).items()}
    with_plugin = any(map(has_plugin, plan))
    for file, wanted in plan.items():
        if with_plugin:
            del wanted["hooks"]
        file.add(wanted)
    if with_plugin:
        click.echo("The plugin has the hooks, so only the rules are needed.")
    else:
        # A copy, so that moving or removing this package leaves no hook that cannot start.
        replace(folder(client) / SCRIPT, (DATA / "plugin/hooks/hook.sh").read_bytes(), 0o700)
    for file, wanted in plan.items():
        click.echo(f"{file.path} {'now' if file.save() else 'already'} has:")
        click.echo("\n".join(described(wanted)))
    if client == "codex":
        rules = codex_rules()
        replace(folder(client) / CODEX_RULES, rules.encode())
        click.echo(f"{folder(client) / CODEX_RULES} has:\n{rules}", nl=False)
        click.echo("Codex runs the hooks once you have trusted them in /hooks.")
    for name in sorted(HARMLESS_VERBS.keys() - allowed_commands()):
        click.echo(
            f"No rule allows `{name}`, since that is {shutil.which(name)}. "
            "Put ours first on PATH, and run this again."
        )
    click.echo("Start a new session to get mail.")


@click.command("uninstall-hook")
@client_option
def uninstall_hook(client: str) -> None:
    """Undo install-hook in a client's settings.

    \b
    Example:
      memoryfs uninstall-hook --client codex
    """
    plan = {SettingsFile(path): wanted for path, wanted in additions(client).items()}
    for file, wanted in plan.items():
        click.echo(f"{file.path}: {'removed' if file.restore(wanted) else 'nothing to remove'}")
    for name in (SCRIPT, CODEX_RULES):
        (folder(client) / name).unlink(missing_ok=True)


def folder(client: str) -> Path:
    """Return the folder that holds a client's settings."""
    chosen = os.getenv(FOLDER_VARIABLES.get(client, ""))
    return Path(chosen or f"~/.{client}").expanduser().absolute()


def additions(client: str) -> dict[Path, dict[str, Any]]:
    """Return what to add to each of the client's settings files."""
    mount = places.mount_point()
    hooks = hook_table(client)
    if client == "claude":
        return {folder(client) / "settings.json": hooks | claude_rules(mount)}
    files = {folder(client) / "hooks.json": hooks}
    if client == "cursor":
        files[folder(client) / "sandbox.json"] = {"additionalReadwritePaths": [mount]}
    return files


def hook_table(client: str) -> dict[str, Any]:
    """Load the hooks that we ship for a client, pointed at the installed copy of the script."""

    def installed(entry: dict[str, Any]) -> dict[str, Any]:
        if "command" in entry:
            arguments = entry["command"].split()[1:]
            entry["command"] = shlex.join([str(folder(client) / SCRIPT), *arguments])
        return entry

    table = DATA / ("plugin/hooks/hooks.json" if client == "claude" else f"hooks/{client}.json")
    return dict(json.loads(table.read_bytes(), object_hook=installed))


def has_plugin(file: SettingsFile) -> bool:
    """Say whether these settings enable our Claude Code plugin."""
    plugins = file.values.get("enabledPlugins")
    return isinstance(plugins, dict) and any(
        enabled and name.startswith("memoryfs@") for name, enabled in plugins.items()
    )


def described(wanted: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield the lines that tell the user what was added to a settings file."""
    for key, value in wanted.items():
        if key == "hooks" or isinstance(value, list):
            yield f"  {prefix}{key}: {', '.join(value)}"
        elif isinstance(value, dict):
            yield from described(value, f"{prefix}{key}.")
