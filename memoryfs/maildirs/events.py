"""The events that are published about the home's files and folders."""

from dataclasses import dataclass

from memoryfs.boxes.box import Box
from memoryfs.formats.headers import Head


@dataclass(frozen=True)
class ConfigFileChanged:
    """Event: config.toml may have been written."""


@dataclass(frozen=True)
class HaltMarksChanged:
    """Event: a halt may have been set or lifted."""


@dataclass(frozen=True)
class MaildirFailed:
    """Event: a box's maildir is gone or cannot be read."""

    box: Box
    cause: str


@dataclass(frozen=True)
class BoxRenamed:
    """Event: a box has a new name."""

    box: Box
    old_name: str


@dataclass(frozen=True)
class BoxRemoved:
    """Event: a box no longer exists."""

    box: Box


@dataclass(frozen=True)
class BoxRests:
    """Event: a box that was left behind is no longer watched."""

    box: Box


@dataclass(frozen=True)
class BoxTouched:
    """Event: another program has touched or replaced the folder of a box that is not watched."""

    box: Box


@dataclass(frozen=True)
class Committed:
    """Event: a message that may change a task or a hold is in the maildirs, but not yet filed.

    After a crash it may be published again. A subscriber that raises undoes the delivery.
    """

    id: str
    head: Head


@dataclass(frozen=True)
class Delivered:
    """Event: such a message has been filed, or held mail has reached its recipients."""

    id: str
    head: Head


@dataclass(frozen=True)
class Torn:
    """Event: a power cut left this message incomplete, so start-up has undone its delivery."""

    id: str
