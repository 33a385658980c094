"""Tells two sessions when they edit the same file."""

from collections import OrderedDict
from contextlib import suppress

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box

_RECENT_SECONDS = 30 * 60


class RecentEdits:
    """Remembers for half an hour who has edited which file of a project."""

    def __init__(self, pagers: Pagers) -> None:
        self._pagers = pagers
        # By project and path, when each box last edited it. The file edited last is at the end.
        self._edits: OrderedDict[tuple[Box, str], dict[Box, float]] = OrderedDict()

    def note(self, project: Box, editor: Box, path: str) -> None:
        """Record an edit. If the editor joins others at that file, both sides get a notice."""
        time = trio.current_time()
        recent = {
            box: at
            for box, at in self._edits.pop((project, path), {}).items()
            if time - at <= _RECENT_SECONDS and box.exists and box.has_session
        }
        if editor not in recent:
            for other in recent:
                self._tell(editor, other, path)
                self._tell(other, editor, path)
        self._edits[project, path] = recent | {editor: time}
        if len(self._edits) > limits.RECENT_EDITS:
            self._edits.popitem(last=False)

    def _tell(self, box: Box, other: Box, path: str) -> None:
        with suppress(Refusal):  # A full disk must not fail the edit's hook.
            self._pagers.of(box).notify(
                f"you and {other} have both edited {quoted(path)} within half an hour; "
                "agree who keeps it (`message reserve PATH`)"
            )
