"""`memoryfs deliver`."""

import errno
import os
import re
import sys

import click

from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.maildirs.drop import drop

from ..client.places import home

_STATUSES = {errno.ENXIO: os.EX_NOUSER, errno.EINVAL: os.EX_DATAERR, errno.EFBIG: os.EX_DATAERR}


@click.command(epilog="Example: memoryfs deliver bob < message.eml")
@click.argument("box", required=False)
@click.option("--envelope", is_flag=True, help="Take the address from another memoryfs, on input.")
def deliver(box: str | None, envelope: bool) -> None:
    """Store mail from an MTA, a chat bridge or another host.

    It reads standard input, works unmounted too, and prints the id once the message is on disk.
    The exit status is 67 if there is no such box, 65 if the message is empty or too large, and 75
    for a passing fault.
    """
    if envelope == (box is not None):
        raise click.UsageError("Name a box, or give --envelope.")
    os.umask(0o077)
    try:
        address, raw = _read_enveloped() if box is None else (box, _read())
        id = drop(Home(home()), address, raw)
    except (Refusal, OSError) as error:
        click.echo(f"memoryfs: {error}", err=True)
        sys.exit(_STATUSES.get(getattr(error, "code", 0), os.EX_TEMPFAIL))
    click.echo(id)


def _read() -> bytes:
    raw = sys.stdin.buffer.read(limits.PARSED_BYTES)
    if len(raw) == limits.PARSED_BYTES:
        raise Refusal(errno.EFBIG, f"a message must be under {len(raw) // limits.MIB} MiB")
    return raw


def _read_enveloped() -> tuple[str, bytes]:
    """Read a line `SIZE ADDRESS`, and then a message of just that size for this host."""
    from memoryfs.base.settings import Settings  # An MTA's deliveries need not load it.

    line = sys.stdin.buffer.readline(limits.KIB).decode(errors="replace")
    if not (found := re.fullmatch(r"([0-9]{1,12}) (.+@(.+?))\r?\n", line)):
        raise Refusal(errno.EINVAL, "the first line must be the message's size and its address")
    size, address, domain = found.groups()
    if len(raw := _read()) != int(size):  # A connection that breaks looks like the end of input.
        raise Refusal(errno.EIO, f"{len(raw)} bytes came of a message of {size}")
    os.stat(home())  # A home that is away is a passing fault, and so are faulty settings.
    try:
        ours = Settings.load(Home(home()).config).domain
    except Refusal as refusal:
        raise Refusal(errno.EIO, refusal.cause) from None
    if domain.lower() != ours:
        raise Refusal(errno.ENXIO, f"this host's domain is {ours}, not {quoted(domain)}")
    return address, raw
