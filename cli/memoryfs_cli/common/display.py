"""Printing text and tables: aligned and coloured on a terminal, plain and short in a pipe."""

import json
import os
from collections.abc import Iterable, Sequence
from datetime import datetime

import click

from memoryfs.base import clock

from ..client.files import utf8, write_all

Cell = tuple[str, str]
"""A text, and its style: a colour's name, `bold`, `dim` or nothing."""


def on_terminal() -> bool:
    return os.isatty(1)


def emit(output: str | bytes) -> None:
    """Write to standard output unbuffered, so that the caller may then mark the mail as read."""
    write_all(1, utf8(output))


def remark(text: str) -> None:
    """Print a line on standard error, after the command's name."""
    click.echo(f"{click.get_current_context().find_root().command.name}: {text}", err=True)


def emit_json(objects: Iterable[object]) -> None:
    """Print each object as one line of JSON."""
    emit("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects))


def paint(text: str, style: str) -> str:
    """Apply a `Cell`'s style to the text, if the output is a terminal that wants colour."""
    if not (style and text and on_terminal()) or os.environ.get("NO_COLOR"):
        return text
    if style == "bold":
        return click.style(text, bold=True)
    if style == "dim":
        return click.style(text, dim=True)
    return click.style(text, fg=style)


def plain(rows: Iterable[Sequence[Cell]]) -> str:
    """Format rows without styles or alignment, with two spaces between cells."""
    return "".join("  ".join(text for text, _ in row).rstrip() + "\n" for row in rows)


def table(rows: Sequence[Sequence[Cell]]) -> None:
    """Print rows. On a terminal the columns line up and the last one is cut to fit."""
    if not on_terminal():
        emit(plain(rows))
        return
    widths = [max(_width(text) for text, _ in column) for column in zip(*rows, strict=True)][:-1]
    room = max((os.get_terminal_size(1).columns or 80) - sum(w + 2 for w in widths if w), 20)
    for *cells, (last, last_style) in rows:
        padded = [
            paint(text, style) + " " * (width - _width(text))
            for (text, style), width in zip(cells, widths, strict=True)
            if width
        ]
        emit("  ".join([*padded, paint(shortened(last, room), last_style)]).rstrip() + "\n")


def _width(text: str) -> int:
    """Count the terminal columns that the text takes."""
    from unicodedata import combining, east_asian_width

    width = 0
    for character in text:
        if east_asian_width(character) in "WF":
            width += 2
        elif not combining(character):
            width += 1
    return width


def shortened(text: str, room: int) -> str:
    """Cut the text to fit in `room` columns, ending with an ellipsis if it was cut."""
    if _width(text[: 2 * room]) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"


def _stamp(time: str) -> int:
    """Convert a time as the tree writes it to microseconds since the epoch."""
    return round(datetime.fromisoformat(time).timestamp() * 1_000_000)


def seconds_since(time: str) -> float:
    """Count the seconds that have passed since a time as the tree writes it."""
    return (clock.now() - _stamp(time)) / 1_000_000


def age(time: str) -> str:
    """Say how long ago a time of the tree was: 40s, 5m, 3h or 2d."""
    return clock.age(_stamp(time))


def when(time: str) -> Cell:
    """Make the cell for a time: its age on a terminal, and the time itself in a pipe."""
    text = f"{age(time)} ago" if on_terminal() else f"{time[:19]}Z"
    return text, "dim"
