"""The real message that `memoryfs doctor` sends."""

import os
from contextlib import ExitStack

from ..client import MailError, Mount
from ..client.places import mount_point
from . import server

_TEXT = "A trial message from memoryfs doctor.\n"


def send_fault() -> str:
    """Send a message between two new boxes and purge them. Return what went wrong, if anything."""
    mount = Mount(mount_point())
    name = f"doctor-{os.urandom(4).hex()}"
    with ExitStack() as afterwards:
        try:
            boxes = []
            for each in (f"{name}-from", f"{name}-to"):
                boxes.append(mount.box(each, create=True))
                afterwards.callback(server().request, "purge", each)
            sender, recipient = boxes
            sender.send(recipient.name, _TEXT, priority="low")  # which starts no wake
            bodies = [message["body"] for message in recipient.read()]
        except MailError as error:
            return f"a trial message failed ({error})"
    return "" if bodies == [_TEXT] else "a trial message did not arrive as it was sent"
