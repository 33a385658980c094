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
from memoryfs.boxes.handovers import Handover

_COMPARE_SECONDS = 1  # A hook has three.


def confirm_shown(pager: Pager) -> None:
    """The model has answered, so it got all that was in its conversation."""
    handovers = pager.store.marks.handovers
    for handover in handovers.of(pager.box):
        if handover.is_shown:
            handovers.drop(pager.box, handover.key)


def doubt_shown(pager: Pager) -> None:
    """The turn broke off, so what was shown in it may never have been sent to the model."""
    for handover in pager.store.marks.handovers.of(pager.box):
        handover.is_shown = False


async def look_for_whole(pager: Pager, text: str) -> None:
    """Count as shown what stands whole in `text`, which is about to go to the model."""
    transcript = Transcript(text)
    with trio.move_on_after(_COMPARE_SECONDS):
        for handover in pager.store.marks.handovers.of(pager.box):
            with suppress(OSError, Refusal):
                handover.is_shown = handover.is_shown or await _is_in(transcript, pager, handover)


def give_back(pager: Pager, shown_too: bool = True) -> bool:
    """Make unconfirmed mail and notices due again, and tell whether there were any."""
    marks = pager.store.marks
    due = [each for each in marks.handovers.of(pager.box) if shown_too or not each.is_shown]
    if not due:
        return False
    pager.store.watcher.drain()  # A mail reader may rename files.
    for handover in due:
        with suppress(OSError, Refusal):  # Then the record stays, for the next hook.
            if handover.is_notice:
                pager.notices.add(handover.key)
            else:
                marks.take_back(pager.box, handover)
            marks.handovers.drop(pager.box, handover.key)
    pager.wake_readers()
    return True


async def _is_in(transcript: Transcript, pager: Pager, handover: Handover) -> bool:
    if handover.is_notice:
        return transcript.has_notice(handover.key)
    if not (row := pager.store.find.get(pager.box, handover.key)):
        return False
    if not (found := transcript.digest(row.id)):
        return transcript.has_as_json(row)
    if found == handover.digest:
        return True
    whole = await framed(row, pager.store.path_of(row))
    return found == Transcript(str(whole[:], "utf-8", "replace")).digest(row.id)
