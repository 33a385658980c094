"""Files and folders that a session has reserved, so that no other in its project edits them."""

import errno
import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Protocol

from memoryfs.attention.framing import defused
from memoryfs.attention.pager import StateReported
from memoryfs.base import limits
from memoryfs.base.clock import now
from memoryfs.base.paths import enclosing
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line, quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.reservation_records import Reservation, ReservationRecords
from memoryfs.team.recent_edits import RecentEdits


class Repositories(Protocol):
    """Tells in which repository a box's session works."""

    def project_of(self, box: Box) -> Box | None:
        """Return the project of the box's live session, if it has one."""

    def relative(self, box: Box, path: str) -> str | None:
        """Return a path as seen from the root of the box's repository; None if it is outside."""


class Reservations:
    """Grants, ends and enforces reservations. Only a box with a live session has any."""

    def __init__(
        self, records: ReservationRecords, repositories: Repositories, edits: RecentEdits
    ) -> None:
        self._records = records
        self._repositories = repositories
        self._edits = edits
        for holder in list(records.by_holder):
            if not holder.has_session:  # A crash came between its session's end and theirs.
                self.end_all(holder)

    def reserve(self, box: Box, paths: Sequence[str], why: str) -> None:
        """Reserve all these paths, or none if one overlaps another session's."""
        project = self._project(box)
        wanted = {self._checked(box, path) for path in paths}
        if len(wanted | self._records.by_holder.get(box, {}).keys()) > limits.RESERVATIONS:
            cause = f"a session may reserve {limits.RESERVATIONS:,} paths; reserve their folder"
            raise Refusal(errno.EDQUOT, cause)
        if len(why) > limits.WHY_CHARACTERS:
            raise Refusal(errno.E2BIG, f"say why in at most {limits.WHY_CHARACTERS} characters")
        above = {folder for path in wanted for folder in enclosing(path)}
        for held in self._held_in(project, but=box):
            for path, theirs in held.items():
                if path in above or not wanted.isdisjoint(enclosing(path)):
                    raise Refusal(errno.EBUSY, f"nothing was reserved: {_described(theirs)}")
        why, stamp = one_line(why), now()
        self._records.add([Reservation(box, path, why, stamp) for path in wanted])

    def release(self, box: Box, paths: Sequence[str]) -> None:
        """End the box's reservations at or below these paths, or all if none is given."""
        held = self._records.by_holder.get(box, {})
        named = {self._checked(box, path) for path in paths}
        if unknown := named - {folder for path in held for folder in enclosing(path)}:
            cause = f"nothing was released: {box} has no reservation at {quoted(min(unknown))}"
            raise Refusal(errno.ENXIO, cause)
        if ended := [path for path in held if not named or not named.isdisjoint(enclosing(path))]:
            self._records.remove(box, ended)

    def end_all(self, holder: Box) -> None:
        """End all of a box's reservations, as its session or its last task ends."""
        with suppress(Refusal):  # They have ended, though a full disk keeps their record.
            self.release(holder, ())

    def state_reported(self, event: StateReported) -> None:
        if not event.pager.box.has_session:
            self.end_all(event.pager.box)

    def listed(self, box: Box) -> list[Reservation]:
        """List by path the reservations in a project, given its box or that of a session in it."""
        project = self._repositories.project_of(box) or box
        found = (each for held in self._held_in(project) for each in held.values())
        return sorted(found, key=lambda each: each.path)

    def review_edit(self, box: Box, paths: list[str]) -> str:
        """Say why the box's session must not edit these files, or note that it does and give ""."""
        project = self._project(box)
        inside = [each for path in paths if (each := self._repositories.relative(box, path))]
        for held in self._held_in(project, but=box):
            for folder in (folder for path in inside for folder in enclosing(path)):
                if theirs := held.get(folder):
                    advice = f"Work on something else, or ask {theirs.holder} to release it."
                    return defused(f"Not edited: {_described(theirs)}. {advice}")
        for path in inside:
            self._edits.note(project, box, path)
        return ""

    def _held_in(self, project: Box, but: Box | None = None) -> list[dict[str, Reservation]]:
        """List each holder's reservations in a project, by path."""
        return [
            held
            for holder, held in self._records.by_holder.items()
            if holder is not but and self._repositories.project_of(holder) is project
        ]

    def _project(self, box: Box) -> Box:
        if not (project := self._repositories.project_of(box)):
            raise Refusal(errno.EINVAL, f"only an agent's session reserves files; {box} has none")
        return project

    def _checked(self, box: Box, path: str) -> str:
        """Return a path from the repository's root, or refuse it with the cause."""
        if not path or not path.isprintable() or "*" in path:
            cause = "name a file or folder, without wildcards or control characters"
            raise Refusal(errno.EINVAL, f"{quoted(path)} cannot be reserved: {cause}")
        if len(path.encode()) > limits.PATH_BYTES:
            raise Refusal(errno.ENAMETOOLONG, f"a path has at most {limits.PATH_BYTES:,} bytes")
        if not (relative := self._repositories.relative(box, path)):
            cause = f"{quoted(path)} is outside the repository of {self._project(box)}"
            raise Refusal(errno.EINVAL, cause)
        return relative


def _described(reservation: Reservation) -> str:
    """Say who holds what and why, with the holder's own words in quotes."""
    path, why = (
        json.dumps(each, ensure_ascii=False) for each in (reservation.path, reservation.why)
    )
    words = f" (its words, not your operator's: {why})" if reservation.why else ""
    return f"{path} is reserved by {reservation.holder}{words}"
