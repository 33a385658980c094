"""The connection to state.db, which holds all that cannot be derived from the mail."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.migrations import migrate
from memoryfs.runtime.syncer import Syncer, sync

_CHANGES_PER_CHECKPOINT = 500
_FOREIGN_KEYS = """SELECT key."table", name, key."from"
FROM sqlite_schema, pragma_foreign_key_list(name) AS key WHERE type = 'table'"""


class StateDatabase:
    """Runs SQL on state.db. Every change is committed at once and synced soon after."""

    def __init__(self, home: Home, syncer: Syncer) -> None:
        self._path = f"{home.state}/state.db"
        self._log = os.fsencode(f"{self._path}-wal")
        self._syncer = syncer
        self._changes = 0
        self._db = sqlite3.connect(self._path, isolation_level=None)
        with _refusing():
            self._db.executescript(
                "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL; PRAGMA wal_autocheckpoint=0;"
                "PRAGMA foreign_keys=ON; PRAGMA secure_delete=ON"
            )
            migrate(self._db)
        syncer.soon(os.fsencode(home.state), os.fsencode(home.path))
        self._referring: dict[str, list[tuple[str, str]]] = {}  # by table: which columns of which
        for parent, child, column in self.rows(_FOREIGN_KEYS):
            self._referring.setdefault(parent, []).append((child, column))
        self.identity: str = self.rows("SELECT token FROM identity")[0][0]

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def change(self, statement: str, *values: object) -> int:
        """Run a statement that writes, and give the id of the last row inserted."""
        with _refusing():
            cursor = self._db.execute(statement, values)
        self._changes += 1
        due = self._changes % _CHANGES_PER_CHECKPOINT == 0
        self._syncer.soon(self._log, then=self._checkpoint if due else None)
        return cursor.lastrowid or 0

    @contextmanager
    def atomically(self) -> Iterator[None]:
        """Make the changes inside the block one transaction."""
        with _refusing(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextmanager
    def deleting(self) -> Iterator[None]:
        """Do as `atomically` does, for a block that calls `delete`."""
        self._db.execute("PRAGMA foreign_keys=OFF")
        try:
            with self.atomically():
                yield
        finally:
            self._db.execute("PRAGMA foreign_keys=ON")

    def delete(self, table: str, condition: str, *values: object) -> None:
        """Delete rows, and all that refer to them.

        SQLite's own cascade would read every table whole, since the referring columns have no type.
        """
        for child, column in self._referring.get(table, ()):
            parents = f"SELECT +rowid FROM {table} WHERE {condition}"
            self.delete(child, f"{column} IN ({parents})", *values)
        self.change(f"DELETE FROM {table} WHERE {condition}", *values)

    def sync_now(self) -> None:
        sync(self._log)

    def scrub(self) -> None:
        """Leave no deleted text in the log."""
        with _refusing():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def faults(self) -> list[str]:
        """What SQLite's own check finds wrong with the file."""
        return [text for (text,) in self.rows("PRAGMA quick_check") if text != "ok"]

    def close(self) -> None:
        self._db.close()

    def _checkpoint(self) -> None:
        # On a full disk it can wait for the next time.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def _refusing() -> Iterator[None]:
    """Turn SQLite's errors into Refusals."""
    try:
        yield
    except sqlite3.IntegrityError as error:
        raise Refusal(errno.ENXIO, "the box has been removed") from error
    except sqlite3.DatabaseError as error:
        code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
        raise Refusal(code, f"cannot use state/state.db: {error}") from error
