"""The `message` command."""

import click

from ..common.options import box_option
from ..common.program import Program, Verbs
from .named_files import read_files_option

# A new verb goes here, and in `admin/allow_rules.py` if agents may run it without being asked.
_VERBS = {
    "send": ".sending:send",
    "reply": ".sending:reply",
    "correct": ".sending:correct",
    "withdraw": ".sending:withdraw",
    "unhold": ".sending:unhold",
    "ask": ".sending:ask",
    "task": ".sending:task",
    "tasks": ".tasks:tasks",
    "pick": ".tasks:pick",
    "give": ".tasks:give",
    "read": ".reading:read",
    "wait": ".reading:wait",
    "mark": ".reading:mark",
    "inbox": ".listing:inbox",
    "list": ".listing:list_mail",
    "search": ".listing:search",
    "tree": ".listing:tree",
    "receipts": ".listing:receipts",
    "reserve": ".reserving:reserve",
    "release": ".reserving:release",
    "who": ".boxes:who",
    "about": ".boxes:about",
    "rename": ".boxes:rename",
    "seat": ".boxes:seat",
    "subscription": ".boxes:subscription",
    "group": ".boxes:group",
    "loop": ".loop:loop",
}


@click.group("message", cls=Program, commands=Verbs(__name__, _VERBS))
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
