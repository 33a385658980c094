"""`memoryfs top`."""

import os

import click

from ...client import CannotLook, Mount


@click.command(epilog="Example: memoryfs top")
def top() -> None:
    """Watch what needs you and the team, and act on it.

    Enter opens a box or a thread, Tab moves between lists and Esc goes back. The last line has the
    keys that reply, write, halt, resume, give a task and filter. Looking marks nothing.
    """
    mount = Mount()
    if not (os.isatty(0) and os.isatty(1)):
        raise CannotLook("top needs a terminal; scripts can use `memoryfs digest --json`")
    from .screens import Top  # Slow to import, and `memoryfs --help` loads this module.

    Top(mount).run()
