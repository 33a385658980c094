"""Showing how far long work has come."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click

from memoryfs.base.progress import Progress

_STEPS = 1000


@contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """Give a `Progress` that moves a bar, if standard error is a terminal."""
    hidden = not sys.stderr.isatty()
    with click.progressbar(length=_STEPS, label=label, file=sys.stderr, hidden=hidden) as bar:

        def advance(done: int, total: int) -> None:
            if (steps := min(_STEPS, _STEPS * done // max(total, 1)) - bar.pos) > 0:
                bar.update(steps)

        yield advance
        advance(1, 1)
