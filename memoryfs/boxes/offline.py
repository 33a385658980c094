"""Looking boxes up in state.db from outside the server, which may or may not be running."""

import errno
import sqlite3
from contextlib import closing
from pathlib import Path

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal

_NUMBER = """
SELECT number FROM boxes WHERE name = :name UNION SELECT box FROM former_names WHERE name = :name
"""


_WITH_MEMBERS = f"""
WITH RECURSIVE reached (number) AS (
    {_NUMBER} UNION SELECT member FROM members JOIN reached ON box = number)
SELECT number FROM reached
"""


def current_name(home: Home, name: str) -> str | None:
    """Of the box that has or had this name, in any letter case."""
    return next(iter(_names(home, _NUMBER, name)), None)


def reached_names(home: Home, name: str) -> list[str]:
    """The box that has or had this name, and its members through any nesting."""
    return _names(home, _WITH_MEMBERS, name)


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
