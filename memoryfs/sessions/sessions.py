"""Tracks the live sessions from their start to their end. `roster` chooses their boxes."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import trio

from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.config import Config
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import Session, SessionRecords
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.runtime.proc import Process
from memoryfs.sessions.addresses import simplified
from memoryfs.sessions.client_process import StatusFile
from memoryfs.sessions.clients import CLIENTS, conversation_ids
from memoryfs.sessions.clients.client import API_ERROR
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.delegation import Delegation
from memoryfs.sessions.fields import Fields
from memoryfs.sessions.hook_call import HookCall
from memoryfs.sessions.projects import root_of
from memoryfs.sessions.roster import Roster

_PATROL_SECONDS = 1
_SWEEP_SECONDS = 600
_MOST_GROUPS = 100


@dataclass(eq=False)
class LiveSession:
    """A session whose client is running, with what the server keeps about it in memory."""

    session: Session
    pager: Pager
    status_file: StatusFile
    needs_briefing: bool = False  # It started at a prompt, so the next answer must brief it.
    asking_subagent: str = ""  # the id of the subagent whose prompt the session is blocked on
    delegation: Delegation = field(default_factory=Delegation)

    def report(self, state: str, cause: str = "") -> None:
        """Set the box's state to one that a hook of its own conversation has reported."""
        if self.asking_subagent and self.status_file.says_blocked():
            return  # The prompt of a subagent in the background is still open.
        self.asking_subagent = ""
        self.status_file.mark_seen()
        if state == self.pager.reported == "blocked":  # One block has followed another.
            self.pager.report("busy")
        self.pager.report(state, cause)

    def block(self, call: HookCall) -> None:
        """Note that the session or one of its subagents asks the user something."""
        self.asking_subagent = ""
        self.report("blocked", call.client.prompt_cause(call.payload))
        self.asking_subagent = call.payload.text("agent_id")

    def end_turn(self, call: HookCall) -> None:
        """Note that a turn is over. After an API error the session is blocked, and else idle."""
        cause = call.client.failure_cause(call.payload)
        self.report("blocked" if cause else "idle", cause)

    def hear_subagent(self, call: HookCall, is_between_turns: bool) -> None:
        """End a block if the subagent that asked has gone on. Others work on regardless."""
        if self.asking_subagent and self.asking_subagent == call.payload.text("agent_id"):
            self.asking_subagent = ""
            self.report("idle" if is_between_turns else "busy")

    def heed_status_file(self) -> None:
        """Take over a change that no hook reported. To the client, a failed turn is just idle."""
        has_failed = self.pager.box.properties.cause.startswith(API_ERROR)
        if (news := self.status_file.new_state()) and not (has_failed and news[0] == "idle"):
            self.pager.report(*news)


class Sessions:
    """Starts and ends sessions, knows which are live, and removes the boxes they leave unused."""

    def __init__(
        self,
        config: Config,
        boxes: Boxes,
        records: SessionRecords,
        lifecycle: BoxLifecycle,
        pagers: Pagers,
        roster: Roster,
        confirming: Confirming,
    ) -> None:
        self._config = config
        self._boxes = boxes
        self._records = records
        self._lifecycle = lifecycle
        self._pagers = pagers
        self._roster = roster
        self._confirming = confirming
        self._live: list[LiveSession] = []
        for session in records.live():
            if box := boxes.get(session.address):
                # It may have had no prompt yet.
                is_briefed = CLIENTS[session.client].is_briefed_at_start
                self._add(session, box).needs_briefing = not is_briefed

    @property
    def live(self) -> list[LiveSession]:
        """The live sessions. One whose box has been removed is forgotten."""
        self._live = [each for each in self._live if each.pager.box.exists]
        return self._live

    def boxes(self) -> list[Box]:
        """Return each box that has a live session, once."""
        return list(dict.fromkeys(each.pager.box for each in self.live))

    def project(self, session: Session) -> Box:
        """Return the box of the session's project."""
        return self._roster.project(session)

    def project_advice(self, session: Session) -> str:
        """Return the briefing's line about a like project that has notes, if one is due."""
        return self._roster.projects.advice(self.project(session), session.root)

    def project_of(self, box: Box) -> Box | None:
        """Return the project of the live session that holds `box`, if one does."""
        holders = (each.session for each in self.live if each.pager.box is box)
        return next(map(self.project, holders), None)

    def start(self, call: HookCall, process: Process) -> LiveSession:
        """Find or make the box of a session that begins, or that begins again."""
        self.patrol()
        for live in self.live:
            if (live.session.id, live.session.process) == (call.id, process):
                return live
        caller = call.caller
        seat = caller.text("seat") or simplified(caller.text("agent"))
        session = Session(
            call.id,
            process,
            call.client.name,
            address="",
            root=root_of(caller),
            seat=seat,
            inherited=conversation_ids(caller),
            folder=caller.text("folder"),
            branch=caller.text("branch"),
            pane=caller.text("pane"),
        )
        before = self._records.latest(call.id)
        if call.clears and (cleared := self._records.latest_in(process)):
            # After `/clear`, the new conversation takes over the box of the one that it replaces.
            before = cleared
            self._records.record(cleared, live=False)
            self._live = [each for each in self._live if each.session != cleared]
        if before and before.project in self._boxes.by_number:
            session.root, session.project = before.root, before.project
        return self._place(session, before, caller)

    def revive(self, id: str, process: Process) -> LiveSession | None:
        """Make a known conversation live again, although no hook has reported its start."""
        if before := self._records.latest(id):
            return self._place(replace(before, process=process), before, Fields(root=before.root))
        return None

    def move(self, live: LiveSession, address: str) -> LiveSession:
        """End a session in its box, and let it go on with its turn in another."""
        session = replace(live.session, address=address)
        box = self._roster.move_in(session, Fields(root=session.root))
        self.end(live)
        self._records.record(session, live=True)
        moved = self._add(session, box)
        moved.pager.doorbell.forget()
        moved.report("busy")
        return moved

    def end(self, live: LiveSession) -> None:
        """End a session. Its box goes dormant and leaves the project, unless another uses it."""
        box = live.pager.box
        self._live.remove(live)
        box.has_session = box in self.boxes()
        self._confirming.give_back(live.pager)
        if box not in self.boxes():
            live.pager.report("dormant")
        with suppress(Refusal):  # On a full disk, the next start finds the process gone.
            self._records.record(live.session, live=False)
            project = self._boxes.by_number.get(live.session.project)
            if project and box not in self.boxes():
                self._boxes.leave(project, box)

    def discard(self, box: Box) -> None:
        """Remove a box that was made for a session, if that has ended and nothing needs it."""
        is_spare = box.properties.session and not (box.properties.seat or box.properties.project)
        if is_spare and box not in self.boxes() and not box.members:
            was_renamed = len(self._boxes.names_of(box)) > 1
            is_wanted = was_renamed or box.name in self._config.settings.wake
            if not is_wanted and not self._lifecycle.holdings(box):
                self._lifecycle.remove(box)

    def sweep(self) -> None:
        """Remove every box that ended sessions have left unused."""
        self.patrol()
        for box in self._lifecycle.without_mail():
            self.discard(box)

    def patrol(self) -> None:
        """Notice what no hook reports: a client that has died, or a change in its status file."""
        for live in list(self.live):
            if live.session.process.has_ended:
                self.end(live)
            else:
                live.heed_status_file()

    def finish_starts(self) -> None:
        """Complete each start that the last server's end cut short, before it reported a state."""
        for live in self.live:
            if live.pager.reported in ("unknown", "dormant"):
                with suppress(Refusal):  # On a full disk, the next server tries again.
                    self._roster.move_in(live.session, Fields(root=live.session.root))
                    live.needs_briefing = True
                    live.report("idle")

    async def run(self) -> None:
        """Patrol often and sweep now and then, for as long as the server runs."""
        while True:
            for _ in range(_SWEEP_SECONDS // _PATROL_SECONDS):
                self.patrol()
                await trio.sleep(_PATROL_SECONDS)
            with suppress(Refusal, OSError):  # On a full disk, the next sweep tries again.
                self.sweep()

    def _add(self, session: Session, box: Box) -> LiveSession:
        box.has_session = True
        live = LiveSession(session, self._pagers.of(box), StatusFile(session.process.pid))
        self._live.append(live)
        return live

    def _place(self, session: Session, before: Session | None, caller: Fields) -> LiveSession:
        """Give the session a box and make it live. Only a new one joins the groups asked for."""
        held = [each.pager.box for each in self.live if each.session.id != session.id]
        placement = self._roster.choose(session, before, held)
        session.address = placement.address
        is_new = not (before and self._boxes.get(session.address))
        box = self._roster.move_in(session, caller)
        live = self._add(session, box)
        live.pager.doorbell.forget()
        live.pager.wake_readers()
        live.report("idle")
        if placement.notice:
            live.pager.notify(placement.notice)
        if placement.takes_seat:
            self._boxes.save(box, replace(box.properties, seat=True))
        if is_new:
            self._subscribe(live.pager, caller.text("groups"))
        return live

    def _subscribe(self, pager: Pager, groups: str) -> None:
        """Join the groups that MEMORYFS_SUBSCRIBE lists, with a notice for each that is refused."""
        for name in groups.lower().replace(",", " ").split()[:_MOST_GROUPS]:
            try:
                self._roster.subscribe(pager.box, name)
            except Refusal as refusal:
                pager.notify(f"MEMORYFS_SUBSCRIBE: {refusal}")
