"""Mail from Python, through the mount, with the standard library alone.

from memoryfs_cli.client import connect

box = connect("alice")
print(box.ask("bob", "Is the build green?")[0]["body"])
"""

from .box import Box
from .compose import Draft
from .errors import CannotLook, MailError, NotFound, Refused, Stopped, TimedOut
from .files import Claim
from .identity import Mount, connect
from .notes import Notes
from .recall import Hit, Recalled, recall
from .records import Message, Record
from .reservations import Reservations

__all__ = [
    "Box",
    "CannotLook",
    "Claim",
    "Draft",
    "Hit",
    "MailError",
    "Message",
    "Mount",
    "NotFound",
    "Notes",
    "Recalled",
    "Record",
    "Refused",
    "Reservations",
    "Stopped",
    "TimedOut",
    "connect",
    "recall",
]
