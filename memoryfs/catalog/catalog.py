"""catalog.db: a row for each file in each box. All of it can be derived again.

Changes are synchronous and are committed later, in bulk. A crash or a power cut leaves the catalog
as it was at some commit, and what it lacks is found again by the folders' signatures.
"""

import json
import os
import shutil
import sqlite3
from collections import defaultdict
from contextlib import suppress
from dataclasses import fields
from operator import attrgetter
from pathlib import Path
from threading import Lock
from typing import Any

from memoryfs.base import limits
from memoryfs.catalog.folder_signatures import FolderSignatures
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.totals import INTERRUPTS, UNREAD, TotalsByBox
from memoryfs.formats.headers import Priority
from memoryfs.runtime.syncer import sync

_VERSION = 13  # Raise it with any change to the schema or to how rows are derived.
_COLUMNS = [each.name for each in fields(Row)]
_CHANGING = ["uniq", "file", "priority", "place", "unread", "owed", "size", "line", "json"]
_SCHEMA = f"""
CREATE TABLE mail (seq INTEGER PRIMARY KEY, {", ".join(_COLUMNS[1:])});
CREATE INDEX by_id ON mail (id, box);
CREATE INDEX by_file ON mail (box, uniq);
CREATE INDEX by_message_id ON mail (box, message_id);
-- This one holds all that `ls` and `.list` need, which makes them three times as fast.
CREATE INDEX by_place ON mail (box, place, stamp, seq, line, name, size);
CREATE INDEX by_thread ON mail (box, thread, stamp);
CREATE INDEX by_parent ON mail (box, parent) WHERE parent != '';
CREATE INDEX corrections ON mail (box, supersedes) WHERE supersedes != '';
CREATE INDEX thread_starts ON mail (box, stamp, seq, name, place, echo, thread, first) WHERE first;
CREATE INDEX unread ON mail (box, stamp) WHERE unread;
CREATE INDEX ringing ON mail (box, seq) WHERE unread AND priority >= 0;
CREATE INDEX interrupts ON mail (box, stamp) WHERE unread AND priority > 0;
CREATE INDEX owed ON mail (box, stamp) WHERE owed;
CREATE INDEX awaited ON mail (author, id) WHERE owed;
CREATE INDEX stale ON mail (box, seq) WHERE stale;
CREATE TABLE mentions (box, message_id, thread, PRIMARY KEY (box, message_id)) WITHOUT ROWID;
CREATE INDEX mentions_by_thread ON mentions (box, thread);
CREATE TABLE tags (
    owner, tag, at, item, line_size, json_size, PRIMARY KEY (owner, tag, at, item)) WITHOUT ROWID;
CREATE INDEX tags_by_item ON tags (item);
CREATE TABLE tag_totals (owner, tag, count, lines, jsons, PRIMARY KEY (owner, tag)) WITHOUT ROWID;
CREATE TRIGGER tagged AFTER INSERT ON tags BEGIN
    INSERT INTO tag_totals VALUES (new.owner, new.tag, 1, new.line_size, new.json_size)
    ON CONFLICT DO UPDATE
    SET count = count + 1, lines = lines + new.line_size, jsons = jsons + new.json_size; END;
CREATE TRIGGER untagged AFTER DELETE ON tags BEGIN
    UPDATE tag_totals SET count = count - 1, lines = lines - old.line_size,
    jsons = jsons - old.json_size WHERE owner = old.owner AND tag = old.tag;
    DELETE FROM tag_totals WHERE owner = old.owner AND tag = old.tag AND NOT count; END;
CREATE TABLE notes (item INTEGER PRIMARY KEY, owner, path, digest, note_id);
CREATE INDEX notes_by_path ON notes (owner, path, item);
CREATE TABLE totals (box INTEGER PRIMARY KEY, totals);
CREATE TABLE signatures (box, origin, signature, PRIMARY KEY (box, origin)) WITHOUT ROWID;
CREATE TABLE facts (key PRIMARY KEY, value) WITHOUT ROWID;
"""
_INSERT = f"INSERT INTO mail VALUES ({', '.join('?' * len(_COLUMNS))})"
_UPDATE = f"UPDATE mail SET stale = 1, {', '.join(f'{c} = ?' for c in _CHANGING)} WHERE seq = ?"
_all_values = attrgetter(*_COLUMNS)
_changing_values = attrgetter(*_CHANGING, "seq")
_ROOM_TO_COMMIT = 8 * limits.MIB
_LONG_LOG_BYTES = 16 * limits.MIB
# The log starts again only if a checkpoint ends between transactions. When changes never pause,
# the commit that reaches this length checkpoints the little that is left.
_LONGEST_LOG_PAGES = 2 * _LONG_LOG_BYTES // 4096


class Catalog:
    """The connection to catalog.db, with each box's totals kept in memory."""

    def __init__(self, cache: str, made_for: str) -> None:
        """Open the catalog, or start a new one if it is damaged or `made_for` has changed.

        `made_for` describes all that the rows depend on besides the mail.
        """
        self._cache = cache
        self._checkpointing = Lock()
        self._dirty: set[int] = set()
        self.versions: dict[int, int] = defaultdict(int)  # counts each box's changes
        try:
            self._open(f"{_VERSION} {made_for}")
        except sqlite3.DatabaseError:
            self._db.close()
            discard(cache)
            self._open(f"{_VERSION} {made_for}")

    def value(self, query: str, *values: object) -> Any:
        """Give the first column of the query's first row, or None."""
        found = self.run(query, values).fetchone()
        return found and found[0]

    def column(self, query: str, *values: object) -> list[Any]:
        return [each[0] for each in self.run(query, values)]

    def row(self, condition: str, *values: object) -> Row | None:
        found = self.run(f"SELECT * FROM mail {condition} LIMIT 1", values).fetchone()
        return Row(*found) if found else None

    def rows(self, condition: str, *values: object) -> list[Row]:
        return [Row(*each) for each in self.run(f"SELECT * FROM mail {condition}", values)]

    def fact(self, key: str) -> Any:
        """Give the value that `set_fact` stored under this key, or None."""
        return self.value("SELECT value FROM facts WHERE key = ?", key)

    def set_fact(self, key: str, value: object) -> None:
        self.run("REPLACE INTO facts VALUES (?, ?)", (key, value))

    def next_seq(self) -> int:
        self.last_seq += 1
        return self.last_seq

    def insert(self, row: Row) -> None:
        self.run(_INSERT, _all_values(row))
        self._count(row, 1)
        self.signatures.erase(row.box, row.origin)

    def update(self, old: Row, new: Row) -> None:
        self.run(_UPDATE, _changing_values(new))
        self._count(old, -1)
        self._count(new, 1)
        if new.file != old.file:
            self.signatures.erase(new.box, new.origin)

    def delete(self, row: Row) -> None:
        for table, key in (("mail", "seq"), ("tags", "item"), ("notes", "item")):
            self.run(f"DELETE FROM {table} WHERE {key} = ?", (row.seq,))
        self._count(row, -1)
        self.signatures.erase(row.box, row.origin)

    def drop_box(self, box: int) -> None:
        self.messages -= self._messages_in(box)
        for table in ("mail", "mentions", "totals"):
            self.run(f"DELETE FROM {table} WHERE box = ?", (box,))
        for table in ("tags", "tag_totals", "notes"):
            self.run(f"DELETE FROM {table} WHERE owner = ?", (box,))
        self.signatures.erase_box(box)
        self.totals.pop(box, None)
        self._dirty.discard(box)

    def count(self, box: int, place: int) -> int:
        """Give how many messages a box has in a Place, or under UNREAD or INTERRUPTS."""
        return self.totals[box][place][0]

    def size(self, box: int) -> int:
        """Give how many rows the box has."""
        return sum(self.count(box, place) for place in Place)

    def commit(self) -> bool:
        """Commit the changes so far, and say whether there were any to commit.

        On a nearly full disk they wait, because a failed commit would undo rows that were shown.
        """
        if not (self._db.in_transaction and self._has_room(0)):
            return False
        for box in self._dirty:
            self.run("REPLACE INTO totals VALUES (?, ?)", (box, json.dumps(self.totals[box])))
        self._dirty.clear()
        self.set_fact("messages", self.messages)
        self._db.commit()
        return True

    def needs_checkpoint(self) -> bool:
        with suppress(FileNotFoundError):  # Someone may delete cache/ at any time.
            return os.path.getsize(f"{self._cache}/catalog.db-wal") > _LONG_LOG_BYTES
        return False

    def checkpoint(self) -> None:
        """Move what is committed from the log to the database, and sync both. Any thread may."""
        # On a full disk it can wait for the next time.
        with self._checkpointing, suppress(sqlite3.Error):
            self._checkpointer.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def scrub(self) -> bool:
        """Leave no trace of deleted rows in the files. False if there is no room for that."""
        self.commit()
        size = self.value("PRAGMA page_count") * self.value("PRAGMA page_size")
        if self._db.in_transaction or not self._has_room(size):
            return False
        with self._checkpointing:
            self._db.executescript("VACUUM; PRAGMA wal_checkpoint(TRUNCATE)")
        return True

    def close(self) -> None:
        """Close in good order. The maildirs must be on disk."""
        self.signatures.store(dict(self.signatures.waiting))
        self.set_fact("is open", False)
        self.commit()
        with self._checkpointing:
            self._checkpointer.close()
        self._db.close()

    def _connect(self) -> sqlite3.Connection:
        # With unix-excl our two connections share the log's index in memory, and take no file
        # lock for each query.
        uri = Path(self._cache, "catalog.db").absolute().as_uri() + "?vfs=unix-excl"
        return sqlite3.connect(uri, uri=True, cached_statements=256, check_same_thread=False)

    def _open(self, made_for: str) -> None:
        os.makedirs(self._cache, exist_ok=True)
        self._db = self._connect()
        self.run = self._db.execute
        self.signatures = FolderSignatures(self.run)
        self._db.executescript(
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;"
            "PRAGMA cache_spill=OFF; PRAGMA temp_store=MEMORY;"
            f"PRAGMA wal_autocheckpoint={_LONGEST_LOG_PAGES};"
            f"PRAGMA journal_size_limit={_LONG_LOG_BYTES}"
        )
        if is_new := not self.value("SELECT count(*) FROM sqlite_schema"):
            self._db.executescript(f"BEGIN; {_SCHEMA} COMMIT")
            self.set_fact("made for", made_for)
        if self.fact("made for") != made_for:
            raise sqlite3.DatabaseError
        self.needs_recovery = is_new or bool(self.fact("is open"))
        self.last_seq: int = self.value("SELECT max(seq) FROM mail") or 0
        self.totals = TotalsByBox(self._db)
        self.messages: int = self.fact("messages") or 0  # in all boxes, without notes
        self._checkpointer = self._connect()
        self._checkpointer.executescript("PRAGMA synchronous=NORMAL; SELECT 1 FROM facts LIMIT 1")
        self.set_fact("is open", True)
        if self.commit():  # That must be on disk before anything else changes.
            sync(os.fsencode(f"{self._cache}/catalog.db-wal"))

    def _messages_in(self, box: int) -> int:
        return sum(self.count(box, place) for place in range(Place.MEMORY))

    def _count(self, row: Row, sign: int) -> None:
        totals = self.totals[row.box]
        kinds = [row.place]
        if row.place < Place.MEMORY:
            self.messages += sign
        if row.unread:
            kinds.append(UNREAD)
            if row.priority == Priority.INTERRUPT:
                kinds.append(INTERRUPTS)
        for kind in kinds:
            count, lines, jsons = totals[kind]
            totals[kind] = count + sign, lines + sign * len(row.line), jsons + sign * len(row.json)
        self._dirty.add(row.box)
        self.versions[row.box] += 1

    def _has_room(self, size: int) -> bool:
        return shutil.disk_usage(os.path.dirname(self._cache)).free >= size + _ROOM_TO_COMMIT


def discard(cache: str) -> None:
    """Delete the cache. The search index goes too, since only the catalog knows what it holds."""
    with suppress(FileNotFoundError):
        shutil.rmtree(cache)


def is_damage(error: sqlite3.Error) -> bool:
    """Whether the database itself is at fault, and not the statement."""
    code = getattr(error, "sqlite_errorcode", 0) & 0xFF
    return code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_IOERR)
