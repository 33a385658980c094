"""Stamps, which are microseconds since the epoch, and the ways in which they are shown."""

import time
from functools import lru_cache


def now() -> int:
    """Microseconds since the epoch, the unit of every stamp."""
    return time.time_ns() // 1000


def age(stamp: int) -> str:
    """Say how long ago the stamp was, in its largest whole unit, such as `3h`."""
    seconds = max(0, (now() - stamp) // 1_000_000)
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def when(stamp: int) -> str:
    """Show the stamp in ISO 8601, in UTC and to the second."""
    return f"{_second(stamp // 1_000_000)[0]}Z"


def exactly_when(stamp: int) -> str:
    """Show the stamp in ISO 8601, in UTC and to the microsecond."""
    return f"{_second(stamp // 1_000_000)[0]}.{stamp % 1_000_000:06d}Z"


def sortable(stamp: int) -> str:
    """The stamp as the start of a file name."""
    return f"{_second(stamp // 1_000_000)[1]}.{stamp % 1_000_000:06d}"


@lru_cache(4)
def _second(seconds: int) -> list[str]:
    """Format a second both for `when` and for `sortable`."""
    return time.strftime("%Y-%m-%dT%H:%M:%S %Y%m%d-%H%M%S", time.gmtime(seconds)).split()
