"""Output for two readers: aligned and coloured on a terminal, plain and short in a pipe."""

import json
import os
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

import click

from ..client.files import utf8, write_all

Cell = tuple[str, str]
"""A text, and its style: a colour's name, `bold`, `dim` or nothing."""


def on_terminal() -> bool:
    return os.isatty(1)


def emit(output: str | bytes) -> None:
    """Write to standard output now, so that what follows may mark it as delivered."""
    write_all(1, utf8(output))


def remark(text: str) -> None:
    """Tell the reader something that is not part of the output."""
    click.echo(f"{click.get_current_context().find_root().command.name}: {text}", err=True)


def emit_json(objects: Iterable[object]) -> None:
    emit("".join(json.dumps(each, ensure_ascii=False) + "\n" for each in objects))


def paint(text: str, style: str) -> str:
    if not (style and text and on_terminal()) or os.environ.get("NO_COLOR"):
        return text
    if style in ("bold", "dim"):
        return click.style(text, bold=style == "bold" or None, dim=style == "dim" or None)
    return click.style(text, fg=style)


def plain(rows: Iterable[Sequence[Cell]]) -> str:
    return "".join("  ".join(text for text, _ in row).rstrip() + "\n" for row in rows)


def table(rows: Sequence[Sequence[Cell]]) -> None:
    """Print rows. On a terminal the columns line up and the last one is cut to fit."""
    if not on_terminal():
        return emit(plain(rows))
    widths = [max(_width(text) for text, _ in column) for column in zip(*rows, strict=True)][:-1]
    room = max((os.get_terminal_size(1).columns or 80) - sum(w + 2 for w in widths if w), 20)
    for *cells, (last, last_style) in rows:
        padded = [
            paint(text, style) + " " * (width - _width(text))
            for (text, style), width in zip(cells, widths, strict=True)
            if width
        ]
        emit("  ".join([*padded, paint(shortened(last, room), last_style)]).rstrip() + "\n")
    return None


def _width(text: str) -> int:
    from unicodedata import combining, east_asian_width

    return sum(2 if east_asian_width(c) in "WF" else not combining(c) for c in text)


def shortened(text: str, room: int) -> str:
    if _width(text[: 2 * room]) <= room:
        return text
    text = text[:room]
    while _width(text) >= room:
        text = text[:-1]
    return text + "…"


def seconds_since(time: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()


def age(time: str) -> str:
    """How long ago a time of the tree was: 40s, 5m, 3h or 2d."""
    seconds = max(int(seconds_since(time)), 0)
    for unit, length in ("d", 86_400), ("h", 3600), ("m", 60):
        if seconds >= length:
            return f"{seconds // length}{unit}"
    return f"{seconds}s"


def when(time: str) -> Cell:
    return f"{age(time)} ago" if on_terminal() else f"{time[:19]}Z", "dim"
