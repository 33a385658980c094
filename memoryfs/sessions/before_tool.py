"""Decides whether a tool call may run."""

import posixpath
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.home import Home
from memoryfs.boxes.box import Box
from memoryfs.sessions.hook_call import HookCall
from memoryfs.sessions.sessions import LiveSession

# Given a box and the absolute paths that it is about to edit, says why it must not, or gives "".
EditReview = Callable[[Box, list[str]], str]


class BeforeTool:
    """Denies every tool call of a halted session, and an edit of a file that is another's.

    The hook's script finds a halt in the home by itself. This finds it for one that has no home.
    """

    def __init__(self, home: Home, pagers: Pagers, review_edit: EditReview) -> None:
        self._home = home
        self._pagers = pagers
        self._review_edit = review_edit

    def denial(self, call: HookCall, live: LiveSession | None) -> str:
        """Return the JSON that denies the call, or "" to leave the decision to the client."""
        if halt := live.pager.halt if live else self._pagers.halt_of_all:
            return self._stop(call, halt, call.id)
        folder = call.client.working_folder(call.payload)
        edited = call.client.edited_paths(call.payload)[: limits.EDITED_PATHS]
        paths = [posixpath.join(folder, path) for path in edited if path]
        objection = self._review_edit(live.pager.box, paths) if live and paths else ""
        return call.client.denial(objection, ends_turn=False) if objection else ""

    def denial_in_sandbox(self, call: HookCall, box: Box) -> str:
        """Do as `denial` does for a sandbox, whose paths and conversation ids mean nothing here."""
        halt = self._pagers.of(box).halt
        return self._stop(call, halt, f"@{box.number}") if halt else ""

    def _stop(self, call: HookCall, halt: str, turn: str) -> str:
        with suppress(OSError):  # A full disk costs only the notice at the resume.
            Path(self._home.stopped_turns, turn).touch()
        return call.client.denial(halt, ends_turn=True)
