"""The lasting record of agents' sessions: which box each conversation has had."""

import json
from dataclasses import dataclass

from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.runtime.proc import Process

# A box that no session has had is a stranger with the name of one that was removed.
_BOXES_OF_PROJECT = """
SELECT json_group_array(properties.box)
FROM (SELECT DISTINCT box AS had FROM sessions WHERE project = ? ORDER BY box)
CROSS JOIN properties ON key = 'session' AND properties.box = +coalesce(
    (SELECT number FROM boxes WHERE name = had), (SELECT box FROM former_names WHERE name = had))
"""


@dataclass
class Session:
    """One conversation in one process."""

    id: str
    process: Process
    client: str
    address: str
    root: str  # the folder of its repository, the same for all worktrees
    seat: str  # as it was asked for, granted or not
    inherited: dict[str, str]  # by client, the conversations named in its environment
    project: int = 0  # the number of its project's box
    folder: str = ""  # its working folder when it started
    branch: str = ""  # what was checked out there then
    pane: str = ""  # the tmux pane that it runs in, such as `%3`


class SessionRecords:
    """Stores sessions in state.db, and finds them by conversation, process, box or project.

    A record names its box as it was called at the time. That finds the box after a rename, and lets
    it be made again after its removal.
    """

    def __init__(self, database: StateDatabase, boxes: Boxes) -> None:
        self._database = database
        self._boxes = boxes
        self.moves = 0  # how often sessions have been given to another project

    def record(self, session: Session, live: bool) -> None:
        self._database.change(
            "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            session.id,
            session.process.pid,
            session.process.born,
            session.client,
            session.address,
            session.root,
            session.seat,
            json.dumps(session.inherited),
            live,
            session.project,
            session.folder,
            session.branch,
            session.pane,
        )

    def live(self) -> list[Session]:
        return self._where("live = 1")

    def latest(self, id: str) -> Session | None:
        return next(iter(self._where("id = ?", id, most=1)), None)

    def latest_in(self, process: Process) -> Session | None:
        return next(iter(self._where("pid AND pid = ? AND born = ?", *process, most=1)), None)

    def has_address(self, name: str) -> bool:
        """Whether any session has had the box of this name."""
        return bool(self._database.rows("SELECT 1 FROM sessions WHERE box = ? LIMIT 1", name))

    def boxes_of(self, project: Box) -> list[int]:
        """List the numbers of the boxes of the project's sessions, past and present."""
        (numbers,) = self._database.rows(_BOXES_OF_PROJECT, project.number)[0]
        return list(dict.fromkeys(json.loads(numbers)))

    def was_in(self, project: Box, box: Box) -> bool:
        """Whether one of the project's sessions has had the box."""
        query = "SELECT 1 FROM sessions WHERE project = ? AND box = ? LIMIT 1"
        names = self._boxes.names_of(box)
        return any(self._database.rows(query, project.number, name) for name in names)

    def move(self, root: str, former: Box, project: Box) -> None:
        """Give `project` the sessions that `former` has had in the repository at `root`."""
        statement = "UPDATE sessions SET project = ? WHERE project = ? AND root = ?"
        self._database.change(statement, project.number, former.number, root)
        self.moves += 1

    def _where(self, condition: str, *values: object, most: int = -1) -> list[Session]:
        query = f"SELECT * FROM sessions WHERE {condition} ORDER BY rowid DESC LIMIT {most}"
        rows = self._database.rows(query, *values)
        return [
            Session(id, Process(pid, born), client, box, root, seat, json.loads(inherited), *rest)
            for id, pid, born, client, box, root, seat, inherited, _, *rest in rows
        ]
