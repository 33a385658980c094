"""The record of what a session's box has handed over, until the session is known to have it."""

from contextlib import suppress
from dataclasses import dataclass, field

from memoryfs.base.clock import now
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


@dataclass
class Handover:
    """One message or notice that a reader took.

    A restart forgets `digest` and `is_shown`, which can only cause a repeat.
    """

    key: str  # a message's id, or a notice's text
    is_notice: bool = False
    stamp: int = field(default_factory=now)
    digest: bytes = b""  # of the text that the reader got, where that is known
    is_shown: bool = False  # it is in the conversation, but the model may not have been asked yet


class Handovers:
    """The handovers that are still unconfirmed. On a full disk they live in memory alone."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        self._by_box: dict[int, dict[str, Handover]] = {}
        for box, key, is_notice, stamp in database.rows("SELECT * FROM handovers ORDER BY rowid"):
            self._by_box.setdefault(box, {})[key] = Handover(key, bool(is_notice), stamp)

    def of(self, box: Box) -> list[Handover]:
        return list(self._by_box.get(box.number, {}).values())

    def add(self, box: Box, handover: Handover) -> None:
        """Record a handover, if the box has a live session."""
        if box.has_session:
            self._by_box.setdefault(box.number, {})[handover.key] = handover
            values = (box.number, handover.key, handover.is_notice, handover.stamp)
            with suppress(Refusal):
                self._database.change("REPLACE INTO handovers VALUES (?, ?, ?, ?)", *values)

    def drop(self, box: Box, key: str) -> None:
        pending = self._by_box.get(box.number, {})
        if pending.pop(key, None):
            if not pending:
                del self._by_box[box.number]
            with suppress(Refusal):
                self._database.change(
                    "DELETE FROM handovers WHERE box = ? AND key = ?", box.number, key
                )
