"""What each hook does."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import trio

from memoryfs.attention.claims import claim_next, unclaimed
from memoryfs.attention.pager import Desk
from memoryfs.attention.pagers import Office
from memoryfs.runtime import client_process
from memoryfs.runtime.client_process import Process
from memoryfs.sessions import confirming, schedules
from memoryfs.sessions.briefing import briefing
from memoryfs.sessions.hook_formats import CONTEXT_BYTES, Event, Moment
from memoryfs.sessions.idle_notices import Absences
from memoryfs.sessions.sessions import Live, Sessions

_START_FIRST = "?start\n"  # asks the hook to send the same payload through `session-start`


@dataclass(frozen=True)
class Answer:
    """`text` is a line for the hook itself and then the client's JSON, or nothing at all."""

    text: str = ""
    ack: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint  # The hook has printed it.
    release: Callable[[], None] = lambda: None


class Hooks:
    """Answers the hooks of every client."""

    def __init__(self, office: Office, sessions: Sessions) -> None:
        self._office, self._sessions = office, sessions
        self._absences = Absences(office)

    async def answer(self, request: bytes, caller: int) -> Answer:
        event = Event.parse(request)
        if not event:
            return Answer()
        if not (live := self._session_of(event, caller)):
            return Answer(_START_FIRST if event.moment is Moment.PROMPT else "")
        await self._office.store.current(live.desk.box)
        await _review(event, live.desk)
        if live not in self._sessions.live:
            return Answer()
        schedules.remember(live.desk, event.scheduled_prompts)
        match event.moment:
            case Moment.START:
                return Answer(f"{live.desk.box}\n{event.adding(self._briefing(event, live))}\n")
            case Moment.PROMPT:
                self._prompted(event, live)
                return await self._deliver(event, live)
            case Moment.TOOL:
                live.report("busy")
                return await self._deliver(event, live)
            case Moment.STOP if (first := next(unclaimed(live.desk), None)) and first.priority > 0:
                return await self._hold(event, live)
            case Moment.END if not event.clears:
                self._sessions.end(live)
                self._sessions.discard(live.desk.box)
            case Moment.STOP | Moment.HALT | Moment.ABORT | Moment.END:
                live.report("idle")
            case Moment.PERMISSION:
                live.report("blocked")
            case Moment.ASIDE if live.desk.reported == "blocked":
                live.report("busy")
        return Answer()

    def _session_of(self, event: Event, caller: int) -> Live | None:
        if event.can_start:
            live = self._sessions.start(event, _process(event, caller))
            live.needs_briefing = event.moment is not Moment.START
            return live
        found = [live for live in self._sessions.live if live.session.id == event.id]
        if len(found) > 1:
            process = _process(event, caller)
            found.sort(key=lambda live: live.session.process != process)
        if not found and event.moment is Moment.PROMPT:
            return self._sessions.revive(event.id, _process(event, caller))
        return found[0] if found else None

    def _briefing(self, event: Event, live: Live) -> str:
        project = self._sessions.project(live.session)
        desks = [each.desk for each in self._sessions.live]
        return briefing(live.desk, project, desks, event.client)

    def _prompted(self, event: Event, live: Live) -> None:
        desk = live.desk
        live.report("busy")
        for_notices = bool(desk.notices.texts) and not desk.unread
        is_humans = event.is_humans and not schedules.knows(desk, event.payload.text("prompt"))
        self._absences.turn(desk).is_echo = for_notices and not is_humans
        if is_humans:
            self._office.guard.human_spoke(desk.box)

    async def _hold(self, event: Event, live: Live) -> Answer:
        live.report("busy")
        if event.takes_mail:
            return await self._deliver(event, live)
        return Answer(f"\n{event.prompting(live.desk.page().strip())}\n")

    async def _deliver(self, event: Event, live: Live) -> Answer:
        if not event.takes_mail:
            return Answer()
        opening = f"{self._briefing(event, live)}\n\n" if live.needs_briefing else ""
        live.needs_briefing = False
        budget = CONTEXT_BYTES - len(opening.encode())
        claim = claim_next(live.desk, budget, only_interrupts=event.moment is Moment.STOP)
        if claim.is_empty and not opening:
            return Answer()
        text = opening + str(await claim.text(budget), "utf-8")
        return Answer(f"\n{event.adding(text)}\n", partial(claim.ack, is_shown=True), claim.release)


async def _review(event: Event, desk: Desk) -> None:
    """Settle the box's handovers by what this event proves."""
    if event.moment in (Moment.ASIDE, Moment.PERMISSION):
        return
    # A notification can join a turn that is under way, whose next request is still to come.
    joins_turn = event.moment is Moment.PROMPT and desk.reported == "busy" and not event.is_humans
    if event.follows_an_answer:
        confirming.confirm_shown(desk)
    elif not joins_turn:
        confirming.doubt_shown(desk)
    if event.moment in (Moment.PROMPT, Moment.TOOL) and desk.store.marks.handovers.of(desk.box):
        await confirming.look_for_whole(desk, event.shown)
    gave_back = confirming.give_back(desk, shown_too=False)
    # Not after a failure, where each ring would start another request that fails.
    if gave_back and event.moment in (Moment.STOP, Moment.HALT):
        desk.doorbell.forget()
        desk.doorbell.notice_arrived()  # The doorbell ignores this if there is none.
        desk.stir()


def _process(event: Event, caller: int) -> Process:
    # Another client's hook may have inherited the variable from a Claude Code above it.
    return client_process.behind(caller, event.caller.pid if event.client == "claude" else 0)
