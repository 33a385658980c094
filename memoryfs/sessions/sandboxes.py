"""The sessions of agents that have only their box's folder, and report through its `.hook`."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from memoryfs.attention.pagers import Pagers
from memoryfs.base.names import ALL_PROJECTS
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import Session
from memoryfs.sessions import client_process
from memoryfs.sessions.client_process import StatusFile
from memoryfs.sessions.clients.client import Moment
from memoryfs.sessions.confirming import Confirming
from memoryfs.sessions.hook_call import HookCall
from memoryfs.sessions.sessions import LiveSession

_OPENING = (Moment.START, Moment.PROMPT)
_AT_WORK = (*_OPENING, Moment.BEFORE_TOOL, Moment.TOOL)


class Sandboxes:
    """Keeps at most one session for each box that is bound alone into a sandbox.

    The box is the folder through which the hook came, and nothing in its JSON chooses anything.
    These sessions are kept apart from `Sessions` and its records: so they are in no project, `@all`
    leaves them out, and neither a wake nor the host's hooks ever meet their conversations' ids.
    """

    def __init__(
        self, boxes: Boxes, pagers: Pagers, confirming: Confirming, review_halts: Callable[[], None]
    ) -> None:
        self._boxes = boxes
        self._pagers = pagers
        self._confirming = confirming
        self._review_halts = review_halts
        self._live: dict[Box, LiveSession] = {}
        # Their binds died with the last mount.
        self._cut_off = [box for box in boxes.in_memory if box.properties.has_sandbox_session]

    def session_in(self, box: Box) -> LiveSession | None:
        return self._live.get(box)

    def holds(self, live: LiveSession) -> bool:
        """Say whether this is the session of a sandbox, and has not ended."""
        return self._live.get(live.pager.box) is live

    def session_of(self, call: HookCall, caller: int, box: Box) -> LiveSession | None:
        """Find or start the session of a call. It has none while another holds the box."""
        live = self._live.get(box)
        if live and live.session.id == call.id and call.moment is not Moment.START:
            return live
        if call.moment not in _AT_WORK or box.is_project or box.name == ALL_PROJECTS:
            return None
        process = client_process.behind(caller, claimed=0)
        if live and live.session.process.has_ended:
            self.end(box)
        elif live and live.session.process == process and call.moment in _OPENING:
            live.session.id = call.id  # It was cleared or compacted.
            live.needs_briefing = call.moment is not Moment.START
            return live
        if box.has_session:
            return None
        session = Session(call.id, process, call.client.name, box.name, "", "", {})
        return self._start(box, session, needs_briefing=call.moment is not Moment.START)

    def end(self, box: Box) -> None:
        """End the session of a box, which goes dormant."""
        self._live.pop(box, None)
        box.has_session = box.is_sandboxed = False
        if box.exists:
            pager = self._pagers.of(box)
            self._confirming.give_back(pager)
            pager.report("dormant")
            with suppress(Refusal):  # On a full disk, the next mount ends it again.
                self._boxes.save(box, replace(box.properties, has_sandbox_session=False))

    def patrol(self) -> None:
        """End the sessions whose client has died, or which a remount has cut off."""
        while self._cut_off:
            if not (box := self._cut_off.pop()).has_session:
                self.end(box)
        for box, live in list(self._live.items()):
            if not box.exists or live.session.process.has_ended:
                self.end(box)

    def _start(self, box: Box, session: Session, needs_briefing: bool) -> LiveSession:
        with suppress(Refusal):  # A full disk must not cost the session its mail or its halt.
            self._boxes.save(box, replace(box.properties, seat=True, has_sandbox_session=True))
        box.has_session = box.is_sandboxed = True
        # Its client's status file is in the sandbox, and pid 0 has none.
        live = LiveSession(session, self._pagers.of(box), StatusFile(0), needs_briefing)
        self._live[box] = live
        self._review_halts()
        live.pager.doorbell.forget()
        live.pager.wake_readers()
        live.report("idle")
        return live
