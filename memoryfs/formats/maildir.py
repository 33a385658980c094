"""Names of files in maildirs: ids, delivery times and flags."""

import base64
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from enum import IntEnum

ID_LENGTH = 10
SEEN = "S"
# Maildir has no flag for this. Lower-case flags are Dovecot's keywords, and T invites a purge.
ARCHIVED = "A"
TRASHED = "T"  # what a mail reader's delete key sets

_ours = re.compile(rb"(\d{1,11})\.M(\d{6})R([a-z0-9]{10})\.memoryfs")


class Origin(IntEnum):
    """Which of a box's maildirs a file is in."""

    RECEIVED = 0
    ATTACHED = 1
    SENT = 2
    NOTES = 3


def id_of(raw: bytes) -> str:
    """Compute a message's id from its bytes."""
    return id_from_digest(hashlib.sha256(raw).digest())


def id_from_digest(digest: bytes) -> str:
    return base64.b32encode(digest[:10])[:ID_LENGTH].decode().lower()


def unique_name(stamp: int, id: str) -> bytes:
    """Name a message's file. The name holds the delivery time, so a copy of the home keeps it."""
    seconds, microseconds = divmod(stamp, 1_000_000)
    return b"%d.M%06dR%s.memoryfs" % (seconds, microseconds, id.encode())


def stamp_and_id(unique: bytes) -> tuple[int, str] | None:
    """The reverse of `unique_name`; None for another program's file."""
    match = _ours.fullmatch(unique)
    return match and (int(match[1] + match[2]), match[3].decode())


def unique_of(file: bytes) -> bytes:
    """Give the NAME in b"new/NAME" or b"cur/NAME:2,FLAGS", which no mark changes."""
    return file[4:].partition(b":")[0]


def flags_of(file: bytes) -> str:
    return file.partition(b":2,")[2].decode("latin-1")


def with_flags(unique: bytes, flags: set[str]) -> bytes:
    """Give the path, relative to its maildir, that a file has with these flags."""
    return b"cur/%s:2,%s" % (unique, "".join(sorted(flags)).encode("latin-1"))


def make(path: bytes) -> None:
    for part in (b"cur", b"new", b"tmp"):
        os.makedirs(path + b"/" + part, exist_ok=True)


def files(path: bytes) -> Iterator[bytes]:
    """List a maildir's messages, as paths relative to it."""
    for part in (b"new/", b"cur/"):
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(path + b"/" + part) as all:
            yield from (part + entry.name for entry in all if not entry.name.startswith(b"."))
