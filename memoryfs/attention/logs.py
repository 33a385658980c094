"""A box's `events` and `errors`."""

import os
from collections import deque
from contextlib import suppress

from memoryfs.attention.causes import note_cause
from memoryfs.base import limits
from memoryfs.base.clock import now, when
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box


class EventLog:
    """A box's `events` file. Lines wait in memory, so that a send does not pay for a write."""

    def __init__(self, box: Box, unwritten: set["EventLog"]) -> None:
        self._box = box
        self._unwritten = unwritten
        self._lines: list[str] = []

    def add(self, text: str) -> None:
        self._lines.append(f"{when(now())} {text}\n")
        self._unwritten.add(self)

    def write_out(self) -> None:
        """Append the waiting lines to the file, emptying it first if it is too large."""
        lines, self._lines = self._lines, []
        self._unwritten.discard(self)
        if lines and self._box.exists:
            with suppress(OSError), open(self._box.events, "ab") as file:  # The disk may be full.
                if file.tell() >= limits.LOG_BYTES:
                    file.truncate(0)  # `tail -f` follows this, and repeats nothing.
                file.write("".join(lines).encode())

    def size(self) -> int:
        self.write_out()
        return os.stat(self._box.events).st_size if os.path.exists(self._box.events) else 0

    def read(self, offset: int, size: int) -> bytes:
        if offset >= self.size():
            return b""
        with open(self._box.events, "rb") as file:
            return os.pread(file.fileno(), size, offset)


class ErrorLog:
    """A box's `errors` file: its latest refusals and faults, kept in memory only."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque(maxlen=limits.ERROR_LINES)

    def add(self, what: str, cause: object) -> None:
        words = one_line(str(cause), 600)
        self._lines.append(f"{when(now())} {one_line(what, 200)}: {words}\n")
        note_cause(self, words)

    def text(self) -> str:
        return "".join(self._lines)
