"""`memoryfs project`."""

import json
import os

import click

from memoryfs.base.text import one_line

from ..common.display import emit, emit_json
from ..common.options import json_option
from . import repository, server


@click.group(invoke_without_command=True, epilog="Example: memoryfs project")
@json_option
@click.pass_context
def project(context: click.Context, as_json: bool) -> None:
    """List the projects, or link this repository to one.

    A star marks the project of the current folder.
    """
    if context.invoked_subcommand:
        return
    current = server().request("find-project", json.dumps(repository.describe(os.getcwd())))
    records = [
        each | {"current": each["project"] == current} for each in server().request("projects")
    ]
    if as_json:
        emit_json(records)
        return
    width = max((len(each["project"]) for each in records), default=0)
    for each in records:
        star = "*" if each["current"] else " "
        notes = f"{each['notes']} {'note ' if each['notes'] == 1 else 'notes'}"
        places = "  ".join(map(one_line, each["folders"] + each["remotes"]))
        emit(f"{star} {each['project']:{width}}  {notes:>9}  {places}".rstrip() + "\n")


@project.command(epilog="Example: memoryfs project link shop")
@click.argument("name")
def link(name: str) -> None:
    """Make the current repository part of the project NAME.

    Its sessions move with it. The notes of its former project stay in that box.
    """
    checkout = repository.describe(os.getcwd())
    former = server().request("link-project", json.dumps(checkout), name)
    click.echo(f"{one_line(checkout['root'])} now belongs to {name.lower()}")
    if former:
        click.echo(f"Its earlier notes stay in {former}; see `memory --box {former} tree /memory`.")
