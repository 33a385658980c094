"""`memoryfs install-hook` and `uninstall-hook`."""

import shutil
import sys
from collections.abc import Callable, Iterable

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
def install_hook(client: str) -> None:
    """Make mail reach an agent's sessions.

    Adds hooks and permission rules to the client's settings and keeps all else in them.
    With the Claude Code plugin enabled, which has the hooks, it adds only the rules.

    \b
    Example:
      memoryfs install-hook --client all
    """
    succeeded = _for_each(client, lambda setup: setup.install())
    for name in sorted(HARMLESS_VERBS.keys() - allowed_commands()):
        click.echo(
            f"No rule allows `{name}`, since that is {shutil.which(name)}. "
            "Put ours first on PATH, and run this again."
        )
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
    if not _for_each(client, lambda setup: list(setup.uninstall()) or ["nothing to remove"]):
        sys.exit(1)


def _for_each(client: str, change: Callable[[Setup], Iterable[str]]) -> bool:
    """Change each chosen client, print what happened, and say whether all went well."""
    setups = [make() for name, make in SETUPS.items() if client in (name, ALL)]
    if client == ALL:
        setups = [setup for setup in setups if setup.is_present()]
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
