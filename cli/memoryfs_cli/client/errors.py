"""What can go wrong. Each error's text is one line: the cause and the next step."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

REMOUNT_SECONDS = 5.0
"""How long a send, a wait or a listener that was cut off waits for the server to come back."""


class MailError(Exception):
    """The base of all the client's errors. `status` is what a command exits with."""

    status = 1


class Refused(MailError):
    """The request was not carried out. `errno` is the tree's, if the tree refused it."""

    def __init__(self, text: str, errno: int | None = None) -> None:
        super().__init__(text)
        self.errno = errno


class NotFound(Refused):
    """The box, message or note does not exist."""


class Failed(MailError):
    """What was waited for has failed."""


class Stopped(MailError):
    """A listener was told to end."""


class CannotLook(MailError):
    """The mount is down or out of reach, which says nothing about the mail."""

    status = 2


class TimedOut(MailError):
    """A wait ended without what it was waiting for."""

    status = 3


def outlast(action: Callable[[], T], patience: float) -> T:
    """Run `action`, and retry it for up to `patience` seconds while the mount is down."""
    deadline = time.monotonic() + patience
    while True:
        try:
            return action()
        except CannotLook:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.1)
