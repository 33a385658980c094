"""Which box each conversation has: the lasting record, and how a new one is chosen."""

import json
from dataclasses import dataclass

from memoryfs.attention import addresses
from memoryfs.boxes.boxes import Box, login_box_name
from memoryfs.maildirs.store import Store
from memoryfs.runtime.client_process import Process

# A box goes by its name at the time, which finds it after a rename and remakes it after removal.
_SCHEMA = """
CREATE TABLE IF NOT EXISTS sessions (
    id TEXT, pid INTEGER, born INTEGER, client TEXT, box TEXT, root TEXT, seat TEXT,
    inherited TEXT, live INTEGER, PRIMARY KEY (id, pid, born));
CREATE INDEX IF NOT EXISTS sessions_by_box ON sessions (box)
"""


@dataclass
class Session:
    """One conversation in one process."""

    id: str
    process: Process
    client: str
    address: str
    root: str  # the project's folder
    seat: str  # as it was asked for, granted or not
    inherited: dict[str, str]  # by client, the conversations named in its environment


class Roster:
    def __init__(self, store: Store) -> None:
        self._store = store
        store.state.define(_SCHEMA)

    def record(self, session: Session, live: bool) -> None:
        self._store.state.change(
            "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(session.id, *session.process, session.client, session.address, session.root),
            *(session.seat, json.dumps(session.inherited), live),
        )

    def live(self) -> list[Session]:
        return self._where("live")

    def latest(self, id: str) -> Session | None:
        return next(iter(self._where("id = ?", id)), None)

    def latest_in(self, process: Process) -> Session | None:
        return next(iter(self._where("pid AND pid = ? AND born = ?", *process)), None)

    def new_address(self, root: str, client: str, id: str) -> str:
        return next(filter(self._is_unused, addresses.session_names(root, client, id)))

    def project(self, root: str) -> Box | None:
        boxes = self._store.boxes.by_number.values()
        return next((box for box in boxes if box.properties.get("project") == root), None)

    def make_project(self, root: str) -> Box:
        box = self._store.make_box(next(filter(self._is_unused, addresses.project_names(root))))
        self._store.boxes.set_property(box, "project", root)
        return box

    def _is_unused(self, name: str) -> bool:
        self._store.watcher.drain()
        is_free = self._store.boxes.is_free(name) and name != login_box_name()
        return is_free and not self._where("box = ?", name)

    def _where(self, condition: str, *values: object) -> list[Session]:
        query = f"SELECT * FROM sessions WHERE {condition} ORDER BY rowid DESC"
        rows = self._store.state.rows(query, *values)
        return [
            Session(id, Process(pid, born), client, box, root, seat, json.loads(inherited))
            for id, pid, born, client, box, root, seat, inherited, _ in rows
        ]
