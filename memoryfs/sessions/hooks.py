"""What each hook does."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import trio

from memoryfs.attention.claims import Claims
from memoryfs.attention.guard import Guard
from memoryfs.boxes.boxes import Boxes
from memoryfs.maildirs.freshness import Freshness
from memoryfs.runtime.proc import Process
from memoryfs.sessions import client_process, schedules
from memoryfs.sessions.briefing import Briefing
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.hook_formats import CONTEXT_BYTES, HookCall, Moment
from memoryfs.sessions.idle_notices import IdleNotices
from memoryfs.sessions.sessions import LiveSession, Sessions

_START_FIRST = "?start\n"  # asks the hook to send the same payload through `session-start`


@dataclass(frozen=True)
class HookAnswer:
    """`text` is a line for the hook itself and then the client's JSON, or nothing at all."""

    text: str = ""
    ack: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint  # The hook has printed it.
    release: Callable[[], None] = lambda: None


class Hooks:
    """Answers the hooks of every client."""

    def __init__(
        self,
        boxes: Boxes,
        freshness: Freshness,
        guard: Guard,
        claims: Claims,
        sessions: Sessions,
        confirming: Confirming,
        briefing: Briefing,
        idle_notices: IdleNotices,
    ) -> None:
        self._boxes = boxes
        self._freshness = freshness
        self._guard = guard
        self._claims = claims
        self._sessions = sessions
        self._confirming = confirming
        self._briefing = briefing
        self._idle_notices = idle_notices

    async def answer(self, request: bytes, caller: int) -> HookAnswer:
        call = HookCall.parse(request)
        if not call:
            return HookAnswer()
        if not (live := self._session_of(call, caller)):
            return HookAnswer(_START_FIRST if call.moment is Moment.PROMPT else "")
        await self._freshness.wait(live.pager.box)
        await self._confirming.review(call, live.pager)
        if live not in self._sessions.live:
            return HookAnswer()
        schedules.remember(self._boxes, live.pager.box, call.scheduled_prompts)
        match call.moment:
            case Moment.START:
                return HookAnswer(
                    f"{live.pager.box}\n{call.adding(self._briefing_for(call, live))}\n"
                )
            case Moment.PROMPT:
                self._prompted(call, live)
                return await self._deliver(call, live)
            case Moment.TOOL:
                live.report("busy")
                return await self._deliver(call, live)
            case Moment.STOP if (
                first := next(self._claims.unclaimed(live.pager), None)
            ) and first.priority > 0:
                return await self._hold(call, live)
            case Moment.END if not call.clears:
                self._sessions.end(live)
                self._sessions.discard(live.pager.box)
            case Moment.STOP | Moment.FINAL_STOP | Moment.ABORT | Moment.END:
                live.report("idle")
            case Moment.PERMISSION:
                live.report("blocked")
            case Moment.ASIDE if live.pager.reported == "blocked":
                live.report("busy")
        return HookAnswer()

    def _session_of(self, call: HookCall, caller: int) -> LiveSession | None:
        if call.can_start:
            live = self._sessions.start(call, _process(call, caller))
            live.needs_briefing = call.moment is not Moment.START
            return live
        found = [live for live in self._sessions.live if live.session.id == call.id]
        if len(found) > 1:
            process = _process(call, caller)
            found.sort(key=lambda live: live.session.process != process)
        if not found and call.moment is Moment.PROMPT:
            return self._sessions.revive(call.id, _process(call, caller))
        return found[0] if found else None

    def _briefing_for(self, call: HookCall, live: LiveSession) -> str:
        project = self._sessions.project(live.session)
        pagers = [each.pager for each in self._sessions.live]
        return self._briefing.text(live.pager, project, pagers, call.client)

    def _prompted(self, call: HookCall, live: LiveSession) -> None:
        pager = live.pager
        live.report("busy")
        for_notices = bool(pager.notices.texts) and not pager.unread
        is_humans = call.is_humans and not schedules.knows(pager.box, call.payload.text("prompt"))
        self._idle_notices.turn(pager).is_echo = for_notices and not is_humans
        if is_humans:
            self._guard.human_spoke(pager.box)

    async def _hold(self, call: HookCall, live: LiveSession) -> HookAnswer:
        live.report("busy")
        if call.takes_mail:
            return await self._deliver(call, live)
        return HookAnswer(f"\n{call.prompting(live.pager.page().strip())}\n")

    async def _deliver(self, call: HookCall, live: LiveSession) -> HookAnswer:
        if not call.takes_mail:
            return HookAnswer()
        opening = f"{self._briefing_for(call, live)}\n\n" if live.needs_briefing else ""
        live.needs_briefing = False
        budget = CONTEXT_BYTES - len(opening.encode())
        claim = self._claims.claim_next(
            live.pager, budget, only_interrupts=call.moment is Moment.STOP
        )
        if claim.is_empty and not opening:
            return HookAnswer()
        text = opening + str(await claim.text(budget), "utf-8")
        return HookAnswer(
            f"\n{call.adding(text)}\n", partial(claim.ack, is_shown=True), claim.release
        )


def _process(call: HookCall, caller: int) -> Process:
    # Another client's hook may have inherited the variable from a Claude Code above it.
    return client_process.behind(caller, call.caller.pid if call.client == "claude" else 0)
