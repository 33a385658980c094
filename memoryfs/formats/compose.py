"""Writing valid RFC 5322."""

import base64
import errno
import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from email.header import Header
from random import getrandbits
from time import time

from memoryfs.base import limits
from memoryfs.base.decoding import as_shown, to_text, unified
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.formats import mime

Fields = dict[str, str]

_STRUCTURED = ("To", "Cc", "Message-ID", "In-Reply-To", "References", "Supersedes")
_LONGEST_LINE = 998
_FOLD_WIDTH = 900  # leaves room in a line for the header's name
TITLE_CHARACTERS = 72
_fold_point = re.compile(rf"(.{{1,{_FOLD_WIDTH}}})(?: |$)")
_plain_words = re.compile(r"([!-<>-~][ -<>-~]*) (?=.)")


@dataclass(slots=True)
class Recipe:
    """How to make a message from a spooled file. It may travel to a worker process."""

    fields: Fields  # as text, to be encoded
    kept: bytes  # header lines that the writer gave and that we do not act on
    body_start: int  # in the file's unified form
    is_mime: bool  # the writer encoded the body


def stage(recipe: Recipe, source: bytes, target: bytes, text: bytes | None = None) -> mime.Summary:
    """Write the message to `target`. `text` is the content of `source`, if that is at hand."""
    file = text or mime.load(source)
    body = unified(file)[recipe.body_start :] if recipe.body_start else file
    if recipe.is_mime:
        rest = recipe.kept + b"\n" + body.replace(b"\r\n", b"\n")
        raw = header_block(_titled(recipe.fields, lambda: mime.content_of(rest).body)) + rest
    else:
        body = _tidy(body)
        raw = plain_message(_titled(recipe.fields, lambda: body), body, recipe.kept)
    return write_message(target, raw)


def write_message(path: bytes, raw: bytes) -> mime.Summary:
    """Write a message to a new file and summarise it.

    One that is too complex to read back whole is refused.
    """
    summary = mime.summary(raw)
    if summary.too_complex:
        parts = f"{limits.MIME_PARTS} MIME parts, nested {limits.MIME_DEPTH} deep"
        size = f"{limits.STORED_HEADER_BYTES // limits.KIB} KiB of encoded headers"
        raise Refusal(errno.E2BIG, f"a message may have at most {parts}, and {size}")
    write_new(path, raw)
    return summary


def write_new(path: bytes, data: bytes) -> None:
    """Write a whole file or leave none. The path is unused, or that of an empty file."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
    try:
        write_all(descriptor, data, 0)
    except OSError:
        os.unlink(path)
        raise
    finally:
        os.close(descriptor)


def write_all(descriptor: int, data: bytes, offset: int) -> None:
    done = os.pwrite(descriptor, data, offset)
    while done < len(data):
        done += os.pwrite(descriptor, data[done:], offset + done)


def plain_message(fields: Fields, body: bytes, kept: bytes = b"") -> bytes:
    """A text message whose body decodes to exactly these bytes."""
    encoding = b"8bit" if _fits_8bit(body) else b"base64"
    return b"".join(
        (
            header_block(fields),
            kept,
            b"MIME-Version: 1.0\nContent-Type: text/plain; charset=utf-8\n",
            b"Content-Transfer-Encoding: %s\n\n" % encoding,
            body if encoding == b"8bit" else base64.encodebytes(body),
        )
    )


def header_block(fields: Fields) -> bytes:
    """Encode the fields as header lines, leaving out the empty ones."""
    return "".join(f"{name}: {_encoded(name, v)}\n" for name, v in fields.items() if v).encode()


def kept_lines(items: Iterable[tuple[str, str]]) -> bytes:
    """Format the headers that pass through from the writer, encoding only where needed."""
    return b"".join(
        f"{name}: {value}\n".replace("\r", "").encode()
        if (value.isascii() or name.lower().startswith("content-")) and _fits(name, value)
        else header_block({name: " ".join(value.split())})
        for name, value in items
    )


def _fits(name: str, value: str) -> bool:
    return max(map(len, f"{name}: {value}".encode().splitlines())) <= _LONGEST_LINE


def _encoded(name: str, value: str) -> str:
    is_literal = "=?" not in value and (value.isprintable() or name != "Subject")
    if value.isascii() and (is_literal or name in _STRUCTURED):
        if len(value) <= _FOLD_WIDTH:
            return value
        if max(map(len, value.split())) <= _FOLD_WIDTH:
            return "\n ".join(_fold_point.findall(value))
    if name == "Subject" and (plain := _plain_words.match(value, 0, _FOLD_WIDTH)):
        # Encoding is slow, and often only the "…" of a subject that was cut short needs it.
        return f"{plain[1]}\n {Header(value[plain.end() :], 'utf-8').encode()}"
    return Header(value, "utf-8").encode()


def _titled(fields: Fields, text: Callable[[], bytes]) -> Fields:
    """Give the fields a subject from the first line of the text, if they have none."""
    if fields["Subject"]:
        return fields
    first_line = as_shown(to_text(text().lstrip()[:4000])).lstrip().partition("\n")[0]
    return fields | {"Subject": one_line(first_line, TITLE_CHARACTERS), "Memoryfs-Untitled": "yes"}


def _tidy(body: bytes) -> bytes:
    """Text becomes UTF-8 with no BOM and with LF line ends. Anything else stays as it is."""
    try:
        text = to_text(body, errors="strict")
    except UnicodeError:
        return body
    return text.replace("\r\n" if "\n" in text else "\r", "\n").encode()


def _is_utf8(data: bytes) -> bool:
    try:
        return data.isascii() or bool(data.decode())
    except UnicodeError:
        return False


def _fits_8bit(body: bytes) -> bool:
    if b"\0" in body or b"\r" in body or not _is_utf8(body):
        return False
    start = 0
    while len(body) - start > _LONGEST_LINE:
        start = body.rfind(b"\n", start, start + _LONGEST_LINE + 1) + 1
        if not start:
            return False
    return True


def new_message_id(domain: str) -> str:
    # The time comes first, so that the catalog's index of these grows at its end.
    return f"<{int(time() * 1000):x}.{getrandbits(64):016x}@{domain}>"
