"""Finding all the versions of a note that has been in several notebooks.

A move may pass through drafts/, or be a copy and a removal. What it always keeps is the file's
bytes and its modification time, so each version and each removal records those as its fingerprint.
"""

from collections import defaultdict
from functools import cache

from memoryfs.base import limits
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import DELETED, History
from memoryfs.catalog.rows import Row
from memoryfs.formats import headers, mime
from memoryfs.notes.versions import FINGERPRINT


class NoteMoves:
    """Follows a note from notebook to notebook, so that a purge finds all of it."""

    def __init__(self, find: Finder, history: History) -> None:
        self._find = find
        self._history = history

    def all_versions(self, row: Row) -> list[Row]:
        """Give the note's history, with what came before and after each of its moves."""

        @cache
        def fingerprint(seq: int) -> str:
            if not (found := self._find.by_seq(seq)):
                return ""
            raw = mime.load(self._find.path_of(found), limits.STORED_HEADER_BYTES)
            return headers.split(raw).fields.get(FINGERPRINT.lower(), "")

        taken: dict[int, None] = {}
        pending = [self._history.entries(row.box, self._history.path_of(row))]
        while pending:
            entries = [entry for entry in pending.pop() if entry.seq not in taken]
            taken |= dict.fromkeys(entry.seq for entry in entries)
            digests = {entry.digest for entry in entries} - {DELETED}
            ours: defaultdict[bool, set[str]] = defaultdict(set)  # by whether it is a removal
            for entry in entries:
                ours[entry.digest == DELETED].add(fingerprint(entry.seq))
            for box, path in self._history.notes_that_held(digests):
                others = self._history.entries(box, path)
                for position, other in enumerate(others, 1):
                    is_removal = other.digest == DELETED
                    if other.seq in taken or not (is_removal or other.digest in digests):
                        continue
                    if (found := fingerprint(other.seq)) and found in ours[not is_removal]:
                        # What was later written under the name that it left is another note.
                        pending.append(others[:position] if is_removal else others)
        return [version for seq in taken if (version := self._find.by_seq(seq))]
