"""The live sessions: how each gets its box, what state it is in, and how it ends."""

from contextlib import suppress
from dataclasses import dataclass, replace

import trio

from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.config import Config
from memoryfs.base.names import is_box_name
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import Session, SessionRecords
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.runtime.proc import Process
from memoryfs.sessions.addresses import simplified
from memoryfs.sessions.client_process import StatusFile
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.hook_formats import HookCall
from memoryfs.sessions.roster import Roster

_PATROL_SECONDS = 1
_SWEEP_SECONDS = 600
_MOST_GROUPS = 100


@dataclass(eq=False)
class LiveSession:
    session: Session
    pager: Pager
    status_file: StatusFile
    needs_briefing: bool = False

    def report(self, state: str) -> None:
        self.status_file.pass_over()
        self.pager.report(state)


class Sessions:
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
                self._add(session, box)

    @property
    def live(self) -> list[LiveSession]:
        """Without those whose box was removed under them."""
        self._live = [each for each in self._live if each.pager.box.exists]
        return self._live

    def boxes(self) -> list[Box]:
        return list(dict.fromkeys(each.pager.box for each in self.live))

    def project(self, session: Session) -> Box:
        return self._roster.project(session.root)

    def start(self, call: HookCall, process: Process) -> LiveSession:
        """Find or make the box of a session that begins, or that begins again."""
        self.patrol()
        for live in self.live:
            if (live.session.id, live.session.process) == (call.id, process):
                return live
        caller = call.caller
        seat = caller.text("seat") or simplified(caller.text("agent"))
        fresh = Session(call.id, process, call.client, "", caller.text("root"), seat, caller.ids)
        before = self._records.latest(call.id)
        if call.clears and (cleared := self._records.latest_in(process)):
            self._records.record(before := cleared, live=False)
            self._live = [each for each in self._live if each.session != cleared]
        if before:
            fresh.root = before.root
        return self._place(fresh, before, caller.text("groups"))

    def revive(self, id: str, process: Process) -> LiveSession | None:
        """Go on with a known conversation for which no start was reported."""
        if before := self._records.latest(id):
            return self._place(replace(before, process=process), before)
        return None

    def end(self, live: LiveSession) -> None:
        box = live.pager.box
        self._live.remove(live)
        box.has_session = box in self.boxes()
        self._confirming.give_back(live.pager)
        if box not in self.boxes():
            live.pager.report("dormant")
        with suppress(Refusal):  # On a full disk, the next start finds the process gone.
            self._records.record(live.session, live=False)
            if box not in self.boxes() and (project := self._boxes.project_at(live.session.root)):
                self._boxes.leave(project, box)

    def discard(self, box: Box) -> None:
        """Remove the box if only an ended session had any use for it."""
        is_spare = box.properties.session and not (box.properties.seat or box.properties.project)
        if is_spare and box not in self.boxes() and not box.members:
            was_renamed = box.number in self._boxes.former_names.values()
            is_wanted = was_renamed or box.name in self._config.settings.wake
            if not is_wanted and not self._lifecycle.holdings(box):
                self._lifecycle.remove(box)

    def sweep(self) -> None:
        self.patrol()
        for box in list(self._boxes):
            self.discard(box)

    def patrol(self) -> None:
        """Catch up with what no hook tells."""
        for live in list(self.live):
            if live.session.process.has_ended:
                self.end(live)
            elif state := live.status_file.news():
                live.pager.report(state)

    async def run(self) -> None:
        while True:
            for _ in range(_SWEEP_SECONDS // _PATROL_SECONDS):
                self.patrol()
                await trio.sleep(_PATROL_SECONDS)
            with suppress(Refusal, OSError):  # What a full disk keeps now goes the next time.
                self.sweep()

    def _add(self, session: Session, box: Box) -> LiveSession:
        box.has_session = True
        self._live.append(
            LiveSession(session, self._pagers.of(box), StatusFile(session.process.pid))
        )
        return self._live[-1]

    def _place(self, session: Session, before: Session | None, groups: str = "") -> LiveSession:
        wants_seat = bool(session.seat) and not (before and before.seat == session.seat)
        wish = session.seat.strip().lower() if wants_seat else before.address if before else ""
        obstacle = self._obstacle(wish, session) if wish else ""
        if wish and not obstacle:
            session.address = wish
        elif before and not self._obstacle(before.address, session):
            session.address = before.address
        else:
            session.address = self._roster.new_address(session.root, session.client, session.id)
        is_new = not (before and self._boxes.get(session.address))
        live = self._move_in(session)
        if obstacle:
            live.pager.notify(f"{quoted(wish)} {obstacle}, so this session is {session.address}")
        elif wants_seat:
            self._boxes.save(live.pager.box, replace(live.pager.box.properties, seat=True))
        for name in groups.lower().replace(",", " ").split()[:_MOST_GROUPS] if is_new else ():
            self._subscribe(live.pager, name)
        return live

    def _obstacle(self, name: str, session: Session) -> str:
        box = self._boxes.get(name)
        if not box and not self._boxes.is_free(name):
            return "was another box's name" if is_box_name(name) else "cannot name a box"
        if any(each.pager.box is box and each.session.id != session.id for each in self.live):
            return "is held by a live session"
        return ""

    def _move_in(self, session: Session) -> LiveSession:
        self._records.record(session, live=True)
        box = self._named(session.address)
        self._boxes.save(box, replace(box.properties, session=session.id))
        if (project := self.project(session)) is not box:
            self._boxes.join(project, box)
        live = self._add(session, box)
        live.pager.doorbell.forget()
        live.pager.wake_readers()
        live.report("idle")
        return live

    def _subscribe(self, pager: Pager, name: str) -> None:
        try:
            if (group := self._named(name)) is not pager.box:
                self._boxes.join(group, pager.box)
        except Refusal as refusal:
            pager.notify(f"MEMORYFS_SUBSCRIBE: {refusal}")

    def _named(self, name: str) -> Box:
        return self._boxes.get(name) or self._lifecycle.make(name)
