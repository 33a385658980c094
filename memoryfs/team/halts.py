"""The server's side of a halt: it follows the marks that `memoryfs halt` leaves in the home."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path

from memoryfs.attention.pagers import Pagers
from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import MemberJoined
from memoryfs.boxes.session_records import Session, SessionRecords
from memoryfs.maildirs.events import BoxRemoved
from memoryfs.team.halt_marks import ALL, HaltMarks

_RESUMED = "the operator has lifted the halt that stopped your turn; go on with your work"


class Halts:
    """Halts and resumes pagers as the marks change, and tells the hook which marks cover whom."""

    def __init__(self, home: Home, boxes: Boxes, records: SessionRecords, pagers: Pagers) -> None:
        self._home = home
        self._boxes = boxes
        self._records = records
        self._pagers = pagers
        self._marks = HaltMarks(home)
        self._written: dict[str, str] = {}  # the files in `Home.halt_targets`, by conversation
        self._reviewed: tuple[dict[str, str], int] | None = None  # the marks, and `records.moves`

    def review(self) -> None:
        """Bring the pagers and the hook's files in line with the marks and the live sessions."""
        marks = self._marks.read()
        live = {self._boxes.get(session.address): session for session in self._records.live()}
        before, self._reviewed = self._reviewed, (marks, self._records.moves)
        # Nothing else alters the halt of a box that was left behind.
        changed = {*self._boxes.current, *filter(None, live)} if before == self._reviewed else None
        self._pagers.halt(partial(self._explanation, marks, live), marks.get(ALL, ""), changed)
        with suppress(OSError, Refusal):  # On a full disk, the next review tries again.
            self._write_targets()
            self._wake_stopped()

    def member_joined(self, event: MemberJoined) -> None:
        """Review when a session moves into a project, which may be halted."""
        member = event.member
        if event.group.properties.project and (member.properties.session or member.is_sandboxed):
            self.review()

    def box_removed(self, event: BoxRemoved) -> None:
        self._marks.remove(str(event.box.number))

    def _explanation(self, marks: dict[str, str], live: dict[Box | None, Session], box: Box) -> str:
        """Give the explanation of the first mark on the box or its project, if there is one."""
        if marks.keys() <= {ALL} or not box.exists:
            return ""
        session = live.get(box) or self._records.latest(box.properties.session)
        for target in filter(marks.__contains__, self._targets(box, session)):
            marked = self._boxes.by_number[int(target)]
            if marked is box or marked in box.groups or self._records.was_in(marked, box):
                return marks[target]
        return ""

    def _targets(self, box: Box, session: Session | None) -> list[str]:
        """List the targets whose marks cover a box: itself, and its session's project."""
        if box.is_sandboxed:  # Its projects are those that the host has made it a member of.
            return [str(each.number) for each in box.groups if each.is_project] + [str(box.number)]
        project = self._boxes.by_number.get(session.project) if session else None
        return [str(each.number) for each in (box, project) if each]

    def _write_targets(self) -> None:
        """Give each live conversation a file of its targets, and remove the files of others."""
        wanted: dict[str, str] = {}
        for session in self._records.live():
            if box := self._boxes.get(session.address):
                wanted[session.id] = " ".join(self._targets(box, session))
        folder = Path(self._home.halt_targets)
        for id in set(os.listdir(folder)) - wanted.keys():
            (folder / id).unlink()
        for id, targets in wanted.items() - self._written.items():
            (folder / ".new").write_text(f"{targets}\n")
            (folder / ".new").replace(folder / id)
        self._written = wanted

    def _wake_stopped(self) -> None:
        """Give a notice to each session that a halt stopped in mid-turn, once that is lifted."""
        for path in Path(self._home.stopped_turns).iterdir():
            box = self._box_of_turn(path.name)
            if box and box.has_session:
                pager = self._pagers.of(box)
                if pager.halt:
                    continue
                if pager.reported == "busy":  # No hook reports the end of a turn that was cut off.
                    pager.report("idle")
                pager.notify(_RESUMED)
            path.unlink()

    def _box_of_turn(self, name: str) -> Box | None:
        """Find the box of a stopped turn, which is named by its conversation, or `@NUMBER`."""
        if name.startswith("@") and name[1:].isdecimal():
            return self._boxes.by_number.get(int(name[1:]))
        session = self._records.latest(name)
        return self._boxes.get(session.address) if session else None
