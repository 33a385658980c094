"""`memoryfs reindex`, `check`, `purge`, `attach` and `detach`. They work unmounted too."""

import os
import sys
from typing import Any

import click

from . import server
from .progress import progress_bar


def _with_progress(label: str, *request: str) -> Any:
    """Make a request of the server, showing a progress bar on a terminal."""
    with progress_bar(label) as progress:
        return server().request(*request, progress=progress)


def agrees(question: str) -> bool:
    """Ask the user a question. No answer, as from a script, is a no."""
    try:
        return click.confirm(question, err=True)
    except click.Abort:
        return False


@click.command(epilog="Example: memoryfs reindex")
def reindex() -> None:
    """Rebuild the catalog and the search index from the mail."""
    click.echo(f"reindexed {_with_progress('reindexing', 'reindex')} messages")


@click.command(hidden=True)
def check() -> None:
    """The store check of `doctor` alone: one line for each fault."""
    if faults := server().request("check"):
        click.echo("\n".join(faults))
        sys.exit(1)


@click.command(epilog="Example: memoryfs purge k3vq7ma2xd")
@click.argument("target", metavar="ID|BOX")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def purge(target: str, yes: bool) -> None:
    """Destroy a message, a note or a whole box for good.

    A message goes from every box, in all its versions, and from the index. Replies to it stay.
    ID is the whole id: a prefix is not enough here.
    """
    what = server().request("describe", target)
    if not (yes or agrees(f"Destroy {what}?")):
        raise click.ClickException("nothing was destroyed; answer y, or give --yes")
    server().request("purge", target)
    click.echo(f"destroyed {what}")


@click.command(epilog="Example: memoryfs attach work ~/Maildir")
@click.argument("name")
@click.argument("maildir", type=click.Path(file_okay=False))
def attach(name: str, maildir: str) -> None:
    """Show an existing maildir as a box, in place.

    Only the flags that you set change in it. What the box sends, gets from other boxes or
    notes is stored in the home.
    """
    count = _with_progress("reading", "attach", name.lower(), os.path.realpath(maildir))
    click.echo(f"attached {maildir} as {name.lower()}: {count} messages")


@click.command(epilog="Example: memoryfs detach work")
@click.argument("name")
def detach(name: str) -> None:
    """Stop showing an attached maildir. It stays as it is."""
    server().request("detach", name)
    click.echo(f"detached {name}")
