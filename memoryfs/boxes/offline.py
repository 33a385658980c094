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
_PROJECT_OF_BOX = """
SELECT project.name FROM boxes AS own
JOIN properties AS last ON last.box = own.number AND last.key = 'session'
JOIN sessions ON sessions.id = last.value
JOIN boxes AS project ON project.number = sessions.project WHERE own.name = ?
"""
_PROJECT_OF_CHECKOUT = """
SELECT project FROM checkouts WHERE root = ?1 OR (remote = ?2 AND remote != '')
ORDER BY root = ?1 DESC, number DESC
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


def box_number(home: Home, name: str) -> int | None:
    """Give the number of the box that has or had this name."""
    rows = _rows(home, "SELECT number FROM boxes WHERE name = ?", current_name(home, name) or "")
    return rows[0][0] if rows else None


def box_of_conversation(home: Home, id: str) -> str | None:
    """Name the box that a conversation last had, as it was called then."""
    rows = _rows(home, "SELECT box FROM sessions WHERE id = ? ORDER BY rowid DESC", id)
    return rows[0][0] if rows else None


def project_number(home: Home, root: str, remote: str) -> int | None:
    """Give the number of the project that has a checkout at `root`, or else with this remote."""
    rows = _rows(home, _PROJECT_OF_CHECKOUT, root, remote)
    return rows[0][0] if rows else None


def project_of_box(home: Home, name: str) -> str | None:
    """Name the project of the last session that had the box of this present name."""
    rows = _rows(home, _PROJECT_OF_BOX, name)
    return rows[0][0] if rows else None


def _rows(home: Home, query: str, *values: str) -> list[Any]:
    path = Path(home.state, "state.db")
    if not path.exists():
        return []
    try:
        with closing(sqlite3.connect(path)) as database:
            return database.execute(query, values).fetchall()
    except sqlite3.Error as error:
        raise Refusal(errno.EIO, f"cannot read state.db: {error}") from None
