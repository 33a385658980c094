"""Reading the two ends of a message's text, in a time that hardly depends on its size."""

from memoryfs.base import limits
from memoryfs.base.decoding import unified
from memoryfs.formats import headers, mime

# The two ends together exceed mime.MARKDOWN_BYTES, so abridged HTML is converted as the whole is.
_END_BYTES = 64 * limits.KIB
_LONGEST_LINE = 1000


def read_abridged_body(path: bytes) -> bytes:
    """Read a message's body, skipping the middle of each large MIME part."""
    return mime.content_of(_abridged(unified(mime.load_whole(path)), 0)).body


def _abridged(part: bytes, depth: int) -> bytes:
    if len(part) <= 2 * _END_BYTES:
        return part
    block = headers.split(part)
    boundary = mime.kind_of(block.fields).boundary
    if not boundary or depth > limits.MIME_DEPTH:
        return _without_middle(part, block.body_start)
    delimiter = b"\n--" + boundary.encode(errors="replace")
    preamble, *subparts = part.split(delimiter, limits.MIME_PARTS)
    pieces = [_abridged(subpart, depth + 1) for subpart in subparts]
    return delimiter.join([_without_middle(preamble, block.body_start), *pieces])


def _without_middle(part: bytes, body_start: int) -> bytes:
    """Cut whole lines, or else a multiple of four bytes, so that base64 still decodes."""
    start = _line_after(part, body_start + _END_BYTES)
    surplus = len(part) - start - _END_BYTES - _LONGEST_LINE
    if surplus <= 0:
        return part
    return part[:start] + part[_line_after(part, start + surplus // 4 * 4) :]


def _line_after(part: bytes, position: int) -> int:
    line_end = part.find(b"\n", position, position + _LONGEST_LINE)
    return position if line_end < 0 else line_end + 1
