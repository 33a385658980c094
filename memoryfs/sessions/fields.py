"""Reads the JSON that hooks and commands send, without trusting its shape."""

import json
import re
from typing import Any

_MOST_CHARACTERS = 4096


class Fields(dict[str, Any]):
    """A JSON object that anyone may have written. A value of the wrong type counts as absent."""

    @classmethod
    def parse(cls, text: bytes) -> "Fields":
        """Read a JSON object. Any other input gives an empty one."""
        try:
            value = json.loads(text.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return cls()
        return cls(value) if isinstance(value, dict) else cls()

    def text(self, key: str) -> str:
        """Return the string under `key`, cut to a safe length and without lone surrogates."""
        value = self.get(key)
        if not isinstance(value, str):
            return ""
        return value[:_MOST_CHARACTERS].encode(errors="replace").decode()

    def object(self, key: str) -> "Fields":
        """Return the object under `key`, or an empty one."""
        value = self.get(key)
        return Fields(value) if isinstance(value, dict) else Fields()

    def objects(self, key: str) -> list["Fields"]:
        """Return the objects in the list under `key`. A single object counts as a list of one."""
        value = self.get(key)
        items = value if isinstance(value, list) else [value]
        return [Fields(item) for item in items if isinstance(item, dict)]

    @property
    def pid(self) -> int:
        """The client's pid according to the caller's environment, or 0 if it gives none."""
        digits = self.text("pid")
        return int(digits) if re.fullmatch("[0-9]{1,8}", digits) else 0
