"""The files in the home that say what is halted. They are read and written without the server.

A mark is named `halt-all`, or after a box's number, which lasts through renames. Its first line is
the explanation for a model. Each further line is a client's name and the JSON that denies a tool
call in that client, so that the hook's script has only to print it.
"""

import os
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from memoryfs.base.home import HALT_PREFIX, Home
from memoryfs.base.text import one_line

ALL = "all"  # the target of the mark that covers every box; any other is a box's number


def explanation(reason: str) -> str:
    """Return the line that tells a model why its tool call was denied."""
    because = f" The reason: {one_line(reason)}" if reason.strip() else ""
    return f"The operator has halted this session. Call no tool, and end your turn.{because}"


class HaltMarks:
    """Sets, lists and removes the marks of one home."""

    def __init__(self, home: Home) -> None:
        self._home = home

    def read(self) -> dict[str, str]:
        """Return each mark's explanation, by its target."""
        found = {}
        for path in Path(self._home.path).glob(f"{HALT_PREFIX}*"):
            with suppress(FileNotFoundError):  # It has just been removed.
                first_line = path.read_text("utf-8", "replace").partition("\n")[0]
                found[path.name.removeprefix(HALT_PREFIX)] = first_line or explanation("")
        return found

    def set(self, target: str, explanation: str, denials: Mapping[str, str]) -> None:
        """Put a whole mark in place and on disk. `denials` has the JSON for each client."""
        lines = [explanation, *(f"{client} {denial}" for client, denial in denials.items())]
        descriptor, draft = tempfile.mkstemp(dir=self._home.path, prefix=".halt")
        try:
            with open(descriptor, "w", encoding="utf-8") as file:
                file.writelines(f"{line}\n" for line in lines)
                file.flush()
                os.fsync(descriptor)
            os.replace(draft, self._home.halt_mark(target))
        finally:
            Path(draft).unlink(missing_ok=True)
        self._sync()

    def remove(self, target: str) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._home.halt_mark(target))
            self._sync()

    def _sync(self) -> None:
        descriptor = os.open(self._home.path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
