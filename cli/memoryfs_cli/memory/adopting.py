"""`memory adopt`. It needs the admin socket, so it hands the work to the command `memoryfs`."""

import os
import sys

import click

from ..common.program import CommandWithExample


@click.command(cls=CommandWithExample)
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--undo", is_flag=True, help="Copy the notes back, and restore the setting.")
def adopt(yes: bool, undo: bool) -> None:
    """Keep Claude Code's own memory in the project's notebook.

    Copies its auto-memory for this repository there, overwriting nothing, and sets
    autoMemoryDirectory in .claude/settings.local.json. Run it outside any agent session.

    Example:
      memory adopt
    """
    program = os.path.join(os.path.dirname(os.path.realpath(sys.argv[0])), "memoryfs")
    flags = [flag for flag, is_given in (("--yes", yes), ("--undo", undo)) if is_given]
    os.execv(program, [program, "adopt", *flags])
