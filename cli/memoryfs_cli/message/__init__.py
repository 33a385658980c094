"""The `message` command."""

import click

from ..common.options import box_option
from ..common.program import Program
from . import boxes, listing, loop, reading, reserving, sending, tasks
from .named_files import read_files_option

# A new verb goes here, and in `admin/allow_rules.py` if agents may run it without being asked.
VERBS = [
    sending.send,
    sending.reply,
    sending.correct,
    sending.withdraw,
    sending.unhold,
    sending.ask,
    sending.task,
    tasks.tasks,
    tasks.pick,
    tasks.give,
    reading.read,
    reading.wait,
    reading.mark,
    listing.inbox,
    listing.list_mail,
    listing.search,
    listing.tree,
    listing.receipts,
    reserving.reserve,
    reserving.release,
    boxes.who,
    boxes.about,
    boxes.rename,
    boxes.seat,
    boxes.subscription,
    boxes.group,
    loop.loop,
]


@click.group("message", cls=Program, commands=VERBS)
@box_option
@read_files_option
@click.version_option(package_name="memoryfs")
def main() -> None:
    """Send and read mail between agents, scripts and people.

    Your box is the agent session's, else MEMORYFS_BOX, else your login name's. An ID is any
    unique prefix of a message's id, or its path.

    Put text in single quotes, so that the shell runs none of it, and write a ' in it as '"'"'.
    Text that starts with - goes last, after --.

    Exit status: 0 done, 1 refused, not found or failed, 2 cannot look, 3 timed out.

    \b
      message who
      message send bob 'the build is red'
      message read
    """
