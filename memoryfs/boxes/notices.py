"""Notices: the server's own words to a box. They are kept until shown once."""

from contextlib import suppress

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase

_MOST_CHARACTERS = 600


class Notices:
    """The notices that one box has yet to be shown.

    On a full disk they are kept in memory alone, since that is when they are most needed.
    """

    def __init__(self, database: StateDatabase, box: Box) -> None:
        self._database = database
        self._box = box
        stored = database.rows("SELECT text FROM notices WHERE box = ? ORDER BY rowid", box.number)
        self.texts: list[str] = [text for (text,) in stored]

    def add(self, text: str) -> None:
        text = one_line(text, _MOST_CHARACTERS)
        if text not in self.texts:
            self.texts.append(text)
            self._store("REPLACE INTO notices VALUES (?, ?)", text)
        if len(self.texts) > limits.NOTICES:
            self.remove(self.texts[0])

    def remove(self, text: str) -> None:
        if text in self.texts:
            self.texts.remove(text)
            self._store("DELETE FROM notices WHERE box = ? AND text = ?", text)

    def _store(self, statement: str, text: str) -> None:
        with suppress(Refusal):
            if self._box.exists:
                self._database.change(statement, self._box.number, text)
