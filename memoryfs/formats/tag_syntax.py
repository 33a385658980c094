"""Which words may be tags."""

import errno
import re

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line, quoted

RESERVED = frozenset({"unread", "inbox", "archived", "sent", "memory"})


_shape = re.compile(r"[^-+./,\s][^/,\s]*")


def is_well_formed(tag: str) -> bool:
    clean = _shape.fullmatch(tag) and one_line(tag) == tag
    return bool(clean) and len(tag.encode()) <= limits.TAG_BYTES


def check(tag: str, reserved: frozenset[str] = RESERVED) -> None:
    """Refuse a tag that is reserved or badly formed."""
    if tag in reserved:
        raise Refusal(errno.EINVAL, f"the tag {tag} is set by the server; choose another")
    if not is_well_formed(tag):
        rule = f"one word of at most {limits.TAG_BYTES} bytes, without / or , or a leading . + -"
        raise Refusal(errno.EINVAL, f"{quoted(tag)} is not a tag: use {rule}")


def check_count(count: int) -> None:
    if count > limits.TAGS_PER_MESSAGE:
        raise Refusal(errno.E2BIG, f"a message may have {limits.TAGS_PER_MESSAGE} tags at most")


def usable(tags: list[str]) -> list[str]:
    """Pick the tags that a message may have from those in its header."""
    return [t for t in tags[: limits.TAGS_PER_MESSAGE] if is_well_formed(t) and t not in RESERVED]
