"""Delivering another program's message straight into the maildirs, with or without a server.

An MTA starts this for each message, so it imports nothing heavy.
"""

import errno
import os
import re
import sqlite3
from contextlib import closing
from pathlib import Path

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import now, quoted
from memoryfs.formats import maildir

_NUMBER = """
SELECT number FROM boxes WHERE name = :name UNION SELECT box FROM former_names WHERE name = :name
"""
_WITH_MEMBERS = f"""
WITH RECURSIVE reached (number) AS (
    {_NUMBER} UNION SELECT member FROM members JOIN reached ON box = number)
SELECT number FROM reached
"""
_envelope_line = re.compile(rb"From (?![ \t]*:).*\n")


def current_name(home: Home, name: str) -> str | None:
    """Of the box that has or had this name, in any letter case."""
    return next(iter(_names(home, _NUMBER, name)), None)


def drop(home: Home, address: str, raw: bytes) -> str:
    """Store a message for a box and its members, on disk, and give its id.

    Refuses with ENXIO if there is no such box, and with EINVAL if there is no message.
    """
    os.stat(home.boxes)  # A home that is away is a passing fault, and must not be made anew.
    home.prepare()
    name = address.partition("@")[0]
    if not (names := _names(home, _WITH_MEMBERS, name)):
        raise Refusal(errno.ENXIO, f"no box is named {quoted(name)}")
    if envelope := _envelope_line.match(raw):
        raw = raw[envelope.end() :]
    if not raw.strip():
        raise Refusal(errno.EINVAL, "the message is empty; give it on standard input")
    id = maildir.id_of(raw)
    _store([Path(home.boxes, each) for each in names], maildir.unique_name(now(), id).decode(), raw)
    return id


def _names(home: Home, numbers: str, name: str) -> list[str]:
    state = Path(home.state, "state.db")
    if not state.exists() or not name.isascii():
        return []
    try:
        with closing(sqlite3.connect(state)) as database:
            query = f"SELECT name FROM boxes WHERE number IN ({numbers})"
            return [found for (found,) in database.execute(query, {"name": name.lower()})]
    except sqlite3.Error as error:
        raise Refusal(errno.EIO, f"cannot read state.db: {error}") from None


def _store(maildirs: list[Path], unique: str, raw: bytes) -> None:
    """If this fails midway the MTA tries again, and a box shows the same bytes only once."""
    staged = maildirs[0] / "tmp" / f"{unique}.{os.getpid()}"
    try:
        with staged.open("xb") as file:
            file.write(raw)
            file.flush()
            os.fsync(file.fileno())
        for each in maildirs:
            os.link(staged, each / "new" / unique)
            folder = os.open(each / "new", os.O_RDONLY)
            os.fsync(folder)
            os.close(folder)
    finally:
        staged.unlink(missing_ok=True)
