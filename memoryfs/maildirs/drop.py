"""Delivering another program's message straight into the maildirs, with or without a server.

An MTA starts this for each message, so it imports nothing heavy.
"""

import errno
import fcntl
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from memoryfs.base.clock import now
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.offline import reached_names
from memoryfs.formats import maildir

_envelope_line = re.compile(rb"From (?![ \t]*:).*\n")


def drop(home: Home, address: str, raw: bytes) -> str:
    """Store a message for a box and its members, on disk, and give its id.

    Refuses with ENXIO if there is no such box, and with EINVAL if there is no message.
    """
    os.stat(home.boxes)  # A home that is away is a passing fault, and must not be made anew.
    home.prepare()
    name = address.partition("@")[0]
    if not (names := reached_names(home, name)):
        raise Refusal(errno.ENXIO, f"no box is named {quoted(name)}")
    if envelope := _envelope_line.match(raw):
        raw = raw[envelope.end() :]
    if not raw.removeprefix(BOM_UTF8).strip():
        raise Refusal(errno.EINVAL, "the message is empty; give it on standard input")
    id = maildir.id_of(raw)
    _store(home, names, maildir.unique_name(now(), id).decode(), raw)
    return id


def kept_out(home: Home) -> AbstractContextManager[None]:
    """Hold up every `drop` that is about to link. Raises BlockingIOError if one is linking."""
    return _locked(home, fcntl.LOCK_EX | fcntl.LOCK_NB)


@contextmanager
def _locked(home: Home, how: int) -> Iterator[None]:
    descriptor = os.open(home.boxes, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, how)
        yield
    finally:
        os.close(descriptor)


def _store(home: Home, names: list[str], unique: str, raw: bytes) -> None:
    """Write the message and link it into each maildir.

    If this fails midway the MTA tries again, and a box shows the same bytes only once.
    """
    maildirs = [Path(home.boxes, each) for each in names]
    staged = maildirs[0] / "tmp" / f"{unique}.{os.getpid()}"
    try:
        with staged.open("xb") as file:
            file.write(raw)
            file.flush()
            os.fsync(file.fileno())
        with _locked(home, fcntl.LOCK_SH):  # A backup has it in all of the boxes, or in none.
            for each in maildirs:
                os.link(staged, each / "new" / unique)
        for each in maildirs:
            folder = os.open(each / "new", os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
            os.utime(each)  # The server hears of this even for a box that it does not watch.
    finally:
        staged.unlink(missing_ok=True)
