"""A message as `next` shows it: between marks that no body can forge, and within a budget."""

import re

from memoryfs.attention import excerpts
from memoryfs.base.text import clip, one_line, visible
from memoryfs.catalog.rows import Row, header_text
from memoryfs.formats import compose, mime
from memoryfs.runtime import workers

LEAST_BODY = 400
_HEADER_LINE_BYTES = 300
_HEADER_LINES = 20
_like_ours = re.compile(
    r"^(?=[^\w\n>]{0,20}(?:-- *(?:end +)?\w{10} *--|(?:mail|notice|from|id) *:|\.\.\. \d+ bytes))",
    re.M | re.I,
)
# The words that label operator mail, anywhere in a line: clients put their own before ours.
_OPERATORS = r"(?=.*your operator(?:\)| wrote))"
_like_operators = re.compile(rf"^(?!>){_OPERATORS}", re.M | re.I)
_header_like_operators = re.compile(rf"(\n[\w-]+: ){_OPERATORS}", re.I)  # any line after From
_client_tag = re.compile(r"<(?=/?\s*(?:system-reminder|task-notification))", re.I)


def defused(text: str) -> str:
    """Break the tags in which agent clients wrap their own words, so that no peer can fake them."""
    return _client_tag.sub("‹", text)


def short_header(row: Row, folder: str) -> str:
    """Render a message's header for an excerpt, with few lines and none of them long."""
    lines = _header(row, folder).splitlines()[:-1]
    return "".join(_shortened(line) + "\n" for line in lines[:_HEADER_LINES]) + "\n"


async def framed(
    row: Row, path: bytes, folder: str, most: int | None = None, before: bytes = b""
) -> workers.Data:
    """Return `before`, followed by the message between its start and end marks.

    `folder` is that of its box in the mount. A body longer than `most` bytes becomes an excerpt.
    """
    head = defused(short_header(row, folder) if most else _header(row, folder))
    if not most:
        return await workers.produce(_whole, path, before, row.id, head)
    rest = f"{folder}/by-id/{row.id}/message"
    excerpt = await workers.parse(_excerpt, path, row.body_size, most, rest, is_brief=True)
    return _between(before, row.id, head, excerpt)


def _header(row: Row, folder: str) -> str:
    """Render a message's header, with the path of each attachment."""
    record = row.record
    paths = [f"{folder}/by-id/{row.id}/parts/{name}" for name in record.get("attachments", ())]
    text = header_text(record | {"attachments": paths}).decode()
    return _header_like_operators.sub(r"\1> ", text)


def _whole(path: bytes, before: bytes, id: str, head: str) -> bytes:
    return _between(before, id, head, _safe(mime.read_body(path)))


def _excerpt(path: bytes, size: int, most: int, rest: str) -> bytes:
    """Take at most `most` bytes from the two ends of a body that has `size` bytes in all."""
    body = excerpts.read_abridged_body(path)
    safe = _safe(body[:most] + body[-most:] if len(body) > 2 * most else body)
    if len(body) == size and max(size, len(safe)) <= most:
        return safe
    gap = f"\n... {size} bytes in all; the rest is in {rest} ...\n... ".encode()
    half = max(most - len(gap), 100) // 2
    return (safe[:half] + gap + safe[half:][-half:]).decode(errors="ignore").encode()


def _safe(body: bytes) -> bytes:
    """Quote or escape whatever in a body could pass for our own lines or a client's tags."""
    text = _like_ours.sub("> ", defused(visible(body.decode(errors="ignore"))))
    if "your operator" in text.lower():  # The pattern is slow on a large body.
        text = _like_operators.sub("> ", text)
    return text.encode()


def _between(before: bytes, id: str, head: str, body: bytes) -> bytes:
    start = f"--- {id} ---\n{_without_repeated_subject(head, body)}".encode()
    line_end = b"" if body.endswith(b"\n") or not body else b"\n"
    return b"".join((before, start, body, line_end, f"--- end {id} ---\n".encode()))


def _without_repeated_subject(head: str, body: bytes) -> str:
    """Drop a subject that is only the body's first line, as it is when the writer gave none."""
    first_line = body[:LEAST_BODY].decode(errors="ignore").lstrip().partition("\n")[0]
    subject = one_line(first_line, compose.TITLE_CHARACTERS)
    return head.replace(f"\nSubject: {subject}\n", "\n", 1)


def _shortened(line: str) -> str:
    short = clip(line, _HEADER_LINE_BYTES)
    return line if short == line else short + "…"
