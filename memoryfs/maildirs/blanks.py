"""Empty files that are made ahead of need. Making one can cost as much as the rest of a send."""

import os
import stat
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

_LOW = 8
_FULL = 16


class Blanks:
    """A small stock of empty files, which a thread tops up."""

    def __init__(self, new_path: Callable[[], bytes]) -> None:
        self._new_path = new_path
        self._stock: deque[bytes] = deque()
        self._maker = ThreadPoolExecutor(1)
        self._making: Future[None] | None = None

    def take(self) -> bytes:
        """Give an unused path, at which there is an empty file unless the stock has run out."""
        if len(self._stock) <= _LOW and (not self._making or self._making.done()):
            paths = [self._new_path() for _ in range(_FULL - len(self._stock))]
            self._making = self._maker.submit(self._make, paths)
        return self._stock.popleft() if self._stock else self._new_path()

    def close(self) -> None:
        self._maker.shutdown()
        while self._stock:
            with suppress(FileNotFoundError):
                os.unlink(self._stock.pop())

    def _make(self, paths: list[bytes]) -> None:
        with suppress(OSError):  # The send that finds no file will meet the cause, and report it.
            for path in paths:
                os.mknod(path, stat.S_IFREG | 0o600)
                self._stock.append(path)
