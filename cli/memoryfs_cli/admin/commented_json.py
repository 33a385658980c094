"""Reading JSON that has comments, and changing its values without disturbing the rest."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_STRING_OR_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?(?:\*/|\Z))", re.S)
_STRING_OR_LAST_COMMA = re.compile(rf"{_STRING}|[\[{{]\s*,|(,)(?=\s*[\]}}])")
_SPACE = re.compile(r"\s*")
_decode = json.JSONDecoder().raw_decode


def loads(text: str, trailing_commas: bool = False) -> Any:
    """Parse JSON with `//` and `/* */` comments. A text without a value is an empty object."""
    bare = _without_comments(text)
    if trailing_commas:
        bare = _without_trailing_commas(bare)
    return json.loads(bare) if bare.strip() else {}


def comments(text: str) -> list[str]:
    """List the comments in a text."""
    return [found for found in _STRING_OR_COMMENT.findall(text) if found]


def updated(text: str, values: dict[str, Any]) -> str:
    """Return a text that holds `values`, with every comment and all that is unchanged as it was."""
    return _Editor(text).document(values)


def _without_comments(text: str) -> str:
    """Turn comments into spaces, so that all else keeps its line and column."""

    def blanked(match: re.Match[str]) -> str:
        is_unclosed = match[0].startswith("/*") and not match[0][2:].endswith("*/")
        return re.sub(r"[^\n]", " ", match[0]) if match[1] and not is_unclosed else match[0]

    return _STRING_OR_COMMENT.sub(blanked, text)


def _without_trailing_commas(bare: str) -> str:
    return _STRING_OR_LAST_COMMA.sub(lambda match: " " if match[1] else match[0], bare)


@dataclass
class _Item:
    """A member of an object or an element of a list, with its place in the text."""

    before: str  # the space and comments since the previous item, without the comma
    start: int
    key: str | None
    value_start: int
    value: Any
    end: int


class _Editor:
    """Writes a valid text again with other values."""

    def __init__(self, text: str) -> None:
        self._newline = "\r\n" if "\r\n" in text else "\n"
        if not _without_comments(text).strip():
            text = self._joined(text.strip(), "{}" + self._newline)
        self._text, self._uncommented = text, _without_comments(text)
        self._bare = _without_trailing_commas(self._uncommented)
        indented = re.search(r'\n([ \t]+)"', text)
        self._step = indented[1] if indented else "  "

    def document(self, values: dict[str, Any]) -> str:
        start = self._skip(0)
        old, end = _decode(self._bare, start)
        return self._text[:start] + self._value(start, end, old, values, "") + self._text[end:]

    def _value(self, start: int, end: int, old: Any, new: Any, indent: str) -> str:
        if old == new:
            return self._text[start:end]
        if isinstance(old, dict | list) and type(old) is type(new):
            return self._container(start, end, new, indent)
        return self._joined(self._comments_in(start, end), self._dump(new, indent))

    def _container(self, start: int, end: int, new: Any, indent: str) -> str:
        """Write an object or a list: first the items that stay, and then the new ones."""
        items, inner = list(self._items(start)), indent + self._step
        missing = new.copy()
        last_by_key = {item.key: item for item in items}  # Of two with one key, the last counts.
        parts, loose = [], ""  # `loose` has the comments that have lost their item.
        for item in items:
            if item.key is None and missing[:1] == [item.value]:
                wanted = missing.pop(0)
            elif item.key is not None and item.key in new:
                wanted = missing.pop(item.key) if last_by_key[item.key] is item else item.value
            else:
                loose = self._joined(loose, item.before.rstrip())
                loose = self._joined(loose, self._comments_in(item.start, item.end))
                continue
            value = self._value(item.value_start, item.end, item.value, wanted, inner)
            key_text = self._text[item.start : item.value_start]
            parts.append(self._joined(loose, item.before + key_text + value))
            loose = ""
        rest = slice(items[-1].end if items else start + 1, end - 1)
        tail = self._text[rest]
        before_comma, last_comma, _ = self._uncommented[rest].partition(",")
        tail = tail[: len(before_comma)] + tail[len(before_comma + last_comma) :]
        loose, closing = self._joined(loose, tail.rstrip()), tail[len(tail.rstrip()) :]
        for entry in missing:
            text = self._dump(entry, inner)
            if isinstance(missing, dict):
                text += f": {self._dump(missing[entry], inner)}"
            parts.append(loose + self._newline + inner + text)
            loose, closing = "", self._newline + indent
        ending = self._joined(loose, (closing if parts or loose else "") + self._text[end - 1])
        return self._text[start] + ",".join(parts) + (last_comma if parts else "") + ending

    def _items(self, opening: int) -> Iterator[_Item]:
        """Yield the items of the object or list whose bracket is at `opening`."""
        at, before = opening + 1, ""
        while self._bare[start := self._skip(at)] not in "]}":
            before += self._text[at:start]
            if self._bare[start] == ",":
                at = start + 1
                continue
            key, value_start = None, start
            if self._bare[opening] == "{":
                key, key_end = _decode(self._bare, start)
                value_start = self._skip(self._skip(key_end) + len(":"))
            value, at = _decode(self._bare, value_start)
            yield _Item(before, start, key, value_start, value, at)
            before = ""

    def _skip(self, at: int) -> int:
        """Give the first position from `at` on that is neither space nor comment."""
        space = _SPACE.match(self._bare, at)
        return space.end() if space else at

    def _comments_in(self, start: int, end: int) -> str:
        return "".join(self._newline + each for each in comments(self._text[start:end]))

    def _joined(self, remarks: str, text: str) -> str:
        """Put text after comments, and never on the line of the last, which could swallow it."""
        if remarks and text and not text.lstrip(" \t").startswith(("\n", "\r\n")):
            return remarks + self._newline + text
        return remarks + text

    def _dump(self, value: Any, indent: str) -> str:
        text = json.dumps(value, indent=self._step, ensure_ascii=False)
        return text.replace("\n", self._newline + indent)
