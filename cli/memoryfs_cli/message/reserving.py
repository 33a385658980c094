"""The verbs about reserved files."""

import os
from collections.abc import Sequence

import click

from ..client.reservations import Reservations, worktree_of
from ..common.caller import own_box
from ..common.display import emit_json, table
from ..common.options import json_option
from ..common.program import Verb

paths_argument = click.argument("paths", nargs=-1, metavar="[PATH]...", type=click.Path())


@click.command(cls=Verb)
@paths_argument
@click.option("--why", default="", metavar="TEXT", help="What other sessions are told.")
@json_option
def reserve(paths: Sequence[str], why: str, as_json: bool) -> None:
    """Keep other sessions from editing files or folders.

    A reservation holds in every worktree, until `message release`, your session's end or your
    last task's. With no PATH, list the project's reservations.

    Example:
      message reserve src/cart.py tests/cart --why 'rewriting the cart'
    """
    reservations = Reservations(own_box())
    if paths:
        reservations.reserve(*map(_located, paths), why=why)
    elif why:
        raise click.UsageError("Name the files to reserve.")
    elif as_json:
        emit_json(reservations.all())
    else:
        found = reservations.all()
        table([[(each["path"], ""), (each["box"], "cyan"), (each["why"], "")] for each in found])


@click.command(cls=Verb)
@paths_argument
def release(paths: Sequence[str]) -> None:
    """End your reservations at or below each PATH, or all.

    Example:
      message release src/cart.py
    """
    Reservations(own_box()).release(*map(_located, paths))


def _located(path: str) -> str:
    """Make a path absolute: from the working folder, unless it fits the checkout's root better."""
    if not path:
        return path
    here = os.getcwd()
    starts = [here, worktree_of(here) or here]
    first_part = os.path.normpath(path).partition("/")[0]
    for sign in (path, first_part):
        for start in starts:
            if os.path.lexists(os.path.join(start, sign)):
                return os.path.join(start, path)
    return os.path.join(here, path)
