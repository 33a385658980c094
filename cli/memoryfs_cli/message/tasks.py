"""The verbs that list, take and hand on tasks. Posting one is in `sending`."""

import click

from ..client import NotFound
from ..client.box import TaskView
from ..common.boards import board_tasks, boards_of, task_row
from ..common.caller import own_box
from ..common.completion import complete_boxes, completing
from ..common.display import emit_json, table
from ..common.options import json_option, limit_option
from ..common.program import Verb
from ..common.views import show_claim, show_remainder

complete_tasks = completing(
    lambda box, _: [t["id"] for t in board_tasks(boards_of(box), "", 100)[0]]
)


@click.command(cls=Verb)
@click.argument("board", required=False, shell_complete=complete_boxes)
@click.option("--open", "view", flag_value="open", help="Those that can be picked.")
@click.option("--unfinished", "view", flag_value="unfinished", help="Held, open and taken ones.")
@click.option("--failed", "view", flag_value="failed", help="Those that have failed.")
@limit_option
@json_option
def tasks(board: str | None, view: TaskView | None, limit: int | None, as_json: bool) -> None:
    """List tasks, with their state and holder.

    With no BOARD: yours, your project's and your groups'. Those that are not done come first.

    Example:
      message tasks
      message tasks shop --open
    """
    found, total = board_tasks(boards_of(own_box(), board), view or "", limit)
    if as_json:
        emit_json(found)
    else:
        table([task_row(task) for task in found])
    show_remainder(len(found), total)


@click.command(cls=Verb)
@click.argument("id", required=False, shell_complete=complete_tasks)
@json_option
def pick(id: str | None, as_json: bool) -> None:
    """Take an open task, and print it with any earlier progress.

    With no ID, the oldest on the boards of your project and groups; exits 1 if there is none.
    It is yours until you `message reply` to it, or `message give` it to another.

    Example:
      message pick
    """
    box = own_box()
    with box.picking(id) as claim:
        if not claim.ids:
            raise NotFound("no task is open; see `message tasks`")
        show_claim(box, claim, as_json)


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_tasks)
@click.argument("to", metavar="BOX", shell_complete=complete_boxes)
def give(id: str, to: str) -> None:
    """Hand on a task that you hold or sent.

    Given to its board, it is open again. This also reopens a task that has failed.

    Example:
      message give k3v9 bob
    """
    own_box().give(id, to)
