"""The flags column of a message's line in a listing."""

from collections.abc import Mapping
from typing import Any

_FOLDER_FLAGS = {"archive": "A", "sent": "S"}
_PRIORITY_FLAGS = {"interrupt": "!", "low": "l"}


def flags_of(record: Mapping[str, Any]) -> str:
    """Give the three flags of a message's record, with `-` for each that is not set.

    The first is N (unread), A (archived) or S (sent). The second is ! (interrupt) or l (low
    priority). The third is ? if the sender expects a reply.
    """
    state = "N" if record["unread"] else _FOLDER_FLAGS.get(record["folder"], "-")
    priority = _PRIORITY_FLAGS.get(record.get("priority", ""), "-")
    question = "?" if "expect" in record else "-"
    return state + priority + question
