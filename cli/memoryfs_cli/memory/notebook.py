"""Choosing the notebook that a verb of `memory` uses, and finding a path in it."""

import os
from contextlib import suppress

import click

from ..client import MailError, Notes, Refused
from ..client.notebooks import Choice, notebook
from ..client.notes import note_path
from ..common.caller import named_box, own_box
from ..common.options import F, remember

_FLAGS: dict[Choice, str] = {
    "own": "Use the box's own notebook.",
    "project": "Use the project's notebook, which all its sessions share.",
    "global": "Use the notebook for what holds in every project.",
}


def notebook_options(command: F) -> F:
    """Give a command the flags `--own`, `--project` and `--global`."""
    for name, help in reversed(_FLAGS.items()):
        flag = click.option(
            f"--{name}", is_flag=True, expose_value=False, callback=remember, help=help
        )
        command = flag(command)
    return command


def chosen_flag() -> Choice | None:
    """Return the notebook that the command line names, if any."""
    given = [name for name in _FLAGS if click.get_current_context().meta.get(name)]
    if len(given) > 1:
        raise click.UsageError("Give only one of --own, --project and --global.")
    return given[0] if given else None


def chosen_notes(create: bool = False) -> Notes:
    """Return the notebook that the flags select, or else the caller's default."""
    choice = chosen_flag()
    box = own_box(create and choice in (None, "own"))
    return notebook(box, choice, is_named=bool(named_box()), create=create)


def resolve(notes: Notes, path: str) -> str:
    """Turn a typed path into one inside the box. A note wins over a box's file of that name."""
    with suppress(Refused):
        if os.path.lexists(notes.box / notes.locate(note_path(path))):
            return note_path(path)
    return os.path.normpath(f"/{path}").lstrip("/")


def _complete_paths(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
    folder = typed[: typed.rfind("/") + 1]
    with suppress(MailError, click.UsageError), ctx.scope(cleanup=False):
        notes = chosen_notes()
        names = notes.box.names(notes.locate(resolve(notes, folder) if folder else "memory"))
        return [folder + name for name in names if (folder + name).startswith(typed)]
    return []


path_argument = click.argument("path", shell_complete=_complete_paths)
folder_argument = click.argument("path", default="/", shell_complete=_complete_paths)
