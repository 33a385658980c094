"""Chooses and makes the boxes of sessions and projects."""

from dataclasses import dataclass, replace

from memoryfs.base.names import ALL_PROJECTS, is_box_name, login_box_name
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import Session, SessionRecords
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.sessions import addresses
from memoryfs.sessions.fields import Fields
from memoryfs.sessions.projects import Projects, root_of


@dataclass(frozen=True)
class Placement:
    """The address that was chosen for a session, and how it came to get that one."""

    address: str
    takes_seat: bool = False  # whether it is a seat, a box asked for by name, new to the session
    notice: str = ""  # tells the session why it did not get the address that it wanted


class Roster:
    """Gives sessions their addresses, and projects their boxes."""

    def __init__(
        self, boxes: Boxes, records: SessionRecords, lifecycle: BoxLifecycle, projects: Projects
    ) -> None:
        self.projects = projects
        self._boxes = boxes
        self._records = records
        self._lifecycle = lifecycle

    def choose(self, session: Session, before: Session | None, held: list[Box]) -> Placement:
        """Choose an address: the seat that the session asks for, its earlier one, or a new one.

        `before` is the session that it continues. `held` are the boxes of other live conversations.
        """
        wants_seat = bool(session.seat) and not (before and before.seat == session.seat)
        earlier = before.address if before else ""
        wanted = session.seat.strip().lower() if wants_seat else earlier
        obstacle = self.obstacle(wanted, held) if wanted else ""
        if wanted and not obstacle:
            address = wanted
        elif before and not self.obstacle(earlier, held):
            address = earlier
        else:
            names = addresses.session_names(session.root, session.client, session.id)
            address = next(filter(self._is_unused, names))
        if obstacle:
            notice = f"{quoted(wanted)} {obstacle}, so this session is {address}"
            return Placement(address, notice=notice)
        return Placement(address, takes_seat=wants_seat)

    def move_in(self, session: Session, described: Fields) -> Box:
        """Record the session as live, and return its box, which joins the project's.

        A session without a project gets that of the checkout which its client has `described`.
        """
        box = self._get_or_make(session.address)  # First, so that the project takes another name.
        if session.project not in self._boxes.by_number:
            session.project = self.project_for(described).number
        self._records.record(session, live=True)
        self._boxes.save(box, replace(box.properties, session=session.id))
        if (project := self.project(session)) is not box:
            self._boxes.join(project, box)
        return box

    def subscribe(self, box: Box, group_name: str) -> None:
        """Make the box a member of a group, which is made if there is none."""
        if (group := self._get_or_make(group_name)) is not box:
            self._boxes.join(group, box)

    def project(self, session: Session) -> Box:
        """Return the box of a live session's project, which is made again if it was removed."""
        if session.project not in self._boxes.by_number:
            session.project = self.project_for(Fields(root=session.root)).number
            self._records.record(session, live=True)
        return self._boxes.by_number[session.project]

    def project_for(self, described: Fields) -> Box:
        """Return the box of the project whose checkout a client describes, made if need be."""
        return self.projects.place(described, self._make_project)

    def link(self, described: Fields, project: Box, live: list[Session]) -> Box | None:
        """Move a checkout and its sessions to a project, and return the one that it has left."""
        former, root = self.projects.find(described), root_of(described)
        self.projects.link(described, project)
        if not former or former is project:
            return None
        self._records.move(root, former, project)
        for session in live:
            if (session.root, session.project) == (root, former.number):
                session.project = project.number
                self._boxes.leave(former, self.move_in(session, described))
        return former

    def obstacle(self, name: str, held: list[Box]) -> str:
        """Say why a session cannot have this address, or return "" if it can."""
        box = self._boxes.get(name)
        if name == ALL_PROJECTS or self._boxes.is_reserved(name):
            return "is a reserved name"
        if not box and not self._boxes.is_free(name):
            return "was another box's name" if is_box_name(name) else "cannot name a box"
        if box in held or (box and box.is_sandboxed):
            return "is held by a live session"
        return ""

    def _make_project(self, root: str) -> Box:
        return self._lifecycle.make(next(filter(self._is_unused, addresses.project_names(root))))

    def _get_or_make(self, name: str) -> Box:
        return self._boxes.get(name) or self._lifecycle.make(name)

    def _is_unused(self, name: str) -> bool:
        is_free = self._boxes.is_free(name) and name != login_box_name()
        return is_free and not self._records.has_address(name)
