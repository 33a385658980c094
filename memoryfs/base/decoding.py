"""Turning bytes into text, by the labels and byte order marks of the WHATWG Encoding standard."""

import webencodings

from memoryfs.base.text import without_colours


def to_text(data: bytes, charset: str | None = None, errors: str = "replace") -> str:
    """Decode by the byte order mark, else by the charset. No known charset means UTF-8."""
    encoding = webencodings.lookup(charset or "") or webencodings.UTF8
    return str(webencodings.decode(data, encoding, errors)[0])


def as_shown(text: str) -> str:
    """The text with LF line ends and without a terminal's colour codes."""
    return without_colours(text).replace("\r\n", "\n").replace("\r", "\n")


def unified(file: bytes) -> bytes:
    """A file with headers, in a form whose lines can be found: not UTF-16, and with LFs.

    Any other file is unchanged, since what follows the headers may name a charset of its own.
    A CR ends a line only in a file with no LF, so that a CR in a value cannot add a header.
    """
    text, encoding = webencodings.decode(file, webencodings.UTF8)
    if encoding is not webencodings.UTF8:
        file = text.encode()
    return file if b"\n" in file else file.replace(b"\r", b"\n")
