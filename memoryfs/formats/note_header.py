"""The Memoryfs-Note header, which makes a message a version of a note."""

import errno
import os
import re
from dataclasses import dataclass
from urllib.parse import quote_from_bytes, unquote_to_bytes

from memoryfs.base import limits
from memoryfs.formats import headers, maildir

NAME = "Memoryfs-Note"
_MOST_BYTES = 64 * limits.KIB  # of a version's headers, which name at most three paths


@dataclass(frozen=True, slots=True)
class NoteHeader:
    """What happened to a note. Versions of store format 1 have only the first three fields.

    A version with a `base` is an addition: its text is the base's, followed by its own body.
    """

    path: str = ""
    digest: str = ""
    moved_from: str = ""
    author: str = ""  # the box through whose folder it was saved
    size: int = 0  # of the whole text
    shown: int = 0  # the size of the whole text as mail shows it
    base: str = ""  # the unique name of an earlier version's file
    additions: int = 0  # how many there have been since a version was stored whole

    def __str__(self) -> str:
        words = [_quoted(self.path), self.digest, _quoted(self.moved_from)]
        for key in ("author", "size", "shown", "base", "additions"):
            if value := getattr(self, key):
                words.append(f"{key}={value}")
        return " ".join(filter(None, words))

    @classmethod
    def parse(cls, value: str) -> "NoteHeader":
        """Read the header's value. What is missing or malformed is left at its default."""
        plain = [os.fsdecode(unquote_to_bytes(word)) for word in value.split() if "=" not in word]
        path, digest, moved_from = [*plain, "", "", ""][:3]
        names = dict(re.findall(r" (author|base)=([\w.-]{1,64})", value, re.ASCII))
        numbers = dict(re.findall(r" (size|shown|additions)=([0-9]{1,9})", value))
        return cls(
            path,
            digest,
            moved_from,
            author=names.get("author", ""),
            size=int(numbers.get("size", 0)),
            shown=int(numbers.get("shown", 0)),
            base=names.get("base", ""),
            additions=int(numbers.get("additions", 0)),
        )


def read(file: bytes) -> NoteHeader:
    """Read a version's header. A file outside a maildir of notes has none, whatever it says."""
    if file.split(b"/")[-3:-2] != [b".Memory"]:
        return NoteHeader()
    with open(os.open(file, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as opened:
        fields = headers.split(opened.read(_MOST_BYTES)).fields
    return NoteHeader.parse(headers.decoded(fields.get(NAME.lower(), "")))


def chain(file: bytes) -> list[tuple[bytes, NoteHeader]]:
    """List the files whose bodies, in this order, make up a version's text."""
    links = [(file, header := read(file))]
    while header.base:
        file = _sibling(file, header.base.encode())
        earlier = read(file)
        if earlier.additions >= header.additions:
            raise OSError(errno.EIO, "the note's history is damaged")
        links.append((file, header := earlier))
    return links[::-1]


def _sibling(file: bytes, unique: bytes) -> bytes:
    """Find a file of the same maildir, also if a mail reader has changed its flags."""
    folder = file.rsplit(b"/", 2)[0]
    if os.path.lexists(usual := folder + b"/" + maildir.with_flags(unique, {maildir.SEEN})):
        return usual
    for other in maildir.files(folder):
        if maildir.unique_of(other) == unique:
            return folder + b"/" + other
    raise OSError(errno.EIO, "an earlier version, to which this one adds, is gone")


def _quoted(path: str) -> str:
    return quote_from_bytes(os.fsencode(path))
