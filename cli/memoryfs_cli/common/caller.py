"""Finding the box that a command acts as, and noticing when its session ends."""

import select

import click

from ..client import Box, CannotLook, NotFound, Stopped, connect
from ..client.identity import current_session
from .display import remark


def named_box() -> str | None:
    """Return the value of `--box`, or None if it was not given."""
    return click.get_current_context().meta.get("box")


def own_box(create: bool = False) -> Box:
    """Return the caller's box. With `create`, make the one that `--box` names if it is missing."""
    try:
        return connect(named_box(), create=False)
    except NotFound:
        if not create:
            raise
    box = connect(named_box())
    remark(f"made the box {box.name}")
    return box


def session_alarm() -> dict[int, int]:
    """Return an alarm that goes off when the calling agent exits, or none outside a session."""
    from memoryfs.base import linux  # ctypes is slow to import, and few verbs need this.

    try:
        session = current_session()
        return {linux.pidfd_open(session.pid): select.POLLIN} if session and session.pid else {}
    except CannotLook:
        return {}
    except ProcessLookupError:
        raise Stopped("stopped, since its session has ended") from None
