"""Reading a message's headers, however broken."""

import re
from dataclasses import dataclass
from email.errors import HeaderParseError
from email.header import decode_header
from email.utils import getaddresses
from enum import IntEnum

from memoryfs.base import limits
from memoryfs.base.decoding import to_text
from memoryfs.base.text import one_line

OPERATOR_FIELD = "Memoryfs-Operator"  # No writer can give a header with this prefix.
BOM = b"\xef\xbb\xbf"
blank_line = re.compile(rb"\n\r?\n")
_encoded_words = re.compile(r"=\?[^?\s]+\?[bqBQ]\?[^?]*\?=(?:\s*=\?[^?\s]+\?[bqBQ]\?[^?]*\?=)*")
_message_id = re.compile(r"<([^<>]{1,880})>")
_id_comment = re.compile(r"> \(([a-z0-9]{10})\)")
_hold = re.compile(r"[0-9]{1,16}(?:\s+[a-z0-9]{10})*")
_not_in_id = re.compile(r"[^!-~]")
# No group is possessive: Python before 3.11.5 gets those wrong.
_bare_addresses = re.compile(r"(?:[A-Za-z0-9_.+@-]{1,254}+(?:,[ \n]*+|$))*")
_block = re.compile(
    rb"(?:\xef\xbb\xbf)?[\r\n]*+(?:From [^\s:].*\n(?=[!-9;-~]+:))?"  # as editors and mbox leave it
    rb"((?:[!-9;-~]++[ \t]*+:.*+(?:\n[ \t]++\S.*+)*\n?)*)(?:[ \t\r]*+\n)?"
)
_field = re.compile(r"([!-9;-~]+)[ \t]*:[ \t]*(.*(?:\n[ \t].*)*)")


class Priority(IntEnum):
    """How urgently a message asks for its reader's attention."""

    LOW = -1
    NORMAL = 0
    INTERRUPT = 1


PRIORITIES = {each.name.lower(): each for each in Priority}


@dataclass(slots=True)
class Link:
    """A header's pointer to another message. Local mail gives our id for it in a comment."""

    message_id: str = ""
    id: str = ""


@dataclass(slots=True)
class Head:
    """The headers that we act on. Every string is one safe line."""

    sender: str
    to: tuple[str, ...]
    cc: tuple[str, ...]
    date: str
    subject: str
    message_id: str
    references: list[str]
    parent: Link
    supersedes: Link
    topic: str
    priority: int
    expects_reply: bool
    status: str
    automatic: bool
    tags: list[str]
    recipients: list[str]
    untitled: bool
    claims_operator: bool
    note: str
    is_task: bool
    # What the server wrote on local mail. On any other they mean nothing.
    board: str  # the box on which it posts a new task
    closes: str  # the id and round of the task that it closes
    hold: list[str]  # the stamp until which it is held, or 0, and the ids that it waits for

    @property
    def is_held(self) -> bool:
        """Whether it was written as held mail, which it may no longer be."""
        return bool(self.hold)

    @property
    def hold_until(self) -> int:
        return int(self.hold[0])

    @property
    def hold_for(self) -> list[str]:
        return self.hold[1:]


@dataclass(slots=True)
class Block:
    """A message's header lines."""

    items: list[tuple[str, str]]
    fields: dict[str, str]  # the first value of each, by lower-case name
    body_start: int


def split(raw: bytes) -> Block:
    """Find a message's headers, which end at the first line that is not one.

    The `email` package takes ten times as long.
    """
    match = _block.match(raw, 0, limits.STORED_HEADER_BYTES)
    assert match  # every part is optional
    items = _field.findall(match[1].decode(errors="replace").replace("\r\n", "\n"))
    return Block(items, {name.lower(): value for name, value in reversed(items)}, match.end())


def head_of(block: Block) -> Head:
    """Parse and clean the headers that the server acts on."""
    fields = block.fields

    def line(name: str) -> str:
        value = fields.get(name)
        return one_line(decoded(value), limits.FIELD_CHARACTERS) if value else ""

    references = message_ids(fields.get("references", ""))
    supersedes = _link(fields.get("supersedes") or fields.get("x-supersedes"))
    parent = _link(fields.get("in-reply-to"))
    if references and not parent.message_id and not supersedes.message_id:
        parent = Link(references[-1])
    status, expect = line("status"), line("expect").lower()
    hold = fields.get("memoryfs-hold")
    return Head(
        sender=next(iter(addresses(fields.get("from", ""))), "unknown"),
        to=addresses(fields.get("to", "")),
        cc=addresses(fields.get("cc", "")),
        date=line("date"),
        subject=line("subject"),
        message_id=_link(fields.get("message-id")).message_id,
        references=references,
        parent=parent,
        supersedes=supersedes,
        topic=line("topic"),
        priority=PRIORITIES.get(line("priority").lower(), 0),
        expects_reply=expect in ("reply", "task"),
        status=status if status.strip("RO") else "",  # mbox keeps read flags under this name
        automatic=line("auto-submitted").lower() not in ("", "no"),
        tags=words(decoded(fields.get("tags", ""))),
        recipients=words(fields.get("memoryfs-recipients", "")),
        untitled="memoryfs-untitled" in fields,
        claims_operator=OPERATOR_FIELD.lower() in fields,
        note=decoded(fields.get("memoryfs-note", "")),
        is_task=expect == "task",
        board=fields.get("memoryfs-board", ""),
        closes=fields.get("memoryfs-closes", ""),
        hold=hold.split() if hold and _hold.fullmatch(hold) else [],
    )


def words(value: str) -> list[str]:
    return value.replace(",", " ").split()


def decoded(value: str) -> str:
    """Decode the RFC 2047 encoded words in a header's value."""
    return _encoded_words.sub(_decode_words, value) if "=?" in value else value


def _decode_words(run: re.Match[str]) -> str:
    try:
        pieces = decode_header(" ".join(run[0].split()))
    except (HeaderParseError, ValueError):
        return run[0]
    return "".join(p if isinstance(p, str) else to_text(p, charset) for p, charset in pieces)


def addresses(value: str) -> tuple[str, ...]:
    """Give the bare addresses in a header's value, without display names."""
    if _bare_addresses.fullmatch(value):  # as in all local mail; `email` takes 7 µs for each
        return tuple(words(value))
    try:
        # One at a time where that is safe: a stray comma makes newer Pythons reject the lot.
        values = [value] if re.search('["(]', value) else re.split("[,;]", value)
        found = [address for each in values for _, address in getaddresses([each])]
    except RecursionError:
        return ()
    return tuple(one_line(each, 254).replace(" ", "") for each in found if each.strip())


def message_ids(value: str) -> list[str]:
    return [_not_in_id.sub("", each) for each in _message_id.findall(value)] if value else []


def _link(value: str | None) -> Link:
    if not value:
        return Link()
    bare = value.split()
    found = message_ids(value) or message_ids(f"<{bare[0]}>" if len(bare) == 1 else "")
    comment = _id_comment.search(value)
    return Link(found[0] if found else "", comment[1] if comment else "")
