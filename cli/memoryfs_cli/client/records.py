"""The shapes of the tree's JSON, and the ids that name messages."""

import re
from typing import Literal, NotRequired, TypedDict

from memoryfs.base import clock

from .errors import NotFound

Priority = Literal["interrupt", "low"]

_Sender = TypedDict("_Sender", {"from": str})  # `from` is a keyword.


class Record(_Sender):
    """A message without its body, as in a folder's `.json`."""

    id: str
    time: str
    file: str
    to: list[str]
    cc: list[str]
    subject: str
    folder: Literal["inbox", "archive", "sent", "superseded", "memory", "held"]
    unread: bool
    external: bool
    tags: list[str]
    topic: NotRequired[str]
    priority: NotRequired[Priority]
    expect: NotRequired[Literal["reply", "task"]]
    status: NotRequired[str]
    automatic: NotRequired[bool]
    operator: NotRequired[bool]
    in_reply_to: NotRequired[str]
    supersedes: NotRequired[str]
    superseded_by: NotRequired[str]
    attachments: NotRequired[list[str]]
    hold_until: NotRequired[str | None]
    hold_for: NotRequired[list[str]]


class Task(Record):
    """A task's record, as in a board's `tasks/.json`."""

    state: Literal["held", "open", "taken", "done", "failed", "withdrawn"]
    holder: str | None
    changed: str
    board: str | None
    answer: str | None  # the id of the reply that closed it
    cause: str | None  # why it failed without a reply


class Message(Record):
    """A record with its body, exactly as the peer wrote it."""

    body: str


class Receipt(TypedDict):
    """How far one recipient has got with a message."""

    id: str
    box: str
    status: Literal["delivered", "read", "relayed", "held"]
    time: str
    owes: bool
    state: str
    blocked_on: NotRequired[str]


class Outcome(TypedDict):
    """All that has come of a sent message, as of one moment."""

    record: Record
    receipts: list[Receipt]
    replies: list[Record]  # to any version, oldest first
    task: Task | None


class Peer(TypedDict):
    """A box that mail can go to, as `who.json` describes it."""

    box: str
    state: str
    unread: int
    oldest_unread: str | None
    listening: int
    about: str
    group: bool
    stopped: list[str]
    # A box that stands alone, as in a container, is not told the rest.
    kind: NotRequired[Literal["session", "seat", "project", "operator", "plain"]]
    project: NotRequired[str | None]
    client: NotRequired[str | None]
    folder: NotRequired[str | None]
    branch: NotRequired[str | None]
    pane: NotRequired[str | None]
    since: NotRequired[str | None]
    cause: NotRequired[str | None]
    owes: NotRequired[list[str]]


def bare_id(reference: str) -> str:
    """Extract the id or id prefix from `reference`, which may also be a message's path."""
    for pattern in ("^([a-z0-9]{1,10})$", r"-([a-z0-9]{10})\.eml$", r"by-id/([a-z0-9]{1,10})\b"):
        if found := re.search(pattern, reference.strip().lower()):
            return found[1]
    raise NotFound(f"{reference!r} is not a message id; `message list --all` shows them")


def utc(seconds: float) -> str:
    """Format a Unix time as the tree does, so that times sort as text."""
    return clock.when(int(seconds) * 1_000_000)
