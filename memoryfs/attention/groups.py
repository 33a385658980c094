"""What membership means after a send: who owes a reply, and who gets mail that nobody got."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile

from memoryfs.attention.roster import Roster
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.boxes.boxes import Box, reached, subscribers
from memoryfs.catalog.rows import Place, Row
from memoryfs.maildirs.store import Store

_HANDED_UNTIL = "handed until"  # a project's property: its mail up to this time is dealt with


class Groups:
    """Keeps subscribers from owing replies, and gives a project's waiting mail to a session."""

    def __init__(self, store: Store) -> None:
        self._store, self._roster = store, Roster(store)
        store.boxes.on_join.append(self._joined)
        store.boxes.on_first_reader.append(self._exempt_from_open_questions)
        store.filing.observers.append(self._mail_changed)

    def staffed(self, boxes: Iterable[Box], sender: Box) -> list[Box]:
        """Of these boxes, the projects whose mail from `sender` reaches a live session."""
        return [
            box
            for box in boxes
            if box.is_project
            and any(self._works_in(box, member) for member in box.members - {sender})
        ]

    def warnings(self, boxes: list[Box], sender: Box) -> list[str]:
        """A line for each of a message's boxes that passes it on to nobody."""
        lines, staffed = [], self.staffed(boxes, sender)
        for box in boxes:
            if box.is_project and box not in staffed:
                other = "other " if self._works_in(box, sender) else ""
                lines.append(f"{box} has no {other}live session; the next one gets the message")
            elif self._is_deserted(box, sender):
                lines.append(f"{box} has no member to read the message, which stays in its box")
        return lines

    def _is_deserted(self, box: Box, sender: Box) -> bool:
        if box.members:
            return all(each.is_group for each in reached([box], sender))
        has_sent = self._store.catalog.count(box.number, Place.SENT)  # Then somebody uses it.
        return box.was_group and not box.is_project and not has_sent

    def _works_in(self, project: Box, box: Box) -> bool:
        """Whether the box's latest session is one of the project's, and no mere subscriber."""
        session = self._roster.latest(box.properties.get("session", ""))
        return session is not None and self._roster.project(session.root) is project

    def _joined(self, group: Box, member: Box) -> None:
        if group.is_project and self._works_in(group, member):
            with surviving(f"the mail that waits in {group}"):  # It then waits for the next.
                self._hand_over(group, member)

    def _hand_over(self, project: Box, box: Box) -> None:
        """Give a session that starts the project's mail that no session has had."""
        store, since = self._store, project.properties.get(_HANDED_UNTIL, 0)
        store.watcher.drain()
        inbox = store.views.place(project, Place.INBOX).rows(newest_first=True)
        recent = list(takewhile(lambda row: row.stamp > since, inbox))
        until = recent[0].stamp if recent and not project.unsettled else since
        for row in reversed(recent):
            if row.record.get("status") == "withdrawn" or self._has_had(project, row):
                continue
            if row.author == box.number:  # It is meant for another session than this.
                until = min(until, row.stamp - 1)
                continue
            if not store.find.get(box, row.id):
                store.delivery.pass_on(row, box)
            self._exempt(row, [project])
        store.boxes.set_property(project, _HANDED_UNTIL, until)

    def _has_had(self, project: Box, row: Row) -> bool:
        """Whether a session got the message as the project's, or has read it anyway."""
        named = self._addressed(row)
        for copy in self._store.find.holders(row.id):
            box = self._store.boxes.by_number[copy.box]
            if self._works_in(project, box) and not (box in named and copy.unread):
                return True
        return False

    def _mail_changed(self, what: str, box: Box, row: Row) -> None:
        """Local mail has its exemptions before it is delivered, but mail from outside has not."""
        if what == "received" and row.owed and box.groups and not isinstance(row.author, int):
            with suppress(Refusal):  # The disk is full.
                self._exempt(row, {box} & subscribers(self._addressed(row), None))

    def _exempt_from_open_questions(self, box: Box) -> None:
        """The box has stopped being a group, so its members were only subscribers."""
        theirs = set(reached([box], None))
        for row in list(self._store.views.owed(box).rows()):
            is_local = isinstance(row.author, int)
            sender = self._store.boxes.by_number.get(int(row.author)) if is_local else None
            self._exempt(row, theirs & subscribers(self._addressed(row), sender))

    def _addressed(self, row: Row) -> list[Box]:
        record = row.record
        return list(filter(None, map(self._store.boxes.get, record["to"] + record["cc"])))

    def _exempt(self, row: Row, boxes: Iterable[Box]) -> None:
        for box in boxes if row.expects_reply else ():
            self._store.exemptions.add(row.id, [box])
            self._store.marks.refresh(box, row.id)
