"""The `memory` command: a box as a filesystem, and its notes."""

import click

from ..common.options import box_option
from ..common.program import Program, Verbs
from .notebook import notebook_options

# A new verb goes here, and in `admin/allow_rules.py` if agents may run it without being asked.
_VERBS = {
    "ls": ".looking:ls",
    "tree": ".looking:tree",
    "cat": ".looking:cat",
    "path": ".looking:path",
    "search": ".looking:search",
    "recall": ".recalling:recall",
    "history": ".looking:history",
    "write": ".writing:write",
    "edit": ".writing:edit",
    "rm": ".writing:rm",
    "adopt": ".adopting:adopt",
}


@click.group("memory", cls=Program, commands=Verbs(__name__, _VERBS))
@box_option
@notebook_options
@click.version_option(package_name="memoryfs")
def main() -> None:
    """Keep notes that outlive a conversation, and look around your box.

    Paths start at the box: / is its root and /memory is the notebook. A bare name such as
    plan.md is a note. The notebook is the project's in a session without a seat, and otherwise
    the box's own.

    Exit status: 0 done, 1 refused or not found, 2 cannot look.

    \b
      memory write plan.md '1. fix the parser'
      memory cat plan.md
    """
