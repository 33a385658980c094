"""Reporting how far long work has come."""

from collections.abc import Callable

Progress = Callable[[int, int], None]  # given how much is done, and how much there is in all


def unwatched(done: int, total: int) -> None:
    """The `Progress` for work that nobody watches."""
