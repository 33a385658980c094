"""Destroying mail for good."""

import errno
import os
from collections.abc import Callable

from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Row
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.store import Store
from memoryfs.notes import note_moves
from memoryfs.notes.notes import notebook
from memoryfs.search.indexer import Indexer

_UNTAG = "DELETE FROM tag_changes WHERE box = ? AND id = ?"


class Purge:
    """Of a box with all that it holds, or of one message or note in all its versions."""

    def __init__(self, store: Store, target: str) -> None:
        self._store = store
        self.box = store.boxes.by_name.get(target.lower())
        self.rows = [] if self.box else self._all_versions(target.lower())
        if any(row.origin == Origin.ATTACHED for row in self.rows):
            raise Refusal(errno.EPERM, "it is in an attached maildir; delete it with a mail reader")

    def describe(self) -> str:
        if self.box:
            count = self._store.catalog.size(self.box.number)
            return f"the box {self.box}, with {count} messages and note versions, and its drafts"
        versions, record = len({row.id for row in self.rows}), self.rows[0].record
        boxes = ", ".join(sorted(map(str, self._boxes())))
        if self.rows[0].origin == Origin.NOTES:
            first, *others = (f"{quoted(path)} of {box}" for box, path in self._notes())
            moves = f", also as {', '.join(others)}" if others else ""
            return f"the note {first}, with its whole history{moves}"
        several = f", in all {versions} versions" * (versions > 1)
        return f"{quoted(record['subject'])} from {record['from']}, in {boxes}{several}"

    async def carry_out(self, indexer: Indexer, on_changed: Callable[[Box], None]) -> None:
        """The caller has let the queue drain."""
        store, changed = self._store, self._boxes()
        with store.state.atomically():
            store.shredder.doom(self._paths())
            for row in self.rows:
                store.state.change(_UNTAG, row.box, row.id)
            if self.box:
                store.state.change("DELETE FROM boxes WHERE number = ?", self.box.number)
        left = store.shredder.destroy()
        for row in self.rows:
            current = store.find.by_seq(row.seq)
            if current and not os.path.lexists(store.path_of(current)):
                store.filing.remove(current)
        if self.box:
            store.drop_box(self.box)
        for box in changed:
            if self.box and box.exists:  # What it got from the purged box is now external mail.
                await store.watcher.rebuild(box)
            await indexer.drop(box)
            on_changed(box)
        if not store.catalog.scrub():
            cause = "the mail is destroyed, but the disk is too full to clear its subjects from"
            raise Refusal(errno.ENOSPC, f"{cause} the catalog; unmount and mount to finish")
        store.shredder.cache_is_clean()
        if left:
            raise Refusal(errno.EACCES, f"could not delete {left[0]}; allow that and purge again")

    def _boxes(self) -> set[Box]:
        numbers = {row.box for row in self.rows}
        if self.box:
            query = "SELECT DISTINCT box FROM mail WHERE author = ?"
            numbers = {self.box.number, *self._store.catalog.column(query, self.box.number)}
        return {self._store.boxes.by_number[number] for number in numbers}

    def _paths(self) -> list[str]:
        store = self._store
        if self.box:
            return [*store.home.box_paths(self.box.name), *store.spool.files_of(self.box)]
        paths = [os.fsdecode(store.path_of(row)) for row in self.rows]
        names = {os.fsdecode(row.uniq) for row in self.rows}
        for folder in (store.home.queue, store.home.outgoing):
            paths += [f"{folder}/{n}" for n in os.listdir(folder) if n.partition("+")[0] in names]
        seqs, files = {row.seq for row in self.rows}, []
        for box, path in self._notes():
            if (latest := store.history.latest(box.number, path)) and latest.seq in seqs:
                files.append(f"{notebook(box)}/{path}")
        copies = [copy for copy, note in store.spool.note_copies.items() if note() in files]
        paths += [file for file in files if not os.path.isdir(file)]  # A folder took its name.
        paths += map(os.fsdecode, copies)
        return paths

    def _notes(self) -> list[tuple[Box, str]]:
        """Each place where the note is or was."""
        boxes, history = self._store.boxes.by_number, self._store.history
        rows = (row for row in self.rows if row.origin == Origin.NOTES)
        return list(dict.fromkeys((boxes[row.box], history.path_of(row)) for row in rows))

    def _all_versions(self, id: str) -> list[Row]:
        store = self._store
        rows = {row.seq: row for row in store.catalog.rows("WHERE id = ?", id)}
        if not rows:
            cause = f"{quoted(id)} is neither a box nor the whole id of a message"
            raise Refusal(errno.ENXIO, cause)
        for row in list(rows.values()):
            if row.origin == Origin.NOTES:
                others = note_moves.all_versions(store, row)
            else:
                ids = (version.id for version in store.find.versions(row))
                others = [copy for each in ids for copy in store.catalog.rows("WHERE id = ?", each)]
            rows |= {other.seq: other for other in others}
        return list(rows.values())
