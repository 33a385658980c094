"""`memoryfs deliver`."""

import errno
import os
import sys

import click

from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.maildirs.drop import drop

from ..client.places import home

_STATUSES = {errno.ENXIO: os.EX_NOUSER, errno.EINVAL: os.EX_DATAERR, errno.EFBIG: os.EX_DATAERR}


@click.command(epilog="Example: memoryfs deliver bob < message.eml")
@click.argument("box")
def deliver(box: str) -> None:
    """Store a message from an MTA or a chat bridge.

    It reads standard input, works unmounted too, and prints the id once the message is on disk.
    The exit status is 67 if there is no such box, 65 if the message is empty or too large, and 75
    for a passing fault.
    """
    os.umask(0o077)
    try:
        raw = sys.stdin.buffer.read(limits.PARSED_BYTES)
        if len(raw) == limits.PARSED_BYTES:
            raise Refusal(errno.EFBIG, f"a message must be under {len(raw) // limits.MIB} MiB")
        id = drop(Home(home()), box, raw)
    except (Refusal, OSError) as error:
        click.echo(f"memoryfs: {error}", err=True)
        sys.exit(_STATUSES.get(getattr(error, "code", 0), os.EX_TEMPFAIL))
    click.echo(id)
