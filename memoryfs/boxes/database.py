"""state.db: what mail cannot say."""

import errno
import os
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.runtime.syncer import Syncer, sync

# Each table that belongs to a box ends with it, by its foreign key.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS identity AS SELECT hex(randomblob(16)) AS token;
CREATE TABLE IF NOT EXISTS boxes (number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TABLE IF NOT EXISTS former_names (name TEXT PRIMARY KEY, box INTEGER);
CREATE TABLE IF NOT EXISTS members (
    box REFERENCES boxes ON DELETE CASCADE, member REFERENCES boxes ON DELETE CASCADE,
    PRIMARY KEY (box, member)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS properties (
    box REFERENCES boxes ON DELETE CASCADE, key TEXT, value,
    PRIMARY KEY (box, key)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tag_folders (
    box REFERENCES boxes ON DELETE CASCADE, tag TEXT, PRIMARY KEY (box, tag)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS tag_changes (
    box REFERENCES boxes ON DELETE CASCADE, id TEXT, tag TEXT, present INTEGER, stamp INTEGER,
    PRIMARY KEY (box, id, tag)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS receipts (
    id TEXT, box REFERENCES boxes ON DELETE CASCADE, stamp INTEGER, unseen_by INTEGER,
    PRIMARY KEY (id, box)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS doomed (path BLOB);
CREATE INDEX IF NOT EXISTS unseen_receipts ON receipts (unseen_by, stamp) WHERE unseen_by;
"""
_CHANGES_PER_CHECKPOINT = 500


class StateDatabase:
    """Every change is committed at once and synced soon after, off the loop."""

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
        self.define(_SCHEMA)
        syncer.soon(os.fsencode(home.state), os.fsencode(home.path))
        self.identity: str = self.rows("SELECT token FROM identity")[0][0]

    def define(self, schema: str) -> None:
        """Add the tables of a layer above."""
        with _refusing():
            self._db.executescript(f"BEGIN; {schema}; COMMIT")

    def rows(self, query: str, *values: object) -> list[Any]:
        return self._db.execute(query, values).fetchall()

    def change(self, statement: str, *values: object) -> int:
        """Gives the id of the last row inserted."""
        with _refusing():
            cursor = self._db.execute(statement, values)
        self._changes += 1
        due = self._changes % _CHANGES_PER_CHECKPOINT == 0
        self._syncer.soon(self._log, then=self._checkpoint if due else None)
        return cursor.lastrowid or 0

    @contextmanager
    def atomically(self) -> Iterator[None]:
        with _refusing(), self._db:
            self._db.execute("BEGIN")
            yield

    def sync_now(self) -> None:
        sync(self._log)

    def scrub(self) -> None:
        """Leave no deleted text in the log."""
        with _refusing():
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        self._db.close()

    def _checkpoint(self) -> None:
        # On a full disk it can wait for the next time.
        with suppress(sqlite3.Error), closing(sqlite3.connect(self._path)) as db:
            db.execute("PRAGMA wal_checkpoint(PASSIVE)")


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except sqlite3.IntegrityError as error:
        raise Refusal(errno.ENXIO, "the box has been removed") from error
    except sqlite3.DatabaseError as error:
        code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
        raise Refusal(code, f"cannot use state/state.db: {error}") from error
