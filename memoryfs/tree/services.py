"""What the tree is handed from the layers below it."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from memoryfs.attention.absences import Absences
from memoryfs.attention.causes import Causes
from memoryfs.attention.claims import Claims
from memoryfs.attention.deadlocks import Deadlocks
from memoryfs.attention.logs import ErrorLog
from memoryfs.attention.overview import Overview
from memoryfs.attention.pagers import Pagers
from memoryfs.attention.recalled import Recalled
from memoryfs.attention.who import Who
from memoryfs.base.config import Config
from memoryfs.base.home import Home
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.follows import Follows
from memoryfs.boxes.receipts import Receipts
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.tags import Tags
from memoryfs.catalog.views import Views
from memoryfs.maildirs.freshness import Freshness
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.maildirs.marks import Marks
from memoryfs.maildirs.spool import Spool
from memoryfs.notes.notes import Notes
from memoryfs.notes.shared import SharedNotebooks
from memoryfs.runtime.syncer import Syncer
from memoryfs.search.indexer import Indexer
from memoryfs.search.recall.recall import Recall
from memoryfs.sending.sending import Sending
from memoryfs.sessions.hooks import Hooks
from memoryfs.sessions.identity import Identity
from memoryfs.sessions.sandboxes import Sandboxes
from memoryfs.sessions.seats import Seats
from memoryfs.sessions.sessions import Sessions
from memoryfs.team.boards import Boards
from memoryfs.team.held_mail import HeldMail
from memoryfs.team.loops import Loops
from memoryfs.team.reservations import Reservations
from memoryfs.team.tasks import Tasks
from memoryfs.tree.node import Node

N = TypeVar("N", bound=Node)


@dataclass(eq=False)
class Services:
    """The parts that nodes call. Nodes are made on demand, so they share this one record."""

    home: Home
    config: Config
    syncer: Syncer
    boxes: Boxes
    follows: Follows
    receipts: Receipts
    catalog: Catalog
    find: Finder
    views: Views
    tags: Tags
    history: History
    spool: Spool
    marks: Marks
    freshness: Freshness
    lifecycle: BoxLifecycle
    notes: Notes
    shared: SharedNotebooks
    indexer: Indexer
    recall: Recall
    recalled: Recalled
    records: SessionRecords
    pagers: Pagers
    claims: Claims
    causes: Causes
    deadlocks: Deadlocks
    overview: Overview
    who: Who
    absences: Absences
    sending: Sending
    boards: Boards
    tasks: Tasks
    loops: Loops
    held: HeldMail
    sessions: Sessions
    seats: Seats
    sandboxes: Sandboxes
    hooks: Hooks
    reservations: Reservations
    identity: Identity
    mount: str
    root_errors: ErrorLog = field(default_factory=ErrorLog)  # the file `.errors`
    _nodes: WeakValueDictionary[Hashable, Any] = field(default_factory=WeakValueDictionary)

    def keep(self, key: Hashable, make: Callable[[], N]) -> N:
        """Return the node for `key`, made if need be, so that a name keeps its inode.

        Given another inode, the kernel would look the name up twice, and so repeat any search.
        """
        node: N | None = self._nodes.get(key)
        if node is None or node.is_spent:
            node = self._nodes[key] = make()
        return node
