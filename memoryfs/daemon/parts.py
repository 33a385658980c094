"""Where every part of the server is built, and handed the parts that it uses."""

import trio
import trio_parallel

from memoryfs.attention.absences import Absences
from memoryfs.attention.causes import Causes
from memoryfs.attention.claims import Claims
from memoryfs.attention.deadlocks import Deadlocks
from memoryfs.attention.ended_members import EndedMembers
from memoryfs.attention.groups import Groups
from memoryfs.attention.guard import Guard
from memoryfs.attention.overview import Overview
from memoryfs.attention.pagers import Pagers
from memoryfs.attention.recalled import Recalled
from memoryfs.attention.who import Who
from memoryfs.base.config import Config
from memoryfs.base.events import EventBus
from memoryfs.base.home import Home
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.checkouts import Checkouts
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.doomed import DoomedPaths
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.boxes.follows import Follows
from memoryfs.boxes.handovers import Handovers
from memoryfs.boxes.holds import Holds
from memoryfs.boxes.operator_copies import OperatorCopies
from memoryfs.boxes.receipts import Receipts
from memoryfs.boxes.reservation_records import ReservationRecords
from memoryfs.boxes.rest_marks import RestMarks
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.boxes.tag_changes import TagChanges
from memoryfs.boxes.task_records import TaskRecords
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.debts import Debts
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.index_backlog import IndexBacklog
from memoryfs.catalog.inventory import Inventory
from memoryfs.catalog.recall_backlog import RecallBacklog
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.tags import Tags
from memoryfs.catalog.views import Views
from memoryfs.daemon.admin import Admin
from memoryfs.daemon.old_sessions import OldSessions
from memoryfs.daemon.project_verbs import ProjectVerbs
from memoryfs.daemon.purge import Purge
from memoryfs.daemon.telling import Telling
from memoryfs.maildirs.audit import Audit
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.freshness import Freshness
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.maildirs.marks import Marks
from memoryfs.maildirs.recovery import Recovery
from memoryfs.maildirs.resting import Resting
from memoryfs.maildirs.scanner import Scanner
from memoryfs.maildirs.shredder import Shredder
from memoryfs.maildirs.spool import Spool
from memoryfs.maildirs.watcher import Watcher
from memoryfs.notes.note_moves import NoteMoves
from memoryfs.notes.notes import Notes, notebook
from memoryfs.notes.shared import SharedNotebooks
from memoryfs.runtime.runner import Runner
from memoryfs.runtime.syncer import Syncer
from memoryfs.search.indexer import Indexer
from memoryfs.search.recall.model import Model
from memoryfs.search.recall.recall import Recall
from memoryfs.search.recall.upkeep import RecallIndex
from memoryfs.sending.addressing import Addressing
from memoryfs.sending.retries import Retries
from memoryfs.sending.sending import Sending
from memoryfs.sending.task_rules import TaskRules
from memoryfs.sessions.before_tool import BeforeTool
from memoryfs.sessions.block_notices import BlockNotices
from memoryfs.sessions.briefing import Briefing
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.hints import Hints
from memoryfs.sessions.hooks import Hooks
from memoryfs.sessions.identity import Identity
from memoryfs.sessions.idle_notices import IdleNotices
from memoryfs.sessions.note_briefing import NoteBriefing
from memoryfs.sessions.projects import Projects
from memoryfs.sessions.roster import Roster
from memoryfs.sessions.sandboxes import Sandboxes
from memoryfs.sessions.seats import Seats
from memoryfs.sessions.sessions import Sessions
from memoryfs.sessions.worktrees import Worktrees
from memoryfs.team.boards import Boards
from memoryfs.team.halts import Halts
from memoryfs.team.held_mail import HeldMail
from memoryfs.team.loops import Loops
from memoryfs.team.offers import Offers
from memoryfs.team.operator import Operator
from memoryfs.team.recent_edits import RecentEdits
from memoryfs.team.reservations import Reservations
from memoryfs.team.task_mail import TaskMail
from memoryfs.team.tasks import Tasks
from memoryfs.tree.services import Services
from memoryfs.triggers.post_new import PostNew
from memoryfs.triggers.relay import Relay
from memoryfs.triggers.wakes import Wakes


class Parts:
    """All the parts of one server, built from the lowest layer up.

    Only `daemon/` sees this whole. Events connect the parts upwards, in `subscriptions.py`.
    """

    def __init__(
        self, home: Home, mount: str, nursery: trio.Nursery, processes: trio_parallel.WorkerContext
    ) -> None:
        self.home = home
        self.mount = mount
        self.nursery = nursery
        self.processes = processes
        self.bus = EventBus()
        self.config = Config(home.config, self.bus)
        self.syncer = Syncer(home.path)
        self._build_boxes()
        self._build_catalog()
        self._build_maildirs()
        self._build_notes_and_search()
        self._build_attention()
        self._build_tasks()
        self._build_sessions()
        self._build_sending()
        self._build_triggers()
        self._build_entrances()

    def close(self) -> None:
        self.spool.close()
        self.catalog.close()
        self.database.close()

    def _is_awaited(self, box: Box) -> bool:
        """Whether a reader or a wake waits for the box's mail. Parts below both need to know."""
        return self.pagers.has_waiters(box) or self.wakes.has_any(box)

    def _build_boxes(self) -> None:
        self.database = StateDatabase(self.home, self.syncer)
        self.boxes = Boxes(self.home, self.database, self.syncer, self.bus)
        self.tag_changes = TagChanges(self.database)
        self.exemptions = Exemptions(self.database)
        self.operator_copies = OperatorCopies(self.database)
        self.task_records = TaskRecords(self.database)
        self.holds = Holds(self.database)
        self.handovers = Handovers(self.database)
        self.receipts = Receipts(self.database)
        self.follows = Follows(self.database, self.boxes)
        self.records = SessionRecords(self.database, self.boxes)
        self.checkouts = Checkouts(self.database)
        self.doomed = DoomedPaths(self.database)
        self.shredder = Shredder(self.home, self.doomed)
        self.shredder.finish_interrupted()  # It may discard cache/, so it comes before the catalog.

    def _build_catalog(self) -> None:
        self.catalog = Catalog(self.home.cache, f"{self.database.identity} {self.config.domain}")
        self.find = Finder(self.catalog, self.boxes)
        self.views = Views(self.catalog, self.boxes)
        self.history = History(self.catalog)
        self.ringing = Ringing(self.catalog)
        self.inventory = Inventory(self.catalog)
        self.backlog = IndexBacklog(self.catalog, self.views)
        self.tags = Tags(self.catalog, self.tag_changes)
        self.filing = Filing(
            self.catalog,
            self.boxes,
            self.find,
            self.history,
            self.tags,
            self.exemptions,
            self.task_records,
            self.holds,
            self.operator_copies,
            self.bus,
            self.config.domain,
        )

    def _build_maildirs(self) -> None:
        self.spool = Spool(self.home, self.boxes)
        self.delivery = Delivery(
            self.home,
            self.syncer,
            self.boxes,
            self.find,
            self.filing,
            self.spool,
            self.operator_copies,
            self.bus,
        )
        self.marks = Marks(
            self.syncer,
            self.boxes,
            self.receipts,
            self.handovers,
            self.find,
            self.tags,
            self.filing,
        )
        self.scanner = Scanner(self.catalog, self.inventory, self.find, self.filing)
        self.watcher = Watcher(
            self.home, self.boxes, self.inventory, self.scanner, self.bus, self.nursery
        )
        self.resting = Resting(
            self.boxes,
            RestMarks(self.database),
            self.inventory,
            self.watcher,
            self.bus,
            self._is_awaited,
        )
        self.freshness = Freshness(self.watcher, self.resting)
        self.lifecycle = BoxLifecycle(
            self.home, self.boxes, self.holds, self.catalog, self.watcher, self.bus
        )
        self.recovery = Recovery(
            self.boxes,
            self.catalog,
            self.tags,
            self.spool,
            self.delivery,
            self.scanner,
            self.watcher,
            self.resting,
            self.marks,
        )
        self.audit = Audit(
            self.home,
            self.syncer,
            self.database,
            self.boxes,
            self.inventory,
            self.find,
            self.filing,
            self.scanner,
            self.freshness,
        )

    def _build_notes_and_search(self) -> None:
        self.notes = Notes(
            self.config,
            self.syncer,
            self.find,
            self.history,
            self.spool,
            self.delivery,
            self.nursery,
        )
        self.shared = SharedNotebooks(
            self.boxes, self.lifecycle, lambda box: self.sessions.project_of(box)
        )
        self.moves = NoteMoves(self.find, self.history)
        self.indexer = Indexer(
            self.home, self.catalog, self.boxes, self.find, self.backlog, self.processes
        )
        backlog, model = RecallBacklog(self.catalog), Model(self.config, self.nursery)
        self.recall_index = RecallIndex(
            self.home, self.boxes, self.find, self.history, backlog, model, notebook, self.nursery
        )
        self.recall = Recall(self.boxes, backlog, self.recall_index, model, self.nursery)

    def _build_attention(self) -> None:
        self.pagers = Pagers(
            self.config,
            self.database,
            self.boxes,
            self.catalog,
            self.find,
            self.views,
            self.ringing,
            self.bus,
            self.nursery,
            self.mount,
        )
        self.guard = Guard(self.bus)
        self.causes = Causes()
        self.recalled = Recalled(self.history, self.shared, self.mount)
        self.deadlocks = Deadlocks(self.boxes, self.find, self.views)
        self.claims = Claims(self.find, self.views, self.marks, self.handovers, self.freshness)
        self.groups = Groups(
            self.boxes,
            self.exemptions,
            self.records,
            self.catalog,
            self.find,
            self.views,
            self.marks,
            self.delivery,
        )
        self.ended_members = EndedMembers(self.boxes, self.views, self.pagers, self._is_awaited)
        self.overview = Overview(
            self.config,
            self.boxes,
            self.find,
            self.filing,
            self.marks,
            self.pagers,
        )
        self.operator = Operator(self.boxes, self.lifecycle, self.pagers, self.bus)

    def _build_tasks(self) -> None:
        self.boards = Boards(self.boxes, self.task_records, self.find, self.views, self.groups)
        self.task_mail = TaskMail(self.boxes, self.task_records)
        self.tasks = Tasks(
            self.boxes,
            self.catalog,
            self.find,
            self.delivery,
            self.marks,
            self.pagers,
            self.boards,
            self.bus,
        )
        self.loops = Loops(self.task_records, self.tasks)
        self.offers = Offers(self.boxes, self.pagers, self.boards)
        self.held = HeldMail(
            self.syncer,
            self.boxes,
            self.holds,
            self.exemptions,
            self.find,
            self.views,
            self.filing,
            self.delivery,
            self.freshness,
            self.pagers,
            self.groups,
            self.guard,
            self.boards,
            self.task_mail,
            self.bus,
            self.nursery,
        )

    def _build_sessions(self) -> None:
        self.projects = Projects(self.boxes, self.checkouts)
        self.roster = Roster(self.boxes, self.records, self.lifecycle, self.projects)
        self.confirming = Confirming(self.handovers, self.find, self.marks)
        self.sessions = Sessions(
            self.config,
            self.boxes,
            self.records,
            self.lifecycle,
            self.pagers,
            self.roster,
            self.confirming,
        )
        self.briefing = Briefing(
            self.boxes, self.find, self.views, NoteBriefing(self.history, self.shared)
        )
        self.idle_notices = IdleNotices(self.follows, self.find, self.views, self.pagers)
        self.halts = Halts(self.home, self.boxes, self.records, self.pagers)
        self.worktrees = Worktrees(self.boxes, self.sessions, self.mount)
        self.reservations = Reservations(
            ReservationRecords(self.database, self.boxes), self.worktrees, RecentEdits(self.pagers)
        )
        self.hints = Hints(
            self.config, self.catalog, self.find, self.recall, self.recalled, self.nursery
        )
        self.block_notices = BlockNotices(
            self.config,
            self.boxes,
            self.records,
            self.pagers,
            self.idle_notices,
            self.operator.notify,
        )
        self.sandboxes = Sandboxes(self.boxes, self.pagers, self.confirming, self.halts.review)
        self.hooks = Hooks(
            self.boxes,
            self.freshness,
            self.guard,
            self.claims,
            self.sessions,
            self.confirming,
            self.briefing,
            self.hints,
            self.idle_notices,
            self.worktrees,
            BeforeTool(self.home, self.pagers, self.reservations.review_edit),
            self.sandboxes,
        )
        self.seats = Seats(self.boxes, self.roster, self.sessions, self.confirming)
        self.identity = Identity(self.boxes, self.records, self.sessions)

    def _build_sending(self) -> None:
        self.rules = TaskRules(self.boxes, self.task_records, self.holds, self.find)
        self.addressing = Addressing(
            self.config,
            self.boxes,
            self.exemptions,
            self.find,
            self.filing,
            self.rules,
            self.sessions.boxes,
        )
        self.retries = Retries(self.boxes, self.find, self.filing, self.addressing)
        self.sending = Sending(
            self.config,
            self.syncer,
            self.boxes,
            self.exemptions,
            self.find,
            self.spool,
            self.delivery,
            self.pagers,
            self.guard,
            self.groups,
            self.ended_members,
            self.addressing,
            self.retries,
            self.rules,
            self.nursery,
        )

    def _build_triggers(self) -> None:
        self.runner = Runner(self.nursery)
        self.wakes = Wakes(
            self.home,
            self.config,
            self.syncer,
            self.boxes,
            self.catalog,
            self.ringing,
            self.delivery,
            self.freshness,
            self.pagers,
            self.runner,
            self.mount,
        )
        self.post_new = PostNew(self.home, self.config, self.syncer, self.runner)
        self.relay = Relay(self.home, self.config, self.boxes, self.pagers, self.runner)

    def _build_entrances(self) -> None:
        """The two ways in: the admin socket, and the tree."""
        self.who = Who(
            self.boxes,
            self.records,
            self.ringing,
            Debts(self.catalog),
            self.pagers,
            self.guard,
            self.tasks.in_hand,
        )
        self.absences = Absences(
            self.boxes, self.find, self.ringing, self.pagers, self.wakes.is_set
        )
        self.telling = Telling(
            self.find,
            self.spool,
            self.freshness,
            self.absences,
            self.identity,
            self.sending,
            self.operator,
            self.held,
            self.marks,
            self.syncer,
        )
        self.purge = Purge(
            self.home,
            self.syncer,
            self.database,
            self.boxes,
            self.tag_changes,
            self.shredder,
            self.catalog,
            self.find,
            self.history,
            self.filing,
            self.spool,
            self.watcher,
            self.resting,
            self.freshness,
            self.lifecycle,
            self.moves,
            self.indexer,
            self.recall_index,
            self.pagers,
        )
        self.admin = Admin(
            self.home,
            self.boxes,
            self.catalog,
            self.inventory,
            self.watcher,
            self.lifecycle,
            self.audit,
            self.indexer,
            self.recall_index,
            self.pagers,
            self.wakes,
            self.purge,
            OldSessions(
                self.home,
                self.boxes,
                self.task_records,
                self.holds,
                self.inventory,
                self.purge,
                self.wakes.boxes,
            ),
            self.telling,
            ProjectVerbs(self.boxes, self.checkouts, self.roster, self.sessions),
            self.mount,
        )
        self.services = Services(
            home=self.home,
            config=self.config,
            syncer=self.syncer,
            boxes=self.boxes,
            follows=self.follows,
            receipts=self.receipts,
            catalog=self.catalog,
            find=self.find,
            views=self.views,
            tags=self.tags,
            history=self.history,
            spool=self.spool,
            marks=self.marks,
            freshness=self.freshness,
            lifecycle=self.lifecycle,
            notes=self.notes,
            shared=self.shared,
            indexer=self.indexer,
            recall=self.recall,
            recalled=self.recalled,
            records=self.records,
            pagers=self.pagers,
            claims=self.claims,
            causes=self.causes,
            deadlocks=self.deadlocks,
            overview=self.overview,
            who=self.who,
            absences=self.absences,
            sending=self.sending,
            boards=self.boards,
            tasks=self.tasks,
            loops=self.loops,
            held=self.held,
            sessions=self.sessions,
            seats=self.seats,
            sandboxes=self.sandboxes,
            hooks=self.hooks,
            reservations=self.reservations,
            identity=self.identity,
            mount=self.mount,
        )
