"""Answers hooks: starts and ends sessions, notes their state and shows them their mail."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import trio

from memoryfs.attention.claims import Claims
from memoryfs.attention.guard import Guard
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.maildirs.freshness import Freshness
from memoryfs.runtime.proc import Process
from memoryfs.sessions import client_process, schedules
from memoryfs.sessions.before_tool import BeforeTool
from memoryfs.sessions.briefing import Briefing
from memoryfs.sessions.clients.client import CONTEXT_BYTES, Moment
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.hints import Hints
from memoryfs.sessions.hook_call import HookCall
from memoryfs.sessions.idle_notices import IdleNotices
from memoryfs.sessions.sandboxes import Sandboxes
from memoryfs.sessions.sessions import LiveSession, Sessions
from memoryfs.sessions.worktrees import Worktrees

_START_FIRST = "?start\n"  # asks the hook to send the same payload through `session-start`


@dataclass(frozen=True)
class HookAnswer:
    """The reply to a hook, and what to do once the hook has printed it or has gone."""

    text: str = ""  # empty, or a line for the hook itself and then the JSON for its client
    ack: Callable[[], Awaitable[None]] = trio.lowlevel.checkpoint  # called once it is printed
    release: Callable[[], None] = lambda: None  # called when the hook closes the file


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
        hints: Hints,
        idle_notices: IdleNotices,
        worktrees: Worktrees,
        before_tool: BeforeTool,
        sandboxes: Sandboxes,
    ) -> None:
        self._boxes = boxes
        self._freshness = freshness
        self._guard = guard
        self._claims = claims
        self._sessions = sessions
        self._confirming = confirming
        self._briefing = briefing
        self._hints = hints
        self._idle_notices = idle_notices
        self._worktrees = worktrees
        self._before_tool = before_tool
        self._sandboxes = sandboxes

    async def answer(self, request: bytes, caller: int) -> HookAnswer:
        """Act on the request that the process `caller` wrote to `.hook`, and return the reply."""
        call = HookCall.parse(request)
        if not call:
            return HookAnswer()
        if live := self._session_of(call, caller):
            self._worktrees.learn(call, live)
            call = live.delegation.follow(call)
        if call.moment is Moment.BEFORE_TOOL:
            await self._freshness.wait()  # A halt may have been set just now.
            denial = self._before_tool.denial(call, live)
            return HookAnswer(f"\n{denial}\n" if denial else "")
        if not live:
            return HookAnswer(_START_FIRST if call.moment is Moment.PROMPT else "")
        return await self._act(call, live)

    async def answer_sandbox(self, box: Box, request: bytes, caller: int) -> HookAnswer:
        """Do as `answer` does for a request that came through the `.hook` of this box."""
        call = HookCall.parse(request)
        if not call or not box.exists:
            return HookAnswer()
        if live := self._sandboxes.session_of(call, caller, box):
            call = live.delegation.follow(call)
        if call.moment is Moment.BEFORE_TOOL:
            await self._freshness.wait()
            denial = self._before_tool.denial_in_sandbox(call, box)
            return HookAnswer(f"\n{denial}\n" if denial else "")
        if live and call.moment is Moment.START:
            self._hints.start(box)
        return await self._act(call, live) if live else HookAnswer()

    async def _act(self, call: HookCall, live: LiveSession) -> HookAnswer:
        await self._freshness.wait(live.pager.box)
        await self._confirming.review(call, live.pager)
        if live not in self._sessions.live and not self._sandboxes.holds(live):
            return HookAnswer()  # It ended while this call waited.
        scheduled = call.client.scheduled_prompts(call.payload)
        schedules.remember(self._boxes, live.pager.box, scheduled)
        match call.moment:
            case Moment.START if not call.client.is_briefed_at_start:
                live.needs_briefing = True
            case Moment.START:
                briefing = call.context_answer(self._briefing_for(call, live))
                return HookAnswer(f"{live.pager.box}\n{briefing}\n")
            case Moment.PROMPT:
                is_from_human = self._begin_turn(call, live)
                return await self._deliver(call, live, call.shown if is_from_human else "")
            case Moment.TOOL:
                live.report("busy")
                return await self._deliver(call, live)
            case Moment.STOP if self._has_urgent_mail(live) and not live.pager.halt:
                return await self._keep_going(call, live)
            case Moment.END if not call.clears and live.pager.box.is_sandboxed:
                self._sandboxes.end(live.pager.box)
            case Moment.END if not call.clears:
                self._sessions.end(live)
                self._sessions.discard(live.pager.box)
            case Moment.STOP | Moment.FINAL_STOP | Moment.ABORT | Moment.END:
                turn = self._idle_notices.turn(live.pager)
                turn.awaits_subagent = call.client.awaits_subagent(call.payload)
                live.end_turn(call)
            case Moment.COMPACT:
                live.needs_briefing = True
                self._hints.start(live.pager.box)
            case Moment.PERMISSION:
                live.block(call)
            case Moment.ASIDE:
                live.hear_subagent(call, self._idle_notices.turn(live.pager).awaits_subagent)
        return HookAnswer()

    def _session_of(self, call: HookCall, caller: int) -> LiveSession | None:
        """Find the session that a call comes from, starting or reviving it if the call allows."""
        if call.can_start:
            live = self._sessions.start(call, _process(call, caller))
            live.needs_briefing = call.moment is not Moment.START
            self._hints.start(live.pager.box)
            return live
        found = [live for live in self._sessions.live if live.session.id == call.id]
        if len(found) > 1:  # The conversation is open in several processes.
            process = _process(call, caller)
            found.sort(key=lambda live: live.session.process != process)
        if not found and call.payload.text("parent_agent_id"):  # It names another subagent.
            process = _process(call, caller)
            found = [live for live in self._sessions.live if live.session.process == process]
        if not found and call.moment is Moment.PROMPT:
            return self._sessions.revive(call.id, _process(call, caller))
        return found[0] if found else None

    def _briefing_for(self, call: HookCall, live: LiveSession) -> str:
        if live.pager.box.is_sandboxed:
            return self._briefing.text(live.pager, None, [], call.client)
        project = self._sessions.project(live.session)
        pagers = [
            each.pager for each in self._sessions.live if each.session.project == project.number
        ]
        text = self._briefing.text(live.pager, project, pagers, call.client)
        return text + self._sessions.project_advice(live.session)

    def _begin_turn(self, call: HookCall, live: LiveSession) -> bool:
        """Mark the session busy, and say whether a person, and not only a notice, prompted it."""
        pager = live.pager
        live.report("busy")
        has_only_notices = bool(pager.notices.texts) and not pager.unread
        is_from_human = call.is_from_human and not schedules.knows(
            pager.box, call.payload.text("prompt")
        )
        self._idle_notices.turn(pager).prompted(is_echo=has_only_notices and not is_from_human)
        if is_from_human and not pager.box.is_sandboxed:  # A sandbox could make a prompt up.
            self._guard.human_spoke(pager.box)
        return is_from_human

    def _has_urgent_mail(self, live: LiveSession) -> bool:
        first = next(self._claims.unclaimed(live.pager), None)
        return first is not None and first.priority > 0

    async def _keep_going(self, call: HookCall, live: LiveSession) -> HookAnswer:
        """Answer a stop so that the turn goes on, with the urgent mail or a line about it."""
        live.report("busy")
        if call.takes_mail:
            return await self._deliver(call, live)
        return HookAnswer(f"\n{call.client.prompt_answer(live.pager.page().strip())}\n")

    async def _deliver(self, call: HookCall, live: LiveSession, prompt: str = "") -> HookAnswer:
        """Answer with as much unread mail as fits, after any briefing and hint that are due."""
        if not call.takes_mail or live.pager.halt:
            self._hints.defer(live.pager.box, prompt)
            return HookAnswer()
        opening = f"{self._briefing_for(call, live)}\n\n" if live.needs_briefing else ""
        live.needs_briefing = False
        opening += await self._hints.text(live.pager.box, prompt)
        budget = CONTEXT_BYTES - len(opening.encode())
        claim = self._claims.claim_next(
            live.pager, budget, only_interrupts=call.moment is Moment.STOP
        )
        if claim.is_empty and not opening:
            return HookAnswer()
        text = opening + str(await claim.text(budget), "utf-8")
        return HookAnswer(
            f"\n{call.context_answer(text)}\n", partial(claim.ack, is_shown=True), claim.release
        )


def _process(call: HookCall, caller: int) -> Process:
    """Find the process of the client whose hook is the process `caller`."""
    claimed = call.caller.pid if call.client.exports_pid else 0
    return client_process.behind(caller, claimed)
