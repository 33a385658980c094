"""The verbs of `memory` that look and change nothing."""

import os
from collections.abc import Iterator, Sequence

import click

from ..client import Box, Notes
from ..client.box import search_folder
from ..client.records import utc
from ..common.display import emit, emit_json, on_terminal, paint, table, when
from ..common.options import json_option, limit_option
from ..common.program import Verb
from ..common.views import show_records
from .notebook import chosen_box, folder_argument, path_argument, project_option, resolve

WRITTEN_BY_HAND = ("memory", "drafts", "members")
"""The folders that a tree of the whole box opens. The others may hold a million messages."""


def _missing(path: str) -> str:
    return f"there is no {path}; `memory tree` shows what there is"


def _entries(box: Box, folder: str) -> list[os.DirEntry[str]]:
    with box.explaining(folder, _missing(f"/{folder}")), os.scandir(box / folder) as entries:
        return sorted(entries, key=lambda entry: entry.name)


def _label(entry: os.DirEntry[str]) -> str:
    name = "".join(c if c.isprintable() else "?" for c in entry.name)
    return paint(f"{name}/", "blue") if entry.is_dir(follow_symlinks=False) else name


def _described(box: Box, entry: os.DirEntry[str]) -> dict[str, object]:
    with box.explaining(entry.name):
        stat = entry.stat(follow_symlinks=False)
    return {
        "path": "/" + os.path.relpath(entry.path, box.path),
        "folder": entry.is_dir(follow_symlinks=False),
        "size": stat.st_size,
        "time": utc(stat.st_mtime),
    }


@click.command(cls=Verb)
@folder_argument
@json_option
@project_option
def ls(path: str, as_json: bool) -> None:
    """List a folder of the box.

    Example:
      memory ls /memory
    """
    box = chosen_box()
    name = resolve(box, path)
    if os.path.isfile(box / name):
        entries = [e for e in _entries(box, os.path.dirname(name)) if e.path == box / name]
    else:
        entries = _entries(box, name)
    if as_json:
        emit_json(_described(box, entry) for entry in entries)
    else:
        emit("".join(f"{_label(entry)}\n" for entry in entries))


@click.command(cls=Verb)
@folder_argument
@json_option
@project_option
def tree(path: str, as_json: bool) -> None:
    """Draw a folder and everything in it.

    From the root, the folders of mail are named but not opened.

    Example:
      memory tree /memory
    """
    box = chosen_box()
    lines = list(_walk(box, resolve(box, path), ""))
    if as_json:
        emit_json(_described(box, entry) for _, entry in lines)
    else:
        emit("".join(f"{branch}{_label(entry)}\n" for branch, entry in lines))


def _walk(box: Box, folder: str, stem: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield each entry below `folder`, with the tree lines to draw before its name."""
    entries = _entries(box, folder)
    for entry in entries:
        fork, rest = ("└─ ", "   ") if entry is entries[-1] else ("├─ ", "│  ")
        if not on_terminal():
            fork = ""
            rest = "  "
        yield stem + fork, entry
        if entry.is_dir(follow_symlinks=False) and (folder or entry.name in WRITTEN_BY_HAND):
            yield from _walk(box, os.path.join(folder, entry.name), stem + rest)


@click.command(cls=Verb)
@path_argument
@project_option
def cat(path: str) -> None:
    """Print a note, or any other file of the box.

    Example:
      memory cat plan.md
      memory cat /status
    """
    box = chosen_box()
    emit(box.content(resolve(box, path), _missing(path)))


@click.command(cls=Verb)
@project_option
def path() -> None:
    """Print the box's folder.

    Example:
      memory path --project
    """
    emit(chosen_box().path + "\n")


@click.command(cls=Verb)
@click.argument("query", nargs=-1, required=True)
@limit_option
@json_option
@project_option
def search(query: Sequence[str], limit: int | None, as_json: bool) -> None:
    """Search notes and mail with a notmuch query.

    Example:
      memory search tag:memory postgres
    """
    show_records(*chosen_box().newest([search_folder(" ".join(query))], limit), as_json)


@click.command(cls=Verb)
@path_argument
@click.argument("id", required=False)
@json_option
@project_option
def history(path: str, id: str | None, as_json: bool) -> None:
    """List a note's versions, oldest first, or print the version ID.

    Example:
      memory history plan.md
      memory history plan.md k3v9 | memory write plan.md
    """
    notes = Notes(chosen_box())
    if id is not None:
        emit(notes.read(path, id))
        return
    versions = notes.history(path)
    if as_json:
        emit_json(versions)
        return
    table([[(v["id"], "yellow"), when(v["time"]), (f"{v['size']} bytes", "")] for v in versions])
