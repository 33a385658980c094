"""The `memory` command: a box as a filesystem, and its notes."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

import click

from ..client import Box, Notes, Refused
from ..client.box import search_folder
from ..client.identity import project_box
from ..client.notes import LARGEST_NOTE, note_path
from ..client.records import utc
from ..common.command import (
    Program,
    Verb,
    box_option,
    completing,
    json_option,
    limit_option,
    named_box,
    own_box,
    read_at_most,
    remember,
)
from ..common.display import emit, emit_json, on_terminal, paint, table, when
from ..common.views import show_records

WRITTEN_BY_HAND = ("memory", "drafts", "members")
"""The folders that a tree of the whole box opens. The others may hold a million messages."""

project_option = click.option(
    "--project",
    is_flag=True,
    expose_value=False,
    callback=remember,
    help="Use the project's box, whose notes all its sessions share.",
)


def _completions(box: Box, typed: str) -> list[str]:
    folder = typed[: typed.rfind("/") + 1]
    names = box.names(_resolve(box, folder) if folder else "memory")
    return [folder + name for name in names]


complete_paths = completing(_completions)
path_argument = click.argument("path", shell_complete=complete_paths)
folder_argument = click.argument("path", default="/", shell_complete=complete_paths)


@click.group("memory", cls=Program)
@box_option
@project_option
@click.version_option(package_name="memoryfs")
def main() -> None:
    """Keep notes that outlive a conversation, and look around your box.

    Paths start at the box: / is its root and /memory holds its notes. A bare name such as
    plan.md is a note.

    Exit status: 0 done, 1 refused or not found, 2 cannot look.

    \b
      memory write plan.md '1. fix the parser'
      memory cat plan.md
    """


def _box(create: bool = False) -> Box:
    if not click.get_current_context().meta.get("project"):
        return own_box(create)
    if named_box():
        raise click.UsageError("Give --box or --project, not both.")
    return project_box()


def _resolve(box: Box, path: str) -> str:
    """`path` from the box's folder, which it cannot leave. A note wins over a file of the box."""
    with suppress(Refused):
        if os.path.lexists(box / note_path(path)):
            return note_path(path)
    return os.path.normpath(f"/{path}").lstrip("/")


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


@main.command(cls=Verb)
@folder_argument
@json_option
@project_option
def ls(path: str, as_json: bool) -> None:
    """List a folder of the box.

    Example:
      memory ls /memory
    """
    box = _box()
    name = _resolve(box, path)
    if os.path.isfile(box / name):
        entries = [e for e in _entries(box, os.path.dirname(name)) if e.path == box / name]
    else:
        entries = _entries(box, name)
    if as_json:
        emit_json(_described(box, entry) for entry in entries)
    else:
        emit("".join(f"{_label(entry)}\n" for entry in entries))


@main.command(cls=Verb)
@folder_argument
@json_option
@project_option
def tree(path: str, as_json: bool) -> None:
    """Draw a folder and everything in it.

    From the root, the folders of mail are named but not opened.

    Example:
      memory tree /memory
    """
    box = _box()
    lines = list(_walk(box, _resolve(box, path), ""))
    if as_json:
        emit_json(_described(box, entry) for _, entry in lines)
    else:
        emit("".join(f"{branch}{_label(entry)}\n" for branch, entry in lines))


def _walk(box: Box, folder: str, stem: str) -> Iterator[tuple[str, os.DirEntry[str]]]:
    entries = _entries(box, folder)
    for entry in entries:
        fork, rest = ("└─ ", "   ") if entry is entries[-1] else ("├─ ", "│  ")
        if not on_terminal():
            fork, rest = "", "  "
        yield stem + fork, entry
        if entry.is_dir(follow_symlinks=False) and (folder or entry.name in WRITTEN_BY_HAND):
            yield from _walk(box, os.path.join(folder, entry.name), stem + rest)


@main.command(cls=Verb)
@path_argument
@project_option
def cat(path: str) -> None:
    """Print a note, or any other file of the box.

    Example:
      memory cat plan.md
      memory cat /status
    """
    box = _box()
    emit(box.content(_resolve(box, path), _missing(path)))


@main.command(cls=Verb)
@project_option
def path() -> None:
    """Print the box's folder.

    Example:
      memory path --project
    """
    emit(_box().path + "\n")


@main.command(cls=Verb)
@click.argument("query", nargs=-1, required=True)
@limit_option
@json_option
@project_option
def search(query: Sequence[str], limit: int | None, as_json: bool) -> None:
    """Search notes and mail with a notmuch query.

    Example:
      memory search tag:memory postgres
    """
    show_records(*_box().newest([search_folder(" ".join(query))], limit), as_json)


@main.command(cls=Verb)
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
    notes, path = Notes(_box(create=True)), note_path(path)
    if text not in (None, "-"):
        return notes.write(path, text.removesuffix("\n") + "\n" if text else "", append)
    if text is None and os.isatty(0):
        raise click.UsageError("Give TEXT, pipe it in, or use `memory edit`.")
    if not (content := read_at_most(sys.stdin.buffer, LARGEST_NOTE >> 20)):
        raise Refused(f"standard input was empty, so /{path} is unchanged; give TEXT, even ''")
    return notes.write(path, content, append)


@main.command(cls=Verb)
@path_argument
@project_option
def edit(path: str) -> None:
    """Open a note in $EDITOR.

    Example:
      memory edit plan.md
    """
    if not (os.isatty(0) or os.environ.get("VISUAL") or os.environ.get("EDITOR")):
        raise click.UsageError("There is no terminal to edit on; use `memory write`.")
    click.edit(filename=Notes(_box(create=True)).prepare(path))


@main.command(cls=Verb)
@path_argument
@project_option
def rm(path: str) -> None:
    """Delete a note, or an empty folder of notes.

    Its history stays.

    Example:
      memory rm plan.md
    """
    Notes(_box()).remove(path)


@main.command(cls=Verb)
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
    notes = Notes(_box())
    if id is not None:
        return emit(notes.read(path, id))
    versions = notes.history(path)
    if as_json:
        return emit_json(versions)
    return table(
        [[(v["id"], "yellow"), when(v["time"]), (f"{v['size']} bytes", "")] for v in versions]
    )
