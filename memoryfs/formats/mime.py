"""Reading a message's body and attachments, however broken. Large files are read in a worker."""

import hashlib
import mimetypes
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from email.errors import MessageError
from email.message import Message
from email.parser import BytesParser
from functools import lru_cache
from typing import Any, NamedTuple

from memoryfs.base import limits
from memoryfs.base.decoding import as_shown, to_text, unified
from memoryfs.base.text import file_name
from memoryfs.formats import headers, maildir, markup, note_header

BODY_TYPES = ("text/plain", "text/html")
MARKDOWN_BYTES = 100 * limits.KIB  # of HTML in one message; the rest is shown as bare words
_HEADER_MARGIN = 2000  # Headers that end this close to the limit may have been cut short.
_PARSED_CHARACTERS = 2000  # of Content-Type and of Content-Disposition
_EMPTY, _HTML, _PLAIN = range(3)  # how readable an alternative part is


class TooComplex(ValueError):
    """Raised for a message with more MIME parts or deeper nesting than the limits allow."""


class PartType(NamedTuple):
    """What a part's headers say of its content."""

    type: str
    charset: str | None
    is_attachment: bool
    file_name: str
    boundary: str  # empty unless it is multipart


@dataclass(slots=True)
class Content:
    """A message's text as it is shown, and its other parts by file name."""

    body: bytes  # UTF-8, with LF line ends and no colour codes
    attachments: dict[str, bytes]
    too_complex: bool = False
    kinds: dict[str, PartType] = field(default_factory=dict)  # of the attachments
    types: set[str] = field(default_factory=set)  # of all parts, shown or not
    html_bytes: int = 0


@dataclass(slots=True)
class Summary:
    """What the catalog needs to know of one file."""

    id: str
    head: headers.Head
    body_size: int
    attachments: list[str]
    too_complex: bool


def summary(raw: bytes) -> Summary:
    file = unified(raw)
    block = headers.split(file)
    content = _content(block, file)
    head, names = headers.head_of(block), list(content.attachments)
    too_complex = (
        content.too_complex or block.body_start >= limits.STORED_HEADER_BYTES - _HEADER_MARGIN
    )
    return Summary(maildir.id_of(raw), head, len(content.body), names, too_complex)


def content_of(raw: bytes) -> Content:
    file = unified(raw)
    return _content(headers.split(file), file)


def load(path: bytes, most: int = limits.PARSED_BYTES) -> bytes:
    """Read at most `most` bytes of a file, without following a symbolic link."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        return os.read(descriptor, min(os.fstat(descriptor).st_size, most))
    finally:
        os.close(descriptor)


def load_whole(path: bytes) -> bytes:
    """Read a message. If it is an addition to a note, give it the note's whole text as its body."""
    raw = load(path)
    if not note_header.read(path).base:
        return raw
    head = raw[: headers.split(raw).body_start].rpartition(b"Content-Transfer-Encoding:")[0]
    return head + b"\n" + read_exact_body(path)


def read_head(path: bytes) -> headers.Head:
    return headers.head_of(headers.split(unified(load(path, limits.STORED_HEADER_BYTES))))


def read_summary(path: bytes) -> Summary:
    raw = load(path)
    found = summary(raw)
    if len(raw) == limits.PARSED_BYTES:
        with open(path, "rb") as file:
            found.id = maildir.id_from_digest(hashlib.file_digest(file, "sha256").digest())
    return found


def read_body(path: bytes, before: bytes = b"") -> bytes:
    """Give the message's text as it is shown, with `before` in front of it."""
    return before + content_of(load_whole(path)).body


def read_part_sizes(path: bytes) -> dict[str, int]:
    return {name: len(data) for name, data in content_of(load_whole(path)).attachments.items()}


def read_part(path: bytes, name: str) -> bytes:
    return content_of(load_whole(path)).attachments[name]


def read_exact_body(path: bytes) -> bytes:
    """The exact text of a note's version, put together from its additions if it has any."""
    raws = (load(file) for file, _ in note_header.chain(path))
    return b"".join(_payload(headers.split(raw), raw) for raw in raws)


def kind_of(fields: Mapping[str, str]) -> PartType:
    content_type = fields.get("content-type", "")[:_PARSED_CHARACTERS]
    disposition = fields.get("content-disposition", "")[:_PARSED_CHARACTERS]
    return _kind(content_type, disposition)


@lru_cache(256)
def _kind(content_type: str, disposition: str) -> PartType:
    part = Message()
    part["Content-Type"] = content_type or "text/plain"
    part["Content-Disposition"] = disposition
    try:
        charset, name = part.get_content_charset(), headers.decoded(part.get_filename(""))
        boundary = part.get_boundary("") if part.get_content_maintype() == "multipart" else ""
    except (ValueError, LookupError, TypeError):  # broken RFC 2231 parameters
        charset, name, boundary = None, "", ""
    is_attachment = part.get_content_disposition() == "attachment"
    return PartType(part.get_content_type(), charset, is_attachment, file_name(name), boundary)


def _content(block: headers.Block, raw: bytes) -> Content:
    content, kind = Content(b"", {}), kind_of(block.fields)
    try:
        if not kind.type.startswith("multipart/"):
            content.types = {kind.type}
            _add(content, kind, _payload(block, raw))
            return content
        head = f"Content-Type: {block.fields['content-type']}\n\n".encode()
        message = _parse(head + raw[block.body_start :])
        content.types = {part.get_content_type() for part in message.walk()}
        for part in _leaves(message):
            fields = {name.lower(): _raw_utf8(value) for name, value in part.raw_items()}
            fields.setdefault("content-type", part.get_content_type())
            _add(content, kind_of(fields), _decoded_payload(part))
    except (MessageError, ValueError, LookupError, TypeError, RecursionError) as error:
        shown = as_shown(to_text(raw[block.body_start :])).encode()
        return Content(shown, {}, too_complex=isinstance(error, TooComplex))
    return content


def _raw_utf8(value: str) -> str:
    return value.encode(errors="surrogateescape").decode(errors="replace")


def _payload(block: headers.Block, raw: bytes) -> bytes:
    encoding = block.fields.get("content-transfer-encoding", "8bit").strip()
    if encoding in ("8bit", "7bit"):
        return raw[block.body_start :]
    part = Message()
    part["Content-Transfer-Encoding"] = encoding
    part.set_payload(raw[block.body_start :].decode("ascii", "surrogateescape"))
    return _decoded_payload(part)


def _decoded_payload(part: Message) -> bytes:
    payload: Any = part.get_payload(decode=True)
    if part.is_multipart():  # an attached message
        payload = b"".join(each.as_bytes() for each in _children(part))
    return bytes(payload or b"")


def _parse(raw: bytes) -> Message:
    count = 0

    class Part(Message):
        depth = 0

        def attach(self, payload: Any) -> None:
            nonlocal count
            count += 1
            payload.depth = self.depth + 1
            if count > limits.MIME_PARTS or payload.depth > limits.MIME_DEPTH:
                raise TooComplex
            super().attach(payload)

    return BytesParser(Part).parsebytes(raw)


def _children(part: Message) -> list[Message]:
    return [each for each in part.get_payload() if isinstance(each, Message)]


def _leaves(part: Message) -> Iterator[Message]:
    """Give the parts that hold content. Of alternative texts, only the most readable."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = _children(part)
    if part.get_content_subtype() == "alternative":
        texts = [each for each in children if each.get_content_type() in BODY_TYPES]
        best = max(texts, key=_readability, default=None)
        children = [each for each in children if each is best or each not in texts]
        if (
            best and _readability(best) == _PLAIN
        ):  # The plain text says it all; keep only the files.
            for each in children:
                yield from (p for p in _leaves(each) if p.get_content_type() != "text/html")
            return
    for child in children:
        yield from _leaves(child)


def _readability(part: Message) -> int:
    if not _decoded_payload(part).strip():
        return _EMPTY
    return _PLAIN if part.get_content_type() == "text/plain" else _HTML


def _add(content: Content, kind: PartType, data: bytes) -> None:
    """Add a part to the body if it is text, and otherwise to the attachments.

    Text that cannot be shown without loss goes to both.
    """
    readable = kind.type in BODY_TYPES or kind.type.startswith("multipart/")  # one with no boundary
    if not readable or kind.is_attachment:
        _attach(content, kind, data, "part")
        return
    text = to_text(data, kind.charset)
    is_lossy = text.count("\ufffd") > data.count("\ufffd".encode())
    if kind.type == "text/html":
        content.html_bytes += len(data)
        if content.html_bytes <= MARKDOWN_BYTES and markup.is_orderly(text):
            text = markup.as_markdown(text)
        else:
            text, is_lossy = markup.as_words(text), True
    if is_lossy:
        _attach(content, kind, data, "body")
    gap = b"\n" if content.body and not content.body.endswith(b"\n") else b""
    content.body += gap + as_shown(text).encode(errors="replace")


def _attach(content: Content, kind: PartType, data: bytes, stem: str) -> None:
    wanted = kind.file_name or stem + (mimetypes.guess_extension(kind.type) or ".bin")
    name, number = wanted, 1
    while name in content.attachments:
        number += 1
        name = f"{number}-{wanted}"
    content.attachments[name] = data
    content.kinds[name] = kind
