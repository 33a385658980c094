"""Which box a listener watches, with which settings, and until when."""

import os
from contextlib import suppress
from typing import TypeVar

import click

from ..client import Box, Mount, NotFound, places
from ..client.identity import current_session
from ..common.caller import named_box, own_box, session_alarm

T = TypeVar("T")

JOINED = "drafts/.subscribed"
"""The groups of MEMORYFS_SUBSCRIBE that were joined once, so that leaving one lasts."""
READER_ALARM = {1: 0}
"""Goes off when standard output is closed, which poll reports even if asked for no events."""


def watched_box(create: bool = False) -> Box:
    """Return the caller's box or, if nothing names one, the box attached to `$MAIL`."""
    maildir = os.environ.get("MAIL")
    chosen = named_box() or os.environ.get("MEMORYFS_BOX") or os.environ.get("MEMORYFS_DIR")
    if not maildir or chosen or not os.path.isdir(f"{maildir}/cur") or current_session():
        return own_box(create)
    mount = Mount()
    real = os.path.realpath(maildir)
    if os.path.dirname(real) == os.path.realpath(f"{places.home()}/boxes"):
        return mount.box(os.path.basename(real))
    for attached in mount.rows(".attached"):
        if attached["maildir"] == real:
            return mount.box(attached["box"])
    import shlex

    raise NotFound(f"$MAIL is not attached; run `memoryfs attach mail {shlex.quote(real)}`")


def subscribe(box: Box) -> None:
    """Join each group in MEMORYFS_SUBSCRIBE, once. A session's hook does so for its box."""
    groups = os.environ.get("MEMORYFS_SUBSCRIBE", "").lower().replace(",", " ").split()
    if not groups or os.environ.get("MEMORYFS_DIR") or (not named_box() and current_session()):
        return
    mount = Mount()
    joined = [box.name]
    with suppress(NotFound):
        joined += box.content(JOINED).decode().split()
    for group in (group for group in groups if group not in joined):
        mount.box(group, create=True)
        mount.join(group, box.name)
        with box.explaining(JOINED), open(box / JOINED, "a") as file:
            file.write(f"{group}\n")


def alarms() -> dict[int, int]:
    """Return the alarms that end a listener: its session ends, or its output is closed.

    A listener that went on would take pages that nobody sees.
    """
    return session_alarm() | READER_ALARM


def setting(box: Box, key: str, kind: click.ParamType[T]) -> T:
    """Read a setting from `MEMORYFS_<KEY>`, or else from the server's `config.toml`."""
    variable = f"MEMORYFS_{key.upper()}"
    try:
        return kind.convert(os.environ.get(variable) or box.status()["settings"][key], None, None)
    except click.BadParameter as error:
        raise click.UsageError(f"{variable}: {error.message}") from error
