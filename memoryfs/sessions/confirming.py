"""The rule that mail stays due until it has reached the model in a session's own conversation.

Reading a message or a notice in a live session's box leaves a record, called a handover. It
becomes *shown* when a hook prints the text, or sees it whole in a tool's output, and is confirmed
when the model next answers. Any other handover is given back: the mail is unread again. In doubt
it is given back, since a repeat is harmless and a skip is not. `HookCall` says what a call proves.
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
from memoryfs.sessions.clients.client import Moment
from memoryfs.sessions.hook_call import HookCall

_COMPARE_SECONDS = 1  # A client waits three seconds for a hook.


class Confirming:
    """Confirms a session's handovers, or gives them back, by what its hooks prove."""

    def __init__(self, handovers: Handovers, find: Finder, marks: Marks) -> None:
        self._handovers = handovers
        self._find = find
        self._marks = marks

    async def review(self, call: HookCall, pager: Pager) -> None:
        """Confirm, keep or give back each of the box's handovers, by what this call proves."""
        if call.moment in (Moment.ASIDE, Moment.PERMISSION, Moment.COMPACT):
            return
        # A notification can join a turn that is under way, whose next request is still to come.
        joins_turn = (
            call.moment is Moment.PROMPT and pager.reported == "busy" and not call.is_from_human
        )
        if call.follows_an_answer:
            self.confirm_shown(pager)
        elif not joins_turn:
            self.doubt_shown(pager)
        if call.moment in (Moment.PROMPT, Moment.TOOL) and self._handovers.of(pager.box):
            await self.look_for_whole(pager, call.shown)
        gave_back = self.give_back(pager, shown_too=False)
        # Ring again only after a normal stop. After a failure, each ring would start another
        # request that fails.
        if gave_back and call.moment in (Moment.STOP, Moment.FINAL_STOP):
            pager.doorbell.forget()
            pager.doorbell.notice_arrived()  # The doorbell ignores this if there is none.
            pager.wake_readers()

    def confirm_shown(self, pager: Pager) -> None:
        """Confirm what was shown. The model has answered, so it got its whole conversation."""
        for handover in self._handovers.of(pager.box):
            if handover.is_shown:
                self._handovers.drop(pager.box, handover.key)

    def doubt_shown(self, pager: Pager) -> None:
        """Count nothing as shown. The turn broke off, so the model may never have got it."""
        for handover in self._handovers.of(pager.box):
            handover.is_shown = False

    async def look_for_whole(self, pager: Pager, text: str) -> None:
        """Mark as shown each handover that is whole in `text`, which the model gets next."""
        transcript = Transcript(text)
        with trio.move_on_after(_COMPARE_SECONDS):
            for handover in self._handovers.of(pager.box):
                with suppress(OSError, Refusal):
                    if not handover.is_shown:
                        handover.is_shown = await self._is_in(transcript, pager, handover)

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
        """Tell whether the transcript has the whole of the handover's message or notice."""
        if handover.is_notice:
            return transcript.has_notice(handover.key)
        if not (row := self._find.get(pager.box, handover.key)):
            return False
        if not (found := transcript.digest(row.id)):
            return transcript.has_as_json(row)
        if found == handover.digest:
            return True
        whole = await framed(row, self._find.path_of(row), pager.folder)
        return found == Transcript(str(whole[:], "utf-8", "replace")).digest(row.id)
