"""cache/recall/index.db: the passages, their words and their vectors.

An *audience* is the set of boxes that hold a document. A passage's number is made of its
audience, its document and its position, so the number alone tells whether it is in a question's
scope. A document has the number of its first passage.
"""

import os
import sqlite3

from memoryfs.search.recall.documents import MOST_PASSAGES

ANY_OF = "IN (SELECT value FROM json_each(?))"
AUDIENCE_SHIFT = 38
POSITION_MASK = MOST_PASSAGES - 1
_VERSION = 2  # Raise it with any change to the schema, to passages or to terms.
_WORDS = "fts5(title, text, content='', tokenize='porter unicode61 remove_diacritics 2')"
# BM25 gives no weight to a word that half of all texts have, which among two notes is every word.
# So the index starts with a few texts of ordinary length that no audience holds.
_FILLER = "\n".join(
    f"INSERT INTO {table} (rowid, text) VALUES ({number}, '{'the ' * 40}');"
    for table in ("passage_words", "document_words")
    for number in range(1, 17)
)
_SCHEMA = f"""
CREATE TABLE state (batches, model, unembedded);
INSERT INTO state VALUES (0, '', 0);
CREATE TABLE audiences (
    audience INTEGER PRIMARY KEY, boxes, is_notes, passages, UNIQUE (boxes, is_notes));
CREATE TABLE members (box, is_notes, audience, PRIMARY KEY (box, is_notes, audience)) WITHOUT ROWID;
CREATE TABLE documents (
    serial INTEGER PRIMARY KEY AUTOINCREMENT, document INTEGER UNIQUE, id UNIQUE, note UNIQUE,
    title, stamp);
CREATE TABLE passages (passage INTEGER PRIMARY KEY, text);
CREATE VIRTUAL TABLE passage_words USING {_WORDS};
CREATE VIRTUAL TABLE document_words USING {_WORDS};
CREATE TABLE vectors (serial INTEGER PRIMARY KEY AUTOINCREMENT, passage INTEGER UNIQUE, vector);
CREATE TABLE unembedded (passage INTEGER PRIMARY KEY, stamp);
CREATE INDEX newest_unembedded ON unembedded (stamp);
CREATE TRIGGER queued AFTER INSERT ON unembedded
    BEGIN UPDATE state SET unembedded = unembedded + 1; END;
CREATE TRIGGER unqueued AFTER DELETE ON unembedded
    BEGIN UPDATE state SET unembedded = unembedded - 1; END;
{_FILLER}
PRAGMA user_version = {_VERSION};
"""


class Damaged(Exception):
    """The index is missing, cannot be used, or lacks what was put into it."""


def connect(folder: str, may_create: bool = False) -> sqlite3.Connection:
    """Open the index in `folder`."""
    path = f"{folder}/index.db"
    is_new = not os.path.exists(path)
    if is_new and not may_create:
        raise Damaged("it is missing")
    os.makedirs(folder, exist_ok=True)
    database = sqlite3.connect(path)
    database.executescript(
        # After a power cut, an index that is behind the catalog would have to be made anew.
        "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-16000"
    )
    if is_new:
        database.executescript(f"BEGIN; {_SCHEMA} COMMIT")
    if database.execute("PRAGMA user_version").fetchone() != (_VERSION,):
        raise Damaged("another version made it")
    return database


def check_batches(database: sqlite3.Connection, expected: int) -> None:
    """Raise unless the index holds as many batches as the catalog knows it was given."""
    if database.execute("SELECT batches FROM state").fetchone()[0] < expected:
        raise Damaged("it is older than the catalog")


def numbers_of(audience: int) -> tuple[int, int]:
    """Give the lowest and highest number that a passage of this audience can have."""
    return audience << AUDIENCE_SHIFT, ((audience + 1) << AUDIENCE_SHIFT) - 1


def document_of(passage: int) -> int:
    return passage & ~POSITION_MASK
