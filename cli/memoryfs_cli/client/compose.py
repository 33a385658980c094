"""Building the `.eml` file that is written to an outbox."""

import binascii
import codecs
import os
import re
from collections.abc import Mapping, Sequence
from typing import TypedDict

from .errors import Refused
from .files import utf8
from .records import Priority, bare_id


class Draft(TypedDict, total=False):
    """What a message can have besides its recipients and its body."""

    subject: str | None
    """By default the body's first line, or for a reply the subject that it answers."""
    cc: Sequence[str]
    topic: str | None
    tags: Sequence[str]
    priority: Priority | None
    expect_reply: bool
    task: bool
    """A question that exactly one box takes and answers."""
    hold_until: str | None
    """Deliver it only then: a length of time such as `20m`, or an ISO 8601 time."""
    after: Sequence[str]
    """Deliver it only when these questions or tasks of this box's are all done."""
    status: str | None
    automatic: bool
    """Written by a program. Answerers leave such mail alone."""
    attachments: Mapping[str, bytes]
    """Contents by file name."""
    key: str | None
    """A box sends once for each key, so a retry is safe. Another message needs another key."""


def compose(to: str, body: str | bytes, message_id: str, draft: Draft) -> bytes:
    """Build a message's file. A blank line ends our headers, so the body cannot add any."""
    content = utf8(body).removeprefix(codecs.BOM_UTF8)
    attachments = draft.get("attachments")
    if not (content.strip() or attachments or draft.get("subject")):
        raise Refused("the message is empty, so nothing was sent; give it some text")
    expect = "reply" if draft.get("expect_reply") else None
    headers = {
        "Message-ID": message_id,
        "To": to,
        "Cc": _listed(draft.get("cc", ())),
        "Subject": _literal(draft.get("subject") or ""),
        "Topic": _literal(draft.get("topic") or ""),
        "Tags": _listed(draft.get("tags", ())),
        "Priority": draft.get("priority"),
        "Expect": "task" if draft.get("task") else expect,
        "Hold-Until": _time(draft.get("hold_until")),
        "Hold-For": _ids(draft.get("after", ())),
        "Status": draft.get("status"),
        "Auto-Submitted": "auto-replied" if draft.get("automatic") else None,
    }
    lines = [f"{name}: {' '.join(text.splitlines())}\n" for name, text in headers.items() if text]
    rest = _multipart(content, attachments) if attachments else b"\n" + content
    return utf8("".join(lines)) + rest


def checked_key(key: str | None) -> str:
    """Return `key`, or a random one for None. Refuse a key that a Message-ID cannot hold."""
    if key is not None and not re.fullmatch(r"[\w-]{1,100}", key, re.ASCII):
        raise Refused(f"the key {key!r} must be 1 to 100 letters, digits, `-` or `_`")
    return key or os.urandom(12).hex()


def _listed(words: Sequence[str]) -> str:
    return words if isinstance(words, str) else ", ".join(words)


def _time(text: str | None) -> str | None:
    """Give a time that has no zone the caller's, since the server may be in another."""
    if text is None:
        return None
    if not text.strip():  # It would be sent at once.
        raise Refused("the time is empty, so nothing was sent; give one such as 20m")
    from datetime import datetime

    try:
        return datetime.fromisoformat(text.strip()).astimezone().isoformat()
    except (ValueError, OverflowError):
        return text  # The server reads a length of time, and refuses the rest.


def _ids(references: Sequence[str]) -> str:
    """List ids for a header. An empty one is refused, since a script's failed send leaves one."""
    lists = [references] if isinstance(references, str) else references
    return ", ".join(bare_id(id) for each in lists for id in each.split(","))


def _literal(text: str) -> str:
    """Encode a header's value if it looks like an encoded word, so that it arrives as typed."""
    if "=?" not in text:
        return text
    return f"=?utf-8?b?{binascii.b2a_base64(utf8(text), newline=False).decode()}?="


def _multipart(body: bytes, attachments: Mapping[str, bytes]) -> bytes:
    # Written out because importing `email` alone takes longer than a whole send.
    from base64 import encodebytes
    from urllib.parse import quote

    parts = [("text/plain; charset=utf-8", body)]
    for name, content in attachments.items():
        disposition = f"Content-Disposition: attachment; filename*=utf-8''{quote(utf8(name))}"
        parts.append((f"application/octet-stream\n{disposition}", content))
    pieces = [b'MIME-Version: 1.0\nContent-Type: multipart/mixed; boundary="=_part"\n']
    for kind, content in parts:
        head = f"\n--=_part\nContent-Type: {kind}\nContent-Transfer-Encoding: base64\n\n"
        pieces += [head.encode(), encodebytes(content)]
    return b"".join([*pieces, b"\n--=_part--\n"])
