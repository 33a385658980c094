"""Finding whole messages and notices in text that a model is shown, such as a tool's output."""

import hashlib
import json
import re
from contextlib import suppress
from functools import cached_property
from typing import Any

from memoryfs.attention.framing import defused
from memoryfs.catalog.rows import Row

# Clients number the lines of a file, and change white space.
_layout = re.compile(r"^ *\d+[\t→]|\s", re.M)


class Transcript:
    """Text that is searched for mail, as `next` frames it or as `--json` prints it."""

    def __init__(self, text: str) -> None:
        self._text = text

    def digest(self, id: str) -> bytes:
        """Hash the last framed copy of a message, ignoring layout. Empty if there is none."""
        before, end, _ = self._text.rpartition(f"--- end {id} ---")
        _, start, inside = before.rpartition(f"--- {id} ---")
        if not (start and end):
            return b""
        return hashlib.sha256(_layout.sub("", inside).encode(errors="replace")).digest()

    def has_as_json(self, row: Row) -> bool:
        """Whether the text holds the message as a line of JSON, with its whole body."""
        bodies = (each.get("body") for each in self._objects if each.get("id") == row.id)
        return any(
            isinstance(body, str) and len(body.encode(errors="replace")) >= row.body_size
            for body in bodies
        )

    def has_notice(self, notice: str) -> bool:
        shown = defused(notice)
        return shown in self._text or {"notice": shown} in self._objects

    @cached_property
    def _objects(self) -> list[dict[str, Any]]:
        objects = []
        for line in re.findall(r'^\{"(?:id|notice)":.*', self._text, re.M):
            with suppress(ValueError, RecursionError):
                objects.append(json.loads(line))
        return objects
