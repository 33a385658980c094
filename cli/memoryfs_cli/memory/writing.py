"""The verbs of `memory` that change notes."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from memoryfs.base import limits

from ..client import Notes, Refused
from ..client.notes import note_path
from ..common.display import remark
from ..common.input import read_at_most
from ..common.program import Verb
from .notebook import chosen_notes, notebook_options, path_argument


@click.command(cls=Verb)
@path_argument
@click.argument("text", required=False)
@click.option("-a", "--append", is_flag=True, help="Add to the end of the note.")
@notebook_options
def write(path: str, text: str | None, append: bool) -> None:
    """Save TEXT, or standard input, as a note.

    What the note held before stays in its history.

    Example:
      memory write decisions/db.md 'We use SQLite.'
      git log -1 --oneline | memory write --append log.md
    """
    notes = chosen_notes(create=True)
    path = note_path(path)
    content = _content(path, text)
    if append:
        notes.write(path, content, append=True)
        return
    with _telling_of_replacement(notes, path):
        notes.write(path, content)


def _content(path: str, text: str | None) -> str | bytes:
    if text not in (None, "-"):
        return text.removesuffix("\n") + "\n" if text else ""
    if text is None and os.isatty(0):
        raise click.UsageError("Give TEXT, pipe it in, or use `memory edit`.")
    if not (content := read_at_most(sys.stdin.buffer, limits.NOTE_BYTES)):
        raise Refused(f"standard input was empty, so /{path} is unchanged; give TEXT, even ''")
    return content


@contextmanager
def _telling_of_replacement(notes: Notes, path: str) -> Iterator[None]:
    """Say so if the block replaces text that another box saved last."""
    replaced = notes.replacing(path)
    yield
    if line := replaced():
        remark(f"{line} in `memory history`")


@click.command(cls=Verb)
@path_argument
@notebook_options
def edit(path: str) -> None:
    """Open a note in $EDITOR.

    Example:
      memory edit plan.md
    """
    if not (os.isatty(0) or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal to edit on; use `memory write`.")
    notes = chosen_notes(create=True)
    with _telling_of_replacement(notes, path):
        click.edit(filename=notes.prepare(path))


@click.command(cls=Verb)
@path_argument
@notebook_options
def rm(path: str) -> None:
    """Delete a note, or an empty folder of notes.

    Its history stays.

    Example:
      memory rm plan.md
    """
    notes = chosen_notes()
    with _telling_of_replacement(notes, path):
        notes.remove(path)
