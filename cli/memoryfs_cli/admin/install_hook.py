"""`memoryfs install-hook` and `uninstall-hook`."""

import shutil
import sys
from collections.abc import Callable, Iterable, Iterator

import click

from .allow_rules import HARMLESS_VERBS, allowed_commands
from .clients import SETUPS, Setup

ALL = "all"

client_option = click.option(
    "--client",
    type=click.Choice([*SETUPS, ALL], case_sensitive=False),
    default="claude",
    show_default=True,
    help="Whose settings to edit; `all` is every client that you have.",
)


@click.command("install-hook")
@client_option
@click.option(
    "--plugin/--no-plugin",
    default=None,
    help="Also install the Claude Code plugin, as `--client all` does by default.",
)
def install_hook(client: str, plugin: bool | None) -> None:
    """Make mail reach an agent's sessions.

    Adds hooks and permission rules to the client's settings and keeps all else in them.
    In Claude Code, the plugin brings the hooks, the skills and the MCP server.

    \b
    Example:
      memoryfs install-hook --client all
    """
    setups = _chosen(client, wants_plugin=client == ALL if plugin is None else plugin)
    if not setups:
        cause = f"none of {', '.join(SETUPS)} is on PATH or has settings"
        raise click.ClickException(f"{cause}; install one, or name it with --client")
    succeeded = _for_each(setups, _install)
    for name in sorted(HARMLESS_VERBS.keys() - allowed_commands()):
        click.echo(
            f"No rule allows `{name}`, since that is {shutil.which(name)}. "
            "Put ours first on PATH, and run this again."
        )
    if client == ALL and (absent := SETUPS.keys() - {setup.name for setup in setups}):
        click.echo(f"Not found: {', '.join(sorted(absent))}.")
    if not succeeded:
        sys.exit(1)
    click.echo("Start a new session to get mail.")


@click.command("uninstall-hook")
@client_option
def uninstall_hook(client: str) -> None:
    """Undo install-hook in a client's settings.

    \b
    Example:
      memoryfs uninstall-hook --client all
    """
    setups = _chosen(client)
    if not _for_each(setups, lambda setup: list(setup.uninstall()) or ["nothing to remove"]):
        sys.exit(1)


def _chosen(client: str, wants_plugin: bool = False) -> list[Setup]:
    if client != ALL:
        return [SETUPS[client](wants_plugin)]
    return [setup for make in SETUPS.values() if (setup := make(wants_plugin)).is_present()]


def _install(setup: Setup) -> Iterator[str]:
    yield from setup.install()
    if obstacle := next(setup.obstacles(), None):
        raise click.ClickException(obstacle)


def _for_each(setups: list[Setup], change: Callable[[Setup], Iterable[str]]) -> bool:
    """Change each client, print what happened, and say whether all went well."""
    succeeded = True
    for setup in setups:
        click.echo(f"{setup.name}:")
        try:
            for line in change(setup):
                click.echo(f"  {line}")
        except (click.ClickException, OSError) as error:
            click.echo(f"memoryfs: {setup.name}: {error}", err=True)
            succeeded = False
    return succeeded
