"""How a command of a control file is described."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import inf


@dataclass
class Verb:
    """One command of a control file.

    If `run` is a generator, other requests are served between its steps.
    """

    usage: str
    run: Callable[..., Iterator[None] | None]  # called with the words after the verb
    least: int = 0  # how many words it needs
    most: float = inf
