"""One file in one box, as the catalog knows it, and the forms in which it is shown."""

import json
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from memoryfs.base.clock import sortable, when
from memoryfs.base.flags import flags_of
from memoryfs.base.text import slug
from memoryfs.formats.headers import Priority

Record = dict[str, Any]
EXTERNAL = " (external)"
OPERATORS = " (your operator)"

to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


class Place(IntEnum):
    """The folder in which a row shows. Of two rows with one id, the lower place is shown."""

    INBOX = 0
    ARCHIVE = 1
    SENT = 2
    HELD = 3
    MEMORY = 4
    SUPERSEDED = 5
    HIDDEN = 6  # a second copy of the same bytes, or a note's earlier version


@dataclass(slots=True)
class Row:
    """One message file in one box. The fields are the columns of the table `mail`."""

    seq: int  # the order in which the catalog learned of it
    box: int
    id: str
    stamp: int  # delivery time
    origin: int
    uniq: bytes  # the file's name without its folder and flags
    file: bytes  # relative to its maildir
    author: int | str  # the sending box's number for local mail, else the address
    message_id: str
    parent: str  # Message-ID
    parent_id: str  # the parent's id, in local mail: two senders may choose one Message-ID
    supersedes: str  # Message-ID
    stated_priority: int
    automatic: bool
    expects_reply: bool
    echo: bool  # the sent copy of mail that the box also received
    body_size: int
    name: bytes  # of its file in the mount
    is_progress: bool = False  # a reply that leaves its question open
    thread: int = 0
    first: bool = False  # whether it is the first of its thread
    priority: int = 0  # A correction of mail that was read is an interrupt.
    place: int = Place.INBOX
    unread: bool = False
    owed: bool = False  # received: not answered; sent: nor by another host, held, or a task
    stale: int = 1  # 1: the index lacks it or its tags; 2: being indexed
    size: int = 0
    line: bytes = b""
    json: bytes = b""

    @property
    def record(self) -> Record:
        """The message's description, as it appears in a folder's `.json`."""
        record: Record = json.loads(self.json)
        return record

    @property
    def is_current(self) -> bool:
        """Whether it shows in threads and tags."""
        return self.place <= Place.SENT and not self.echo

    def show(self, record: Record) -> None:
        """Store the row's `.list` line, `.json` line and file size, made from `record`.

        They are kept ready so that a listing's true size is known without making it.
        """
        flags = flags_of(record)
        line = f"{self.id}  {when(self.stamp)}  {flags}  {record['from']}  {record['subject']}\n"
        self.line = line.encode()
        self.json = (to_json(record) + "\n").encode()
        self.size = len(header_text(record)) + self.body_size


def message_name(stamp: int, sender: str, subject: str, id: str) -> str:
    """Give the name of a message's file in the mount."""
    if sender.endswith(EXTERNAL):
        sender = slug(sender.removesuffix(EXTERNAL)) + ".external"
    return "-".join(filter(None, (sortable(stamp), sender, slug(subject), id))) + ".eml"


def id_in(name: str) -> str:
    """The id in the name of a message's file or a thread's folder."""
    return name.removesuffix(".eml").rpartition("-")[2]


def priority_name(priority: int) -> str:
    return Priority(priority).name.lower() if priority else ""


_OPTIONAL = {
    "topic": "Topic",
    "priority": "Priority",
    "expect": "Expect",
    "status": "Status",
    "hold_until": "Hold-Until",
    "in_reply_to": "In-Reply-To",
    "supersedes": "Supersedes",
    "superseded_by": "Superseded-By",
}


def header_text(record: Record) -> bytes:
    """Give the headers that a message's file shows, and the blank line after them."""
    label = OPERATORS if "operator" in record else ""
    text = (
        f"From: {record['from']}{label}\nTo: {', '.join(record['to'])}\nDate: {record['date']}\n"
        f"Subject: {record['subject']}\nId: {record['id']}\n"
    )
    if record["cc"]:
        text += f"Cc: {', '.join(record['cc'])}\n"
    for key, name in _OPTIONAL.items():
        if record.get(key):
            text += f"{name}: {record[key]}\n"
    if record.get("hold_for"):
        answers = f"by-id/{record['id']}/after"
        text += f"Hold-For: {', '.join(record['hold_for'])} (their answers are in {answers})\n"
    for name in record.get("attachments", ()):
        text += f"Attachment: {name}\n"
    return (text + "\n").encode()
