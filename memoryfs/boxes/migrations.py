"""The tables of state.db, as the steps that lead to them from an empty file.

To change a table, add a step; never edit one that a release has run. A table that belongs to a
box has a foreign key, so that its rows end with the box.
"""

import sqlite3

# Homes of store format 1 have these tables but no version number, hence IF NOT EXISTS.
_FORMAT_1 = """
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
CREATE TABLE IF NOT EXISTS notices (
    box REFERENCES boxes ON DELETE CASCADE, text TEXT, PRIMARY KEY (box, text));
CREATE TABLE IF NOT EXISTS follows (
    followed REFERENCES boxes ON DELETE CASCADE, follower REFERENCES boxes ON DELETE CASCADE,
    PRIMARY KEY (followed, follower)) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT, pid INTEGER, born INTEGER, client TEXT, box TEXT, root TEXT, seat TEXT,
    inherited TEXT, live INTEGER, PRIMARY KEY (id, pid, born));
CREATE INDEX IF NOT EXISTS sessions_by_box ON sessions (box);
"""
_KEYS_AS_FIELD_NAMES = "UPDATE properties SET key = 'held_until' WHERE key = 'held until';"
_EXEMPTIONS_AND_HANDOVERS = """
CREATE TABLE exemptions (
    id TEXT, box REFERENCES boxes ON DELETE CASCADE, PRIMARY KEY (id, box)) WITHOUT ROWID;
CREATE TABLE handovers (
    box REFERENCES boxes ON DELETE CASCADE, key TEXT, is_notice INTEGER, stamp INTEGER,
    PRIMARY KEY (box, key));
"""
_PROJECTS = """
CREATE TABLE checkouts (
    number INTEGER PRIMARY KEY, project INTEGER REFERENCES boxes ON DELETE CASCADE,
    is_linked INTEGER, root TEXT, is_repository INTEGER, created TEXT, inode TEXT,
    first_commit TEXT, remote TEXT);
CREATE INDEX checkouts_by_project ON checkouts (project);
CREATE INDEX checkouts_by_root ON checkouts (root);
CREATE INDEX checkouts_by_creation ON checkouts (created);
CREATE INDEX checkouts_by_first_commit ON checkouts (first_commit);
CREATE INDEX checkouts_by_remote ON checkouts (remote);
INSERT INTO checkouts
    SELECT NULL, box, 0, value, 0, '', '', '', '' FROM properties WHERE key = 'project';
ALTER TABLE sessions ADD project INTEGER DEFAULT 0;
ALTER TABLE sessions ADD folder TEXT DEFAULT '';
ALTER TABLE sessions ADD branch TEXT DEFAULT '';
ALTER TABLE sessions ADD pane TEXT DEFAULT '';
UPDATE sessions SET folder = root,
    project = coalesce((SELECT project FROM checkouts WHERE root = sessions.root), 0);
CREATE INDEX sessions_by_project ON sessions (project, box);
CREATE INDEX sessions_by_process ON sessions (pid, born);
"""
_OPERATOR_COPIES = """
CREATE TABLE operator_copies (
    id TEXT, box REFERENCES boxes ON DELETE CASCADE, PRIMARY KEY (id, box)) WITHOUT ROWID;
"""
_RESERVATIONS = """
CREATE TABLE reservations (
    box REFERENCES boxes ON DELETE CASCADE, path TEXT, why TEXT, stamp INTEGER,
    PRIMARY KEY (box, path)) WITHOUT ROWID;
"""
_TASKS_AND_HOLDS = """
CREATE TABLE tasks (
    number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, sender REFERENCES boxes ON DELETE CASCADE,
    board INTEGER, priority INTEGER, state TEXT, is_shared INTEGER, holder INTEGER, former INTEGER,
    round INTEGER, losses INTEGER, in_session INTEGER, thread INTEGER, pid INTEGER, born INTEGER,
    answer TEXT, cause TEXT, changed INTEGER, serial INTEGER);
CREATE INDEX tasks_by_board ON tasks (board, state, priority DESC, number);
CREATE INDEX tasks_by_age ON tasks (board, number);
CREATE INDEX tasks_in_hand ON tasks (holder) WHERE state = 'taken';
CREATE INDEX tasks_unfinished ON tasks (number) WHERE state IN ('held', 'open', 'taken');
CREATE INDEX tasks_by_serial ON tasks (serial);
CREATE TABLE task_versions (
    id TEXT PRIMARY KEY, task INTEGER REFERENCES tasks ON DELETE CASCADE) WITHOUT ROWID;
CREATE INDEX versions_by_task ON task_versions (task);
CREATE TABLE holds (
    id TEXT PRIMARY KEY, sender REFERENCES boxes ON DELETE CASCADE, until INTEGER, awaited TEXT,
    named TEXT, told TEXT, is_released INTEGER);
"""
# Without these, a session's start reads all sessions, and a box's removal whole tables.
_INDEXES_FOR_MANY_BOXES = """
CREATE INDEX live_sessions ON sessions (live) WHERE live = 1;
CREATE INDEX receipts_by_box ON receipts (box);
CREATE INDEX exemptions_by_box ON exemptions (box);
CREATE INDEX operator_copies_by_box ON operator_copies (box);
CREATE INDEX tasks_by_sender ON tasks (sender);
CREATE INDEX members_by_member ON members (member);
"""

_DONE_TASKS_BY_TIME = """
CREATE INDEX tasks_done ON tasks (board, changed) WHERE state = 'done';
"""
# A conversation has a row for each time that it was resumed, and this has them in order.
_SESSIONS_BY_ID = "CREATE INDEX sessions_by_id ON sessions (id);"
_REST_MARKS = """
CREATE TABLE rest_marks (box INTEGER PRIMARY KEY REFERENCES boxes ON DELETE CASCADE, signatures);
"""

_STEPS = [
    _FORMAT_1,
    _KEYS_AS_FIELD_NAMES,
    _EXEMPTIONS_AND_HANDOVERS,
    _PROJECTS,
    _OPERATOR_COPIES,
    _RESERVATIONS,
    _TASKS_AND_HOLDS,
    _INDEXES_FOR_MANY_BOXES,
    _DONE_TASKS_BY_TIME,
    _SESSIONS_BY_ID,
    _REST_MARKS,
]
VERSION = len(_STEPS)


def migrate(database: sqlite3.Connection) -> None:
    """Run the steps that this file has not had. Each is one transaction, so a crash is harmless."""
    (done,) = database.execute("PRAGMA user_version").fetchone()
    for version, step in enumerate(_STEPS[done:], done + 1):
        database.executescript(f"BEGIN; {step} PRAGMA user_version = {version}; COMMIT")
