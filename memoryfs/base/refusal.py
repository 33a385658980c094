"""The one way in which the server says no."""

import errno
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager


class Refusal(Exception):
    """An operation that was not carried out: its errno, and the cause in plain words."""

    def __init__(self, code: int, cause: str = "") -> None:
        super().__init__(code, cause)
        self.code = code
        self.cause = cause or os.strerror(code).lower()

    def __str__(self) -> str:
        return self.cause

    @classmethod
    def of(cls, error: Exception) -> "Refusal":
        """Turn any error into a Refusal with the same errno, or with EIO if it has none."""
        if isinstance(error, Refusal):
            return error
        return cls(getattr(error, "errno", None) or errno.EIO)


@contextmanager
def surviving(what: str) -> Iterator[None]:
    """Log a failure to recover `what` and go on, so that the server still starts."""
    try:
        yield
    except (OSError, Refusal) as error:
        logging.getLogger(__name__).warning("cannot recover %s: %s", what, error)
