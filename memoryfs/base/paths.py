"""Paths as text: nothing here looks at a disk."""

import posixpath
from collections.abc import Iterator


def enclosing(path: str) -> Iterator[str]:
    """Yield a normalised path and then each folder above it, ending with `/` or `.`."""
    while path not in ("/", "."):
        yield path
        path = posixpath.dirname(path) or "."
    yield path
