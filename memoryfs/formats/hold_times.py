"""The values of the header Hold-Until: a length of time such as `1h30m`, or an ISO 8601 time."""

import errno
import re
from datetime import datetime

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_part = re.compile(r"(\d{1,9}(?:\.\d{1,6})?) ?([smhd]) ?", re.A)
_LATENESS_SECONDS = 60  # A time that was ahead when it was written may have just passed.


def stamp_of(value: str, now: int) -> int:
    """Give the stamp that a value means at the stamp `now`, or refuse it."""
    seconds = _seconds_ahead(value, now / 1e6)
    if seconds < -_LATENESS_SECONDS:
        raise Refusal(errno.EINVAL, f"Hold-Until: {quoted(value)} is in the past")
    if seconds > limits.HOLD_DAYS * _SECONDS["d"]:
        raise Refusal(errno.E2BIG, f"mail can be held for {limits.HOLD_DAYS} days at most")
    return now + round(seconds * 1e6)


def _seconds_ahead(value: str, now: float) -> float:
    length = value.lower()
    if len(value) < 100 and not _part.sub("", length):
        return sum(float(number) * _SECONDS[unit] for number, unit in _part.findall(length))
    try:
        return datetime.fromisoformat(value.upper()).timestamp() - now
    except (ValueError, OverflowError):
        forms = "90s, 20m, 1h30m, 2d or a time such as 2030-01-31T09:00Z"
        raise Refusal(errno.EINVAL, f"Hold-Until takes {forms}, not {quoted(value)}") from None
