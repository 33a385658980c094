"""Turning HTML mail into text."""

import re
from html import unescape

_unseen = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_line_break = re.compile(r"<(?:br|p|div|tr|li|h[1-6]|pre|blockquote)\b[^<>]*+>", re.I)
_cell = re.compile(r"<t[dh]\b[^<>]*+>", re.I)
_tag = re.compile(r"<[a-zA-Z/!?][^<>]*+>")


def as_markdown(html: str) -> str:
    """The text with its links, lists and emphasis. It takes a second or two for each megabyte."""
    import html2text  # slow to import, and agents seldom send HTML

    converter = html2text.HTML2Text(bodywidth=0)
    converter.unicode_snob = True  # or "café" loses its accent
    try:
        return converter.handle(html).strip() + "\n"
    except AssertionError:  # how Python's HTML parser reports a bad declaration
        return html


def as_words(html: str) -> str:
    """Only the words and lines, for HTML so large that a box's other mail would wait for it."""
    text = _unseen.sub("", html)
    text = _tag.sub("", _cell.sub(" ", _line_break.sub("\n", text)))
    lines = map(str.strip, unescape(text).split("\n"))
    return "\n".join(filter(None, lines)) + "\n"
