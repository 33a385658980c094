"""Turning HTML mail into text."""

import re
from html import unescape
from itertools import accumulate

_unseen = re.compile(r"<!--.*?(?:-->|\Z)|<(script|style|title)\b.*?(?:</\1\s*>|\Z)", re.I | re.S)
_line_break = re.compile(r"<(?:br|p|div|tr|li|h[1-6]|pre|blockquote)\b[^<>]*+>", re.I)
_cell = re.compile(r"<t[dh]\b[^<>]*+>", re.I)
_tag = re.compile(r"<[a-zA-Z/!?][^<>]*+>")
_nesting = re.compile(r"<(/?)(?:blockquote|ul|ol)\b", re.I)
_whole_tag = re.compile(r"""<[a-zA-Z/!?](?:[^<>=]|="[^"<]*"|='[^'<]*'|=(?!["']))*>""")
_opening = re.compile(r"<[a-zA-Z/!?]")
_DEEPEST = 50
_MOST_UNCLOSED = 50


def is_orderly(html: str) -> bool:
    """Whether `as_markdown` takes linear time. Deep nesting and unclosed tags make it quadratic."""
    steps = (-1 if slash else 1 for slash in _nesting.findall(html))
    depths = accumulate(steps, lambda depth, step: max(depth + step, 0), initial=0)
    unclosed_tags = len(_opening.findall(html)) - len(_whole_tag.findall(html))
    unclosed_comments = html.rpartition("-->")[2].count("<!--")
    return max(depths) <= _DEEPEST and unclosed_tags + unclosed_comments <= _MOST_UNCLOSED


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
    """Only the words and lines, for HTML whose Markdown would keep other mail waiting."""
    text = _unseen.sub("", html)
    text = _tag.sub("", _cell.sub(" ", _line_break.sub("\n", text)))
    lines = map(str.strip, unescape(text).split("\n"))
    return "\n".join(filter(None, lines)) + "\n"
