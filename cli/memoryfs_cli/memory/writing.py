"""The verbs of `memory` that change notes."""

import os
import sys

import click

from memoryfs.base import limits

from ..client import Notes, Refused
from ..client.notes import note_path
from ..common.input import read_at_most
from ..common.program import Verb
from .notebook import chosen_box, path_argument, project_option


@click.command(cls=Verb)
@path_argument
@click.argument("text", required=False)
@click.option("-a", "--append", is_flag=True, help="Add to the end of the note.")
@project_option
def write(path: str, text: str | None, append: bool) -> None:
    """Save TEXT, or standard input, as a note.

    What the note held before stays in its history.

    Example:
      memory write decisions/db.md 'We use SQLite.'
      git log -1 --oneline | memory write --append --project log.md
    """
    notes = Notes(chosen_box(create=True))
    path = note_path(path)
    if text not in (None, "-"):
        notes.write(path, text.removesuffix("\n") + "\n" if text else "", append)
        return
    if text is None and os.isatty(0):
        raise click.UsageError("Give TEXT, pipe it in, or use `memory edit`.")
    if not (content := read_at_most(sys.stdin.buffer, limits.NOTE_BYTES)):
        raise Refused(f"standard input was empty, so /{path} is unchanged; give TEXT, even ''")
    notes.write(path, content, append)


@click.command(cls=Verb)
@path_argument
@project_option
def edit(path: str) -> None:
    """Open a note in $EDITOR.

    Example:
      memory edit plan.md
    """
    if not (os.isatty(0) or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal to edit on; use `memory write`.")
    click.edit(filename=Notes(chosen_box(create=True)).prepare(path))


@click.command(cls=Verb)
@path_argument
@project_option
def rm(path: str) -> None:
    """Delete a note, or an empty folder of notes.

    Its history stays.

    Example:
      memory rm plan.md
    """
    Notes(chosen_box()).remove(path)
