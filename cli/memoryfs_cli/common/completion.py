"""Shell completion of box names and message ids."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress

import click

from ..client import Box, MailError, Mount, connect


def completing(
    choices: Callable[[Box, str], Iterable[str]],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """Make a completion callback that offers `choices(box, typed)`, or nothing without a mount."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        with suppress(MailError):
            box = connect(ctx.meta.get("box"), create=False)
            return [choice for choice in choices(box, typed) if choice.startswith(typed)]
        return []

    return complete


def complete_boxes(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """Complete the last name in a comma-separated list of boxes."""
    before = typed[: typed.rfind(",") + 1]  # Recipients come as a list.
    with suppress(MailError):
        alone = os.environ.get("MEMORYFS_DIR")
        names = [peer["box"] for peer in connect().who()] if alone else Mount().boxes()
        return [before + name for name in names if (before + name).startswith(typed)]
    return []


def _recent_ids(box: Box, typed: str) -> list[str]:
    folders = ("inbox", "sent", "archive")
    return [record["id"] for folder in folders for record in box.records(folder, 100)]


complete_ids = completing(_recent_ids)
