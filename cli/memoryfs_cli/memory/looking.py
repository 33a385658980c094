"""The verbs of `memory` that look and change nothing."""

import os
from collections.abc import Iterator, Sequence

import click

from ..client import Notes
from ..client.notebooks import owner_of
from ..client.records import utc
from ..common.caller import own_box
from ..common.display import emit, emit_json, on_terminal, paint, table, when
from ..common.options import json_option, limit_option
from ..common.program import Verb
from ..common.views import show_records
from .notebook import (
    chosen_flag,
    chosen_notes,
    folder_argument,
    notebook_options,
    path_argument,
    resolve,
)

WRITTEN_BY_HAND = ("memory", "drafts", "members")
"""The folders that a tree of the whole box opens. The others may hold a million messages."""


def _missing(path: str) -> str:
    return f"there is no {path}; `memory tree` shows what there is"


def _entries(notes: Notes, folder: str) -> list[os.DirEntry[str]]:
    box, name = notes.box, notes.locate(folder)
    with box.explaining(name, _missing(f"/{folder}")), os.scandir(box / name) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def _label(entry: os.DirEntry[str]) -> str:
    name = "".join(c if c.isprintable() else "?" for c in entry.name)
    return paint(f"{name}/", "blue") if entry.is_dir(follow_symlinks=False) else name


def _described(notes: Notes, entry: os.DirEntry[str]) -> dict[str, object]:
    with notes.box.explaining(entry.name):
        stat = entry.stat(follow_symlinks=False)
    top, slash, rest = os.path.relpath(entry.path, notes.box.path).partition("/")
    return {
        "path": f"/{'memory' if top == notes.folder else top}{slash}{rest}",
        "folder": entry.is_dir(follow_symlinks=False),
        "size": stat.st_size,
        "time": utc(stat.st_mtime),
    }


@click.command(cls=Verb)
@folder_argument
@json_option
@notebook_options
def ls(path: str, as_json: bool) -> None:
    """List a folder of the box.

    Example:
      memory ls /memory
    """
    notes = chosen_notes()
    name = resolve(notes, path)
    if os.path.isfile(file := notes.box / notes.locate(name)):
        entries = [e for e in _entries(notes, os.path.dirname(name)) if e.path == file]
    else:
        entries = _entries(notes, name)
    if as_json:
        emit_json(_described(notes, entry) for entry in entries)
    else:
        emit("".join(f"{_label(entry)}\n" for entry in entries))


@click.command(cls=Verb)
@folder_argument
@json_option
@notebook_options
def tree(path: str, as_json: bool) -> None:
    """Draw a folder and everything in it.

    From the root, the folders of mail are named but not opened.

    Example:
      memory tree /memory
    """
    notes = chosen_notes()
    lines = list(_walk(notes, resolve(notes, path), ""))
    if as_json:
        emit_json(_described(notes, entry) for _, entry in lines)
    else:
        emit("".join(f"{branch}{_label(entry)}\n" for branch, entry in lines))


def _walk(notes: Notes, folder: str, stem: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each entry below `folder`, with the tree lines to draw before its name."""
    entries = _entries(notes, folder)
    for entry in entries:
        fork, rest = ("└─ ", "   ") if entry is entries[-1] else ("├─ ", "│  ")
        if not on_terminal():
            fork = ""
            rest = "  "
        yield stem + fork, entry
        if entry.is_dir(follow_symlinks=False) and (folder or entry.name in WRITTEN_BY_HAND):
            yield from _walk(notes, os.path.join(folder, entry.name), stem + rest)


@click.command(cls=Verb)
@path_argument
@notebook_options
def cat(path: str) -> None:
    """Print a note, or any other file of the box.

    Example:
      memory cat plan.md
      memory cat /status
    """
    notes = chosen_notes()
    emit(notes.box.content(notes.locate(resolve(notes, path)), _missing(path)))


@click.command(cls=Verb)
@notebook_options
def path() -> None:
    """Print your box's folder, or with a flag that of the notebook's box.

    Example:
      memory path --project
    """
    is_shared = chosen_flag() in ("project", "global")
    box = owner_of(chosen_notes(create=True)) if is_shared else own_box()
    emit(box.path + "\n")


@click.command(cls=Verb)
@click.argument("query", nargs=-1, required=True)
@limit_option
@json_option
@notebook_options
def search(query: Sequence[str], limit: int | None, as_json: bool) -> None:
    """Search the notebook and your box's mail with a notmuch query.

    Example:
      memory search tag:memory postgres
    """
    notes = chosen_notes()
    show_records(*notes.box.newest([notes.search_folder(" ".join(query))], limit), as_json)


@click.command(cls=Verb)
@path_argument
@click.argument("id", required=False)
@json_option
@notebook_options
def history(path: str, id: str | None, as_json: bool) -> None:
    """List a note's versions and who saved them, oldest first, or print the version ID.

    Example:
      memory history plan.md
      memory history plan.md k3v9 | memory write plan.md
    """
    notes = chosen_notes()
    if id is not None:
        emit(notes.read(path, id))
        return
    versions = notes.history(path)
    if as_json:
        emit_json(versions)
        return
    table(
        [
            [
                (v["id"], "yellow"),
                when(v["time"]),
                (f"{v['size']} bytes", ""),
                (v["author"], "cyan"),
            ]
            for v in versions
        ]
    )
