"""A message as `next` shows it: between marks that no body can forge, and within a budget."""

import re

from memoryfs.attention import excerpts
from memoryfs.base.text import clip, visible
from memoryfs.catalog.rows import Row, header_text
from memoryfs.formats import mime
from memoryfs.runtime import workers

LEAST_BODY = 400
_HEADER_LINE_BYTES = 300
_HEADER_LINES = 20
_like_ours = re.compile(
    r"^(?=[^\w\n>]{0,20}(?:-- *(?:end +)?\w{10} *--|(?:mail|notice|from|id) *:|\.\.\. \d+ bytes))",
    re.M | re.I,
)
_client_tag = re.compile(r"<(?=/?\s*(?:system-reminder|task-notification))", re.I)


def defused(text: str) -> str:
    """Break the tags in which agent clients wrap their own words, so that no peer can fake them."""
    return _client_tag.sub("‹", text)


def short_header(row: Row) -> str:
    """Render a message's header for an excerpt, with few lines and none of them long."""
    lines = header_text(row.record).decode().splitlines()[:-1]
    return "".join(_shortened(line) + "\n" for line in lines[:_HEADER_LINES]) + "\n"


async def framed(
    row: Row, path: bytes, most: int | None = None, rest: str = "", before: bytes = b""
) -> workers.Data:
    """Return `before`, followed by the message between its start and end marks.

    A body longer than `most` bytes becomes an excerpt, which names `rest` as the file to read.
    """
    head = short_header(row) if most else header_text(row.record).decode()
    start, end = before + f"--- {row.id} ---\n{defused(head)}".encode(), f"--- end {row.id} ---\n"
    if not most:
        return await workers.produce(_whole, path, start, end.encode())
    excerpt = await workers.parse(_excerpt, path, row.body_size, most, rest, is_brief=True)
    return _between(start, excerpt, end.encode())


def _whole(path: bytes, start: bytes, end: bytes) -> bytes:
    return _between(start, _safe(mime.read_body(path)), end)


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
    return _like_ours.sub("> ", defused(visible(body.decode(errors="ignore")))).encode()


def _between(start: bytes, text: bytes, end: bytes) -> bytes:
    return b"".join((start, text, b"" if text.endswith(b"\n") or not text else b"\n", end))


def _shortened(line: str) -> str:
    short = clip(line, _HEADER_LINE_BYTES)
    return line if short == line else short + "…"
