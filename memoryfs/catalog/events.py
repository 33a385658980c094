"""The events that are published when a row of mail is added or changes."""

from dataclasses import dataclass
from enum import StrEnum, auto

from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Row


class Change(StrEnum):
    """What happened to a message in one box. The values are the words in the box's `events`."""

    SENT = auto()
    HELD = auto()
    READ = auto()
    UNREAD = auto()
    ARCHIVED = auto()
    UNARCHIVED = auto()
    ANSWERED = auto()
    SUPERSEDED = auto()
    REMOVED = auto()
    CHANGED = auto()  # anything else, such as its tags


@dataclass(slots=True)
class MailReceived:
    """Event: a message has reached a box while the server runs."""

    box: Box
    row: Row


@dataclass(slots=True)
class MailChanged:
    """Event: anything else has happened to a message in a box."""

    box: Box
    row: Row
    change: Change
