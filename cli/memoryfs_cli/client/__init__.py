"""Mail from Python, through the mount, with the standard library alone.

from memoryfs_cli.client import connect

box = connect("alice")
print(box.ask("bob", "Is the build green?")[0]["body"])
"""

from .box import Box
from .compose import Draft
from .errors import CannotLook, Failed, MailError, NotFound, Refused, Stopped, TimedOut
from .files import Claim
from .identity import Mount, connect
from .notes import Notes
from .recall import Hit, Recalled, recall
from .records import Message, Record, Task
from .reservations import Reservations

__all__ = [
    "Box",
    "CannotLook",
    "Claim",
    "Draft",
    "Failed",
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
    "Task",
    "TimedOut",
    "connect",
    "recall",
]
