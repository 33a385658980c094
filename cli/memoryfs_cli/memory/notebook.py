"""Choosing the box whose notes a verb of `memory` uses, and finding a path in it."""

import os
from contextlib import suppress

import click

from ..client import Box, Refused
from ..client.identity import project_box
from ..client.notes import note_path
from ..common.caller import named_box, own_box
from ..common.completion import completing
from ..common.options import remember

project_option = click.option(
    "--project",
    is_flag=True,
    expose_value=False,
    callback=remember,
    help="Use the project's box, whose notes all its sessions share.",
)


def chosen_box(create: bool = False) -> Box:
    """Return the box that `--project` or `--box` selects, or else the caller's own."""
    if not click.get_current_context().meta.get("project"):
        return own_box(create)
    if named_box():
        raise click.UsageError("Give --box or --project, not both.")
    return project_box()


def resolve(box: Box, path: str) -> str:
    """Turn a typed path into one inside the box. A note wins over a box's file of that name."""
    with suppress(Refused):
        if os.path.lexists(box / note_path(path)):
            return note_path(path)
    return os.path.normpath(f"/{path}").lstrip("/")


def _completions(box: Box, typed: str) -> list[str]:
    folder = typed[: typed.rfind("/") + 1]
    names = box.names(resolve(box, folder) if folder else "memory")
    return [folder + name for name in names]


complete_paths = completing(_completions)
path_argument = click.argument("path", shell_complete=complete_paths)
folder_argument = click.argument("path", default="/", shell_complete=complete_paths)
