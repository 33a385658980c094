"""Deriving rows from files. It is the same for a send, a dropped file and a rebuild."""

from dataclasses import replace
from email.utils import formatdate
from functools import lru_cache
from typing import Any

from memoryfs.base.clock import exactly_when
from memoryfs.base.events import EventBus
from memoryfs.base.settings import DEFAULT_DOMAIN
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.exemptions import Exemptions
from memoryfs.boxes.holds import Holds
from memoryfs.boxes.operator_copies import OperatorCopies
from memoryfs.boxes.task_records import UNFINISHED, TaskRecords
from memoryfs.catalog import threads
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.events import Change, MailChanged, MailReceived
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.rows import EXTERNAL, Place, Record, Row, message_name, priority_name
from memoryfs.catalog.tags import Tags
from memoryfs.formats import maildir, tag_syntax
from memoryfs.formats.headers import Head, Link, Priority
from memoryfs.formats.maildir import ARCHIVED, SEEN, TRASHED, Origin
from memoryfs.formats.mime import Summary
from memoryfs.formats.note_header import NoteHeader

_FOLDERS: dict[int, str] = {
    Place.INBOX: "inbox",
    Place.ARCHIVE: "archive",
    Place.SENT: "sent",
    Place.HELD: "held",
    Place.MEMORY: "memory",
    Place.SUPERSEDED: "superseded",
    Place.HIDDEN: "superseded",
}


class Filing:
    """Adds, updates and removes the rows of messages, and publishes what happened to them."""

    def __init__(
        self,
        catalog: Catalog,
        boxes: Boxes,
        find: Finder,
        history: History,
        tags: Tags,
        exemptions: Exemptions,
        tasks: TaskRecords,
        holds: Holds,
        operator_copies: OperatorCopies,
        bus: EventBus,
        domain: str,
    ) -> None:
        self._catalog = catalog
        self._boxes = boxes
        self._find = find
        self._history = history
        self._tags = tags
        self._exemptions = exemptions
        self._operator_copies = operator_copies
        self._tasks = tasks
        self._holds = holds
        self._bus = bus
        self._domains = {domain, DEFAULT_DOMAIN}
        # One message for a thousand boxes is filed a thousand times.
        self._all_short = lru_cache(4)(lambda addresses: [self.short(each) for each in addresses])

    def short(self, address: str) -> str:
        """An address as it is shown: without the domain, if that is ours."""
        name, _, domain = address.rpartition("@")
        return name if domain.lower() in self._domains else address

    def add(
        self, box: Box, origin: int, file: bytes, stamp: int, summary: Summary, *, quietly: bool
    ) -> None:
        """Make the row for a new file. With `quietly`, its arrival is not published."""
        head, author = summary.head, self._author(box, origin, summary)
        row = Row(
            seq=self._catalog.next_seq(),
            box=box.number,
            id=summary.id,
            stamp=stamp,
            origin=int(origin),
            uniq=maildir.unique_of(file),
            file=file,
            author=author,
            message_id=head.message_id or summary.id,
            parent=head.parent.message_id,
            parent_id=head.parent.id if isinstance(author, int) else "",
            supersedes=head.supersedes.message_id,
            stated_priority=int(head.priority),
            automatic=head.automatic and not (head.is_task and isinstance(author, int)),
            expects_reply=head.expects_reply,
            echo=origin == Origin.SENT and self.short(head.sender) in head.recipients,
            body_size=summary.body_size,
            name=b"",
            is_progress=head.status.lower() == "progress",
        )
        if origin == Origin.NOTES:
            self._add_note(row, summary)
            return
        threads.join(self._catalog, row, [*head.references, row.parent, row.supersedes])
        twins = [] if _starts_thread(row) else self._twins(row)
        if any((each.origin == Origin.SENT) == (origin == Origin.SENT) for each in twins):
            row.place = int(Place.HIDDEN)
        record = self._new_record(row, summary)
        self._derive(row, record)
        self._catalog.insert(row)
        self._tags.list_row(row, record["tags"])
        self._refresh_relatives(row)
        if quietly or row.place == Place.HIDDEN:
            return
        if origin == Origin.SENT:
            change = Change.HELD if row.place == Place.HELD else Change.SENT
            self._bus.publish(MailChanged(box, row, change))
        else:
            self._bus.publish(MailReceived(box, row))

    def remove(self, row: Row) -> None:
        """Delete the row of a file that is gone, and update the rows that depended on it."""
        self._catalog.delete(row)
        if row.origin == Origin.NOTES:
            return
        threads.leave(self._catalog, row)
        twin = next((each for each in self._twins(row) if each.place == Place.HIDDEN), None)
        if twin and row.place != Place.HIDDEN:
            self.refresh(twin, place=int(Place.INBOX))
        self._refresh_relatives(row)
        self._publish(Change.REMOVED, row)

    def rederived(self, old: Row, **changes: Any) -> Row:
        """Give the row as it should be now, with `changes` applied. Nothing is stored."""
        row = replace(old, **changes)
        self._derive(row, old.record)
        return row

    def renamed(self, old: Row, file: bytes) -> None:
        """Update a row whose file has a new name, and so perhaps new flags."""
        self.refresh(old, file=file, uniq=maildir.unique_of(file))
        self._refresh_later_versions(old)

    def refresh(self, old: Row, **changes: Any) -> None:
        """Derive a row again, since something that it depends on has changed."""
        row = self.rederived(old, **changes)
        if row == old:
            return
        self._catalog.update(old, row)
        self._tags.unlist_row(row)
        self._tags.list_row(row, row.record["tags"])
        for change in _changes(old, row):
            self._publish(change, row)

    def refresh_with_relatives(self, row: Row) -> None:
        """Derive a row again, and also the question that it answers."""
        self.refresh(row)
        self._refresh_relatives(row)

    def silent_hosts(self, question: Row, record: Record) -> list[str]:
        """The addresses on other hosts from which no reply has come."""
        remote = [each for each in record["to"] + record["cc"] if "@" in each]
        replied = self._repliers(question) if remote else []
        return [each for each in remote if each.lower() not in replied]

    def _add_note(self, row: Row, summary: Summary) -> None:
        is_current, outdated = self._history.add(row, summary.head)
        row.message_id = row.parent = row.supersedes = (
            ""  # Notes and mail never refer to each other.
        )
        row.place = int(Place.MEMORY if is_current else Place.HIDDEN)
        note, record = NoteHeader.parse(summary.head.note), self._new_record(row, summary)
        row.body_size = note.shown or row.body_size
        row.show(record | {"folder": _FOLDERS[row.place], "from": note.author or record["from"]})
        self._catalog.insert(row)
        for old in filter(None, map(self._find.by_seq, outdated)):
            self._catalog.update(old, replace(old, place=int(Place.HIDDEN)))

    def _twins(self, row: Row) -> list[Row]:
        """Give the box's rows that have the same id as this one."""
        return self._catalog.rows("WHERE id = ? AND box = ?", row.id, row.box)

    def _author(self, box: Box, origin: int, summary: Summary) -> int | str:
        """Give the sending box's number if the mail is local, and otherwise the address.

        From can be forged, so mail is local only if the box that it names has it in sent/.
        """
        claimed = self._boxes.get(summary.head.sender.partition("@")[0])
        if origin >= Origin.SENT:
            return box.number
        sent = f"SELECT 1 FROM mail WHERE id = ? AND box = ? AND origin = {Origin.SENT}"
        if claimed and self._catalog.value(sent, summary.id, claimed.number):
            return claimed.number
        return summary.head.sender.lower()

    def _new_record(self, row: Row, summary: Summary) -> Record:
        head, local = summary.head, isinstance(row.author, int)
        sender = head.sender.partition("@")[0] if local else head.sender + EXTERNAL
        subject = head.subject or "(no subject)"
        name = message_name(row.stamp, sender, subject, row.id)
        row.name = name.encode()
        record: Record = {
            "id": row.id,
            "time": exactly_when(row.stamp),
            "file": name,
            "from": sender,
            "to": self._all_short(head.to),
            "cc": self._all_short(head.cc),
            "date": head.date or formatdate(row.stamp // 1_000_000),
            "subject": subject,
            "folder": "",
            "unread": False,
            "external": not local,
            "tags": tag_syntax.usable(head.tags) if head.tags else [],
        }
        if head.is_held and local:
            record["hold_until"] = exactly_when(head.hold_until) if head.hold_until else None
            record["hold_for"] = head.hold_for
        return record | self._optional_fields(row, head, summary.attachments)

    def _optional_fields(self, row: Row, head: Head, attachments: list[str]) -> Record:
        is_task = head.is_task and isinstance(row.author, int)  # From outside it is a question.
        fields = {
            "topic": head.topic,
            "expect": "task" if is_task else row.expects_reply and "reply",
            "status": head.status,
            "automatic": row.automatic,
            "operator": head.claims_operator and self._operator_copies.covers(row.id, row.box),
            "in_reply_to": row.parent and self._id_for(row, head.parent),
            "supersedes": row.supersedes and self._id_for(row, head.supersedes),
            "attachments": attachments,
        }
        return {key: value for key, value in fields.items() if value}

    def _id_for(self, row: Row, link: Link) -> str:
        if link.id and isinstance(row.author, int):
            return link.id
        known = self._find.by_message_id(row.box, link.message_id)
        earlier = [each for each in known if each.stamp <= row.stamp]  # the same after a rebuild
        return earlier[0].id if earlier else f"<{one_line(link.message_id)}>"

    def _derive(self, row: Row, record: Record) -> None:
        """Fill in the parts of a row and its record that depend on flags, tags and other mail."""
        if row.place != Place.HIDDEN and row.origin != Origin.NOTES:
            flags = maildir.flags_of(row.file)
            record.pop("superseded_by", None)
            if not _starts_thread(row) and (replacement := self._find.replacement(row)):
                row.place, record["superseded_by"] = int(Place.SUPERSEDED), replacement.id
            elif row.origin == Origin.SENT:
                row.place = int(Place.HELD if self._holds.is_held(row.id) else Place.SENT)
            elif ARCHIVED in flags or TRASHED in flags:
                row.place = int(Place.ARCHIVE)
            else:
                row.place = int(Place.INBOX)
            self._derive_priority(row, record)
            row.unread = row.place == Place.INBOX and SEEN not in flags
            row.owed = row.expects_reply and self._is_open(row, record)
        record["folder"], record["unread"] = _FOLDERS[row.place], bool(row.unread)
        record["tags"] = self._tags.of(row, record["tags"])
        row.show(record)

    def _derive_priority(self, row: Row, record: Record) -> None:
        earlier = self._find.replaced_by(row) if row.origin != Origin.SENT else []
        is_urgent = any(map(_calls_for_interrupt, earlier))
        row.priority = int(Priority.INTERRUPT) if is_urgent else row.stated_priority
        record.pop("priority", None)
        if row.priority:
            record["priority"] = priority_name(row.priority)

    def _is_open(self, question: Row, record: Record) -> bool:
        """Whether a reply to this question is still owed."""
        if question.place == Place.HELD:
            return True
        if record["expect"] == "task":
            return self._is_unfinished(question)
        if question.place == Place.SENT:
            return bool(self.silent_hosts(question, record))
        if question.place != Place.INBOX or self._exemptions.covers(question.id, question.box):
            return False
        return question.box not in self._repliers(question)

    def _is_unfinished(self, copy: Row) -> bool:
        """Whether this copy of a task is its holder's, or that of a sender who still waits."""
        if not (task := self._tasks.get(copy.id)):
            return False
        if copy.place == Place.SENT:
            return task.state in UNFINISHED
        return copy.place == Place.INBOX and task.is_held_by(copy.box)

    def _repliers(self, question: Row) -> list[int | str]:
        query = "SELECT author FROM mail WHERE box = ? AND parent = ? AND parent != ''"
        query += f" AND parent_id IN ('', ?) AND NOT is_progress AND place != {Place.HELD}"
        # A correction of a reply answers only if the first version did.
        query += " AND (supersedes = '' OR typeof(author) = 'text')"
        return self._catalog.column(query, question.box, question.message_id, question.id)

    def _refresh_relatives(self, row: Row) -> None:
        for earlier in self._find.replaced_by(row):
            self.refresh(earlier)
        self._refresh_later_versions(row)
        for parent in self._find.by_message_id(row.box, row.parent):
            if parent.expects_reply:
                self.refresh(parent)

    def _refresh_later_versions(self, row: Row) -> None:
        while row.place == Place.SUPERSEDED and (later := self._find.replacement(row)):
            self.refresh(later)
            row = later

    def _publish(self, change: Change, row: Row) -> None:
        if box := self._boxes.by_number.get(row.box):
            self._bus.publish(MailChanged(box, row, change))


def _starts_thread(row: Row) -> bool:
    """True of a row about to be inserted that no other is related to, as most are."""
    return row.thread == row.seq and not row.json


def _calls_for_interrupt(earlier: Row) -> bool:
    """Whether a correction of `earlier` must interrupt: it was read, or was an interrupt."""
    was_read = earlier.origin != Origin.SENT and SEEN in maildir.flags_of(earlier.file)
    return was_read or earlier.priority == Priority.INTERRUPT


def _changes(old: Row, new: Row) -> list[Change]:
    if new.place >= Place.SUPERSEDED:
        return [Change.SUPERSEDED] if old.place < Place.SUPERSEDED else []
    if old.place == Place.HELD:
        return [Change.SENT if new.place == Place.SENT else Change.CHANGED]
    changes = []
    if old.unread != new.unread:
        changes.append(Change.UNREAD if new.unread else Change.READ)
    if old.place != new.place:
        changes.append(Change.ARCHIVED if new.place == Place.ARCHIVE else Change.UNARCHIVED)
    if old.owed and not new.owed and not changes:
        changes.append(Change.ANSWERED)
    return changes or [Change.CHANGED]
