"""Looking boxes up in state.db from outside the server, which may or may not be running."""

import errno
import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path
from typing import Any

from memoryfs.base.home import Home
from memoryfs.base.names import OPERATOR, login_box_name
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.expansion import with_members

_CURRENT_NAME = """
SELECT name FROM boxes WHERE name = ?1 OR number IN (SELECT box FROM former_names WHERE name = ?1)
"""
_MEMBERSHIPS = """
SELECT parent.name, child.name FROM members
JOIN boxes AS parent ON parent.number = box JOIN boxes AS child ON child.number = member
"""


def current_name(home: Home, name: str) -> str | None:
    """Give the present name of the box that has or had this name, in any letter case."""
    rows = _rows(home, _CURRENT_NAME, name.lower()) if name.isascii() else []
    if not rows and name.lower() == OPERATOR:
        rows = _rows(home, _CURRENT_NAME, login_box_name())
    return rows[0][0] if rows else None


def reached_names(home: Home, name: str) -> list[str]:
    """Name the boxes that get a copy of mail for the box that has or had this name."""
    addressed = current_name(home, name)
    if not addressed:
        return []
    members: dict[str, set[str]] = defaultdict(set)
    for group, member in _rows(home, _MEMBERSHIPS):
        members[group].add(member)
    return with_members([addressed], lambda group: members[group])


def _rows(home: Home, query: str, *values: str) -> list[Any]:
    path = Path(home.state, "state.db")
    if not path.exists():
        return []
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise Refusal(errno.EIO, f"cannot read state.db: {error}") from None
