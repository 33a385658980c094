"""Finding all the versions of a note that has been in several notebooks.

A move may pass through drafts/, or be a copy and a removal. What it always keeps is the file's
bytes and its modification time, so each version and each removal records those as its fingerprint.
"""

from collections import defaultdict
from functools import cache

from memoryfs.base import limits
from memoryfs.catalog.history import DELETED
from memoryfs.catalog.rows import Row
from memoryfs.formats import headers, mime
from memoryfs.maildirs.store import Store
from memoryfs.notes.notes import FINGERPRINT


def all_versions(store: Store, row: Row) -> list[Row]:
    """Give the note's history, what came before each move to it, and what followed each move on."""
    history = store.history

    @cache
    def fingerprint(seq: int) -> str:
        if not (found := store.find.by_seq(seq)):
            return ""
        raw = mime.load(store.path_of(found), limits.STORED_HEADER_BYTES)
        return headers.split(raw).fields.get(FINGERPRINT.lower(), "")

    taken: dict[int, None] = {}
    pending = [history.entries(row.box, history.path_of(row))]
    while pending:
        entries = [entry for entry in pending.pop() if entry.seq not in taken]
        taken |= dict.fromkeys(entry.seq for entry in entries)
        digests = {entry.digest for entry in entries} - {DELETED}
        ours: defaultdict[bool, set[str]] = defaultdict(set)  # by whether it is a removal
        for entry in entries:
            ours[entry.digest == DELETED].add(fingerprint(entry.seq))
        for box, path in history.notes_that_held(digests):
            others = history.entries(box, path)
            for position, other in enumerate(others, 1):
                is_removal = other.digest == DELETED
                if other.seq in taken or not (is_removal or other.digest in digests):
                    continue
                if (found := fingerprint(other.seq)) and found in ours[not is_removal]:
                    # What was later written under the name that it left is another note.
                    pending.append(others[:position] if is_removal else others)
    return [version for seq in taken if (version := store.find.by_seq(seq))]
