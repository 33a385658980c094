"""The lasting record of agents' sessions: which box each conversation has had."""

import json
from dataclasses import dataclass

from memoryfs.boxes.database import StateDatabase
from memoryfs.runtime.proc import Process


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


class SessionRecords:
    """Stores sessions in state.db, and finds them by conversation, process or box.

    A record names its box as it was called at the time. That finds the box after a rename, and lets
    it be made again after its removal.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def record(self, session: Session, live: bool) -> None:
        self._database.change(
            "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            session.id,
            session.process.pid,
            session.process.born,
            session.client,
            session.address,
            session.root,
            session.seat,
            json.dumps(session.inherited),
            live,
        )

    def live(self) -> list[Session]:
        return self._where("live")

    def latest(self, id: str) -> Session | None:
        return next(iter(self._where("id = ?", id)), None)

    def latest_in(self, process: Process) -> Session | None:
        return next(iter(self._where("pid AND pid = ? AND born = ?", *process)), None)

    def has_address(self, name: str) -> bool:
        """Whether any session has had the box of this name."""
        return bool(self._where("box = ?", name))

    def _where(self, condition: str, *values: object) -> list[Session]:
        query = f"SELECT * FROM sessions WHERE {condition} ORDER BY rowid DESC"
        rows = self._database.rows(query, *values)
        return [
            Session(id, Process(pid, born), client, box, root, seat, json.loads(inherited))
            for id, pid, born, client, box, root, seat, inherited, _ in rows
        ]
