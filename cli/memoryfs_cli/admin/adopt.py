"""`memoryfs adopt`, which does the work of `memory adopt`."""

import os

import click

from ..client import session
from ..client.identity import current_session
from . import repository
from .adoption import Adoption
from .upkeep import agrees

_RISK = (
    "Claude Code loads its memory as trusted text. "
    "After this, whoever holds the mount, such as another agent, can write that memory."
)


@click.command(hidden=True)
@click.option("--yes", is_flag=True)
@click.option("--undo", is_flag=True)
def adopt(yes: bool, undo: bool) -> None:
    """Move Claude Code's auto-memory to the project's notebook, or back."""
    if session.ids() or current_session():
        raise click.ClickException(
            f"`memory adopt` is refused inside an agent session; run it in a terminal. {_RISK}"
        )
    adoption = Adoption(repository.describe(os.getcwd()))
    if undo and not adoption.is_adopted:
        click.echo(f"The memory of {adoption.root} is not adopted, so there is nothing to undo.")
        return
    if not undo:
        click.echo(_RISK, err=True)
        if not (yes or agrees(f"Adopt its memory for {adoption.root}?")):
            raise click.ClickException("nothing was changed; answer y, or give --yes")
    for step in (adoption.rescue, adoption.undo if undo else adoption.adopt):
        for line in step():
            click.echo(line)
