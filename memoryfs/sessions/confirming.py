"""The rule that mail stays due until it has reached the model in a session's own conversation.

Whoever reads in a live session's box leaves a handover. It becomes *shown* when a hook prints it,
or sees it whole in a tool's output, and is confirmed when the model next answers. Any other
handover is given back: the mail is unread again. In doubt it is given back, since a repeat is
harmless and a skip is not. What each client's events prove is for `hook_formats` to say.
"""

from contextlib import suppress

import trio

from memoryfs.attention.framing import framed
from memoryfs.attention.pager import Pager
from memoryfs.attention.transcript import Transcript
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.handovers import Handover, Handovers
from memoryfs.catalog.finding import Finder
from memoryfs.maildirs.marks import Marks
from memoryfs.sessions.hook_formats import HookCall, Moment

_COMPARE_SECONDS = 1  # A hook has three.


class Confirming:
    """Confirms a session's handovers, or gives them back, by what its hooks prove."""

    def __init__(self, handovers: Handovers, find: Finder, marks: Marks) -> None:
        self._handovers = handovers
        self._find = find
        self._marks = marks

    async def review(self, call: HookCall, pager: Pager) -> None:
        """Settle the box's handovers by what this event proves."""
        if call.moment in (Moment.ASIDE, Moment.PERMISSION):
            return
        # A notification can join a turn that is under way, whose next request is still to come.
        joins_turn = (
            call.moment is Moment.PROMPT and pager.reported == "busy" and not call.is_humans
        )
        if call.follows_an_answer:
            self.confirm_shown(pager)
        elif not joins_turn:
            self.doubt_shown(pager)
        if call.moment in (Moment.PROMPT, Moment.TOOL) and self._handovers.of(pager.box):
            await self.look_for_whole(pager, call.shown)
        gave_back = self.give_back(pager, shown_too=False)
        # Not after a failure, where each ring would start another request that fails.
        if gave_back and call.moment in (Moment.STOP, Moment.FINAL_STOP):
            pager.doorbell.forget()
            pager.doorbell.notice_arrived()  # The doorbell ignores this if there is none.
            pager.wake_readers()

    def confirm_shown(self, pager: Pager) -> None:
        """The model has answered, so it got all that was in its conversation."""
        for handover in self._handovers.of(pager.box):
            if handover.is_shown:
                self._handovers.drop(pager.box, handover.key)

    def doubt_shown(self, pager: Pager) -> None:
        """The turn broke off, so what was shown in it may never have been sent to the model."""
        for handover in self._handovers.of(pager.box):
            handover.is_shown = False

    async def look_for_whole(self, pager: Pager, text: str) -> None:
        """Count as shown what stands whole in `text`, which is about to go to the model."""
        transcript = Transcript(text)
        with trio.move_on_after(_COMPARE_SECONDS):
            for handover in self._handovers.of(pager.box):
                with suppress(OSError, Refusal):
                    handover.is_shown = handover.is_shown or await self._is_in(
                        transcript, pager, handover
                    )

    def give_back(self, pager: Pager, shown_too: bool = True) -> bool:
        """Make unconfirmed mail and notices due again, and tell whether there were any."""
        due = [each for each in self._handovers.of(pager.box) if shown_too or not each.is_shown]
        if not due:
            return False
        for handover in due:
            with suppress(OSError, Refusal):  # Then the record stays, for the next hook.
                if handover.is_notice:
                    pager.notices.add(handover.key)
                else:
                    self._marks.take_back(pager.box, handover)
                self._handovers.drop(pager.box, handover.key)
        pager.wake_readers()
        return True

    async def _is_in(self, transcript: Transcript, pager: Pager, handover: Handover) -> bool:
        if handover.is_notice:
            return transcript.has_notice(handover.key)
        if not (row := self._find.get(pager.box, handover.key)):
            return False
        if not (found := transcript.digest(row.id)):
            return transcript.has_as_json(row)
        if found == handover.digest:
            return True
        whole = await framed(row, self._find.path_of(row))
        return found == Transcript(str(whole[:], "utf-8", "replace")).digest(row.id)
