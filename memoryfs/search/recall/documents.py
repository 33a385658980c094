"""A message or a note as recall knows it, and the passages into which its text is cut."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass

from memoryfs.base import limits
from memoryfs.base.decoding import as_shown, to_text
from memoryfs.formats import mime

MOST_PASSAGES = 1024
_PASSAGE_WORDS = 80
_PASSAGE_CHARACTERS = 800
_HALF = limits.RECALLED_BYTES // 2
_PARSED_BYTES = 4 * limits.MIB
_piece = re.compile(rf"\s*(?:\S{{1,{_PASSAGE_CHARACTERS // 4}}})")


@dataclass(frozen=True)
class Document:
    """One message, however many boxes hold it, or the current version of one note."""

    id: str
    boxes: tuple[int, ...] = ()  # in which it is current; with none, it leaves the index
    file: bytes = b""
    title: str = ""
    stamp: int = 0
    note: bytes | None = None  # a note's box and path, which its next version takes over

    def passages(self) -> list[str]:
        """Read the file and cut it up. Raises OSError if the file has moved or gone."""
        text = _note_text(self.file) if self.note else _mail_text(self.file)
        passages = list(_grouped(_short_lines(text))) or [self.title]
        half = MOST_PASSAGES // 2
        return passages[:half] + passages[half:][-half:]


def _note_text(file: bytes) -> str:
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as note:
        text = to_text(note.read(limits.NOTE_BYTES))
    return "" if "\0" in text else as_shown(_ends(text))  # A binary note is found by its name.


def _mail_text(file: bytes) -> str:
    return _ends(mime.content_of(mime.load(file, _PARSED_BYTES)).body.decode(errors="replace"))


def _ends(text: str) -> str:
    """Keep the start and the end of a long text, since notes grow at the end."""
    return text if len(text) <= 2 * _HALF else f"{text[:_HALF]}\n{text[-_HALF:]}"


def _short_lines(text: str) -> Iterator[str]:
    """Yield the lines that are not blank. One that is too long for a passage comes in parts."""
    for line in map(str.strip, text.splitlines()):
        if not _fits(len(line.split()), len(line)):
            yield from _grouped((piece[0] for piece in _piece.finditer(line)), joint="")
        elif line:
            yield line


def _grouped(parts: Iterator[str], joint: str = "\n") -> Iterator[str]:
    """Join neighbouring parts for as long as they fit in a passage."""
    group: list[str] = []
    words = characters = 0
    for part in parts:
        more = len(part.split())
        if group and not _fits(words + more, characters + len(part)):
            yield joint.join(group).strip()
            group, words, characters = [], 0, 0
        group.append(part)
        words += more
        characters += len(part)
    if group:
        yield joint.join(group).strip()


def _fits(words: int, characters: int) -> bool:
    return words <= _PASSAGE_WORDS and characters <= _PASSAGE_CHARACTERS
