"""What membership means after a send: who owes a reply, and who gets mail that nobody got."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile

from memoryfs.base.refusal import Refusal, surviving
from memoryfs.boxes.box import Box, reached, subscribers
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import GroupGotReader, MemberJoined
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.events import MailReceived
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Place, Row
from memoryfs.catalog.views import Views
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.marks import Marks


class Groups:
    """Keeps subscribers from owing replies, and gives a project's waiting mail to a session."""

    def __init__(
        self,
        boxes: Boxes,
        exemptions: Exemptions,
        records: SessionRecords,
        catalog: Catalog,
        find: Finder,
        views: Views,
        marks: Marks,
        delivery: Delivery,
    ) -> None:
        self._boxes = boxes
        self._exemptions = exemptions
        self._records = records
        self._catalog = catalog
        self._find = find
        self._views = views
        self._marks = marks
        self._delivery = delivery

    def staffed(self, boxes: Iterable[Box], sender: Box) -> list[Box]:
        """Pick out the project boxes that pass mail from `sender` on to a live session."""
        return [
            box
            for box in boxes
            if box.is_project
            and any(self.works_in(box, member) for member in box.members - {sender})
        ]

    def warnings(self, boxes: list[Box], sender: Box) -> list[str]:
        """Return a warning for each of a message's boxes that passes it on to nobody."""
        lines, staffed = [], self.staffed(boxes, sender)
        for box in boxes:
            if box.is_project and box not in staffed:
                other = "other " if self.works_in(box, sender) else ""
                lines.append(f"{box} has no {other}live session; the next one gets the message")
            elif self._is_deserted(box, sender):
                lines.append(f"{box} has no member to read the message, which stays in its box")
        return lines

    def _is_deserted(self, box: Box, sender: Box) -> bool:
        if box.members:
            return all(each.is_group for each in reached([box], sender))
        has_sent = self._catalog.count(box.number, Place.SENT)  # Then somebody uses it.
        return box.was_group and not box.is_project and not has_sent

    def works_in(self, project: Box, box: Box) -> bool:
        """Whether the box's latest session is one of the project's, and no mere subscriber."""
        session = self._records.latest(box.properties.session)
        return session is not None and session.project == project.number

    def member_joined(self, event: MemberJoined) -> None:
        """Give a session that joins its project the mail that has been waiting there."""
        group, member = event.group, event.member
        if group.is_project and self.works_in(group, member):
            with surviving(f"the mail that waits in {group}"):  # It then waits for the next.
                self._hand_over(group, member)

    def _hand_over(self, project: Box, box: Box) -> None:
        """Pass on to `box` the project's mail that no session has had yet."""
        since = project.properties.handed_until
        inbox = self._views.place(project, Place.INBOX).rows(newest_first=True)
        recent = list(takewhile(lambda row: row.stamp > since, inbox))
        until = recent[0].stamp if recent and not project.unsettled else since
        for row in reversed(recent):
            if row.record.get("status") == "withdrawn" or self._has_had(project, row):
                continue
            if row.record.get("expect") == "task":  # It stays on the board.
                continue
            if row.author == box.number:  # It is meant for another session than this.
                until = min(until, row.stamp - 1)
                continue
            if not self._find.get(box, row.id):
                self._delivery.pass_on(row, box)
            self._exempt(row, [project])
        self._boxes.save(project, replace(project.properties, handed_until=until))

    def _has_had(self, project: Box, row: Row) -> bool:
        """Whether a session got the message as the project's, or has read it anyway."""
        named = self._addressed(row)
        for copy in self._find.holders(row.id):
            box = self._boxes.by_number[copy.box]
            if self.works_in(project, box) and not (box in named and copy.unread):
                return True
        return False

    def mail_received(self, event: MailReceived) -> None:
        """Exempt a subscriber from answering mail from outside. `Sending` handles local mail."""
        box, row = event.box, event.row
        if row.owed and box.groups and not isinstance(row.author, int):
            with suppress(Refusal):  # The disk is full.
                self._exempt(row, {box} & subscribers(self._addressed(row), None))

    def group_got_reader(self, event: GroupGotReader) -> None:
        """Free a box's members from the replies it owes, now that it has a reader of its own."""
        box = event.box
        theirs = set(reached([box], None))
        for row in list(self._views.owed(box).rows()):
            sender = self._find.author(row)
            self._exempt(row, theirs & subscribers(self._addressed(row), sender))

    def _addressed(self, row: Row) -> list[Box]:
        record = row.record
        return list(filter(None, map(self._boxes.get, record["to"] + record["cc"])))

    def _exempt(self, row: Row, boxes: Iterable[Box]) -> None:
        for box in boxes if row.expects_reply else ():
            self._exemptions.add(row.id, [box])
            self._marks.refresh(box, row.id)
