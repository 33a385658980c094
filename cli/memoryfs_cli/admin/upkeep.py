"""`memoryfs reindex`, `check`, `purge`, `attach` and `detach`. They work unmounted too."""

import os
import sys
from typing import Any

import click

from memoryfs.base.clock import now
from memoryfs.base.text import counted

from ..common.options import Seconds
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


@click.command(
    epilog="Examples: memoryfs purge k3vq7ma2xd; memoryfs purge --ended --older-than 90d"
)
@click.argument("target", metavar="[ID|BOX]", required=False)
@click.option("--ended", is_flag=True, help="The boxes of sessions that have ended.")
@click.option(
    "--older-than", metavar="AGE", help="With --ended: unused for this long, such as 90d."
)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def purge(target: str | None, ended: bool, older_than: str | None, yes: bool) -> None:
    """Destroy a message, note, box or old sessions for good.

    A message goes from every box, in all its versions, and from the index. Replies to it stay.
    ID is the whole id: a prefix is not enough here.

    --ended spares seats, projects, and boxes with a wake, an unfinished task or held mail.
    """
    if ended and older_than is not None and target is None:
        _purge_ended(older_than, yes)
        return
    if target is None or ended or older_than is not None:
        raise click.UsageError("Give an ID, a BOX, or both --ended and --older-than AGE.")
    what = server().request("describe", target)
    _require_consent(f"Destroy {what}?", yes)
    server().request("purge", target)
    click.echo(f"destroyed {what}")


def _require_consent(question: str, yes: bool) -> None:
    if not (yes or agrees(question)):
        raise click.ClickException("nothing was destroyed; answer y, or give --yes")


def _purge_ended(age: str, yes: bool) -> None:
    if not age.strip()[-1:].isalpha():  # 90 would be seconds, where days were surely meant.
        raise click.UsageError("--older-than needs a unit, as in 90d, 12h or 30m.")
    before = str(now() - int((Seconds().convert(age, None, None) or 0) * 1_000_000))
    plan = server().request("describe ended", before)
    count = plan["boxes"]
    if plan["kept"]:
        click.echo(
            f"as old, but kept for a wake, a task, held mail or another role: {plan['kept']:,}"
        )
    if not count:
        click.echo(f"no ended session's box is spare and unused for {age}")
        return
    names = ", ".join(plan["names"])
    if more := count - len(plan["names"]):
        names += f" and {more:,} more"
    click.echo(
        f"boxes of ended sessions, unused for {age}: {count:,} ({names})\n"
        f"recall and search will lose what only they hold: {counted(plan['messages'], 'message')}"
        f" and {counted(plan['notes'], 'note')}; their drafts go too\n"
        "other boxes keep their copies, and show mail from these as external"
    )
    _require_consent("Destroy these boxes?", yes)
    gone = _with_progress("destroying", "purge ended", before, plan["ticket"])
    click.echo(f"destroyed {gone:,} of {count:,} boxes")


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
