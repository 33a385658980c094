"""The verbs about boxes and groups."""

from collections.abc import Sequence

import click

from ..client import Mount
from ..common.caller import own_box
from ..common.completion import complete_boxes
from ..common.display import emit_json, table
from ..common.options import boxes_option, json_option
from ..common.program import Verb
from ..common.views import peer_row


@click.command(cls=Verb)
@click.option("--all", "everything", is_flag=True, help="Also ended and other projects' sessions.")
@json_option
def who(everything: bool, as_json: bool) -> None:
    """List the boxes, with their state and unread mail.

    Example:
      message who
    """
    box = own_box()
    peers = box.who(everything)
    if as_json:
        emit_json(peers)
    else:
        own = box.name
        table([peer_row(peer, own) for peer in peers])


@click.command(cls=Verb)
@click.argument("text")
def about(text: str) -> None:
    """Say what you are working on, for `message who`.

    With '' it shows your branch and the task that you hold again.

    Example:
      message about 'migrating the orders table'
    """
    own_box().control("about", *text.split())


@click.command(cls=Verb)
@click.argument("new")
def rename(new: str) -> None:
    """Give your box a new name.

    Its mail, notes and groups go with it, and the old name forwards to it.

    Example:
      message rename reviewer
    """
    Mount().rename(own_box().name, new)


@click.command(cls=Verb)
@click.argument("name", shell_complete=complete_boxes)
def seat(name: str) -> None:
    """Move this agent session to a lasting box, with its mail and notes.

    The box is made if it is missing, and refused if a live session holds it. Do this first: the
    session's tasks and reserved files are given up.

    Example:
      message seat reviewer
    """
    Mount().command(".ctl", "seat", own_box().name, name)


@click.command(cls=Verb)
@click.argument("action", type=click.Choice(["add", "remove", "list"]))
@click.argument("group", metavar="[BOX]", required=False, shell_complete=complete_boxes)
@json_option
def subscription(action: str, group: str | None, as_json: bool) -> None:
    """Get a copy of another box's mail, or stop getting it.

    Example:
      message subscription add ops
      message subscription list
    """
    if action == "list":
        _show_boxes((Mount().box(group) if group else own_box()).status()["member_of"], as_json)
    elif group is None:
        raise click.UsageError(f"Name the box to {action}.")
    elif action == "add":
        Mount().join(group, own_box(create=True).name)
    else:
        Mount().leave(group, own_box().name)


@click.command(cls=Verb)
@click.argument("name", shell_complete=complete_boxes)
@boxes_option("--add", "Add BOX.")
@boxes_option("--remove", "Remove BOX.")
@json_option
def group(name: str, add: Sequence[str], remove: Sequence[str], as_json: bool) -> None:
    """Show or change the members of a group.

    Mail to a group reaches each of its members. The first --add makes the group.

    Example:
      message group ops --add alice --add bob
    """
    mount = Mount()
    newcomers = [mount.box(member).name for names in add for member in names.split(",")]
    box = mount.box(name, create=bool(newcomers))
    for member in newcomers:
        mount.join(name, member)
    for member in (member for names in remove for member in names.split(",")):
        mount.leave(name, member)
    _show_boxes(box.names("members"), as_json)


def _show_boxes(names: Sequence[str], as_json: bool) -> None:
    if as_json:
        emit_json({"box": name} for name in names)
    else:
        table([[(name, "cyan")] for name in names])
