"""Destroying mail for good."""

import errno
import os
from collections.abc import Callable
from typing import NamedTuple

import trio

from memoryfs.attention.pagers import Pagers
from memoryfs.base.home import Home
from memoryfs.base.progress import Progress, unwatched
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.tag_changes import TagChanges
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.rows import Row
from memoryfs.daemon.backup import snapshot
from memoryfs.formats.maildir import Origin
from memoryfs.maildirs.freshness import Freshness
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.maildirs.resting import Resting
from memoryfs.maildirs.shredder import Shredder
from memoryfs.maildirs.spool import Spool
from memoryfs.maildirs.watcher import Watcher
from memoryfs.notes.note_moves import NoteMoves
from memoryfs.notes.notes import notebook
from memoryfs.runtime.syncer import Syncer
from memoryfs.search.indexer import Indexer
from memoryfs.search.recall.documents import Document
from memoryfs.search.recall.upkeep import RecallIndex

_BOXES_AT_A_TIME = 20
_PAUSE_SECONDS = 0.005  # in which requests are served


class _Target(NamedTuple):
    """What is to be destroyed: a box with all that it holds, or else these rows."""

    box: Box | None
    rows: list[Row]


class Purge:
    """Destroys a box, or one message or note in all its versions, and leaves no trace of it."""

    def __init__(
        self,
        home: Home,
        syncer: Syncer,
        database: StateDatabase,
        boxes: Boxes,
        tag_changes: TagChanges,
        shredder: Shredder,
        catalog: Catalog,
        find: Finder,
        history: History,
        filing: Filing,
        spool: Spool,
        watcher: Watcher,
        resting: Resting,
        freshness: Freshness,
        lifecycle: BoxLifecycle,
        moves: NoteMoves,
        indexer: Indexer,
        recall_index: RecallIndex,
        pagers: Pagers,
    ) -> None:
        self._home = home
        self._syncer = syncer
        self._database = database
        self._boxes = boxes
        self._tag_changes = tag_changes
        self._shredder = shredder
        self._catalog = catalog
        self._find = find
        self._history = history
        self._filing = filing
        self._spool = spool
        self._watcher = watcher
        self._resting = resting
        self._freshness = freshness
        self._lifecycle = lifecycle
        self._moves = moves
        self._indexer = indexer
        self._recall_index = recall_index
        self._pagers = pagers

    def describe(self, name: str) -> str:
        """Say what `carry_out` would destroy, given a box's name or a whole id."""
        target = self._target(name)
        if target.box:
            count = self._catalog.size(target.box.number)
            return f"the box {target.box}, with {count} messages and note versions, and its drafts"
        if target.rows[0].origin == Origin.NOTES:
            first, *others = (f"{quoted(path)} of {box}" for box, path in self._notes(target))
            moves = f", also as {', '.join(others)}" if others else ""
            return f"the note {first}, with its whole history{moves}"
        versions, record = len({row.id for row in target.rows}), target.rows[0].record
        boxes = ", ".join(sorted(map(str, self._affected_boxes(target))))
        several = f", in all {versions} versions" if versions > 1 else ""
        return f"{quoted(record['subject'])} from {record['from']}, in {boxes}{several}"

    async def prepare(self) -> None:
        """Wait until the catalog knows all mail, and the queue holds no link to any."""
        await self._resting.visit_all()
        await self._freshness.wait(*self._boxes.in_memory)
        await self._syncer.flush()

    async def carry_out(self, name: str) -> None:
        """Destroy the box or message with this name or whole id, also in the catalog and index."""
        await self._discard_snapshot()
        await self.prepare()
        target = self._target(name)
        if target.box:
            await self.destroy_boxes([target.box])
            return
        affected = self._affected_boxes(target)
        recalled = self._recall_index.documents_of(target.rows)
        with self._database.atomically():
            self._shredder.doom(self._paths(target))
            for row in target.rows:
                self._tag_changes.forget(row.box, row.id)
        left = self._shredder.destroy()
        for row in target.rows:
            current = self._find.by_seq(row.seq)
            if current and not os.path.lexists(self._find.path_of(current)):
                self._filing.remove(current)
        await self._clear_traces(affected, recalled, [], left)

    async def destroy_boxes(
        self,
        boxes: list[Box],
        confirm: Callable[[list[Box]], list[Box]] = list,
        progress: Progress = unwatched,
    ) -> int:
        """Destroy boxes a few at a time, and give how many went. Call `prepare` first.

        Mail flows meanwhile, so of each few only those go that `confirm` gives back.
        """
        await self._discard_snapshot()
        gone: list[Box] = []
        left: list[str] = []
        for start in range(0, len(boxes), _BOXES_AT_A_TIME):
            some = confirm(boxes[start : start + _BOXES_AT_A_TIME])
            with self._database.deleting():
                for box in some:
                    paths = [*self._home.box_paths(box.name), *self._spool.files_of(box)]
                    self._shredder.doom(paths)
                    self._boxes.delete_record(box)
            left += self._shredder.destroy()
            for box in some:
                self._lifecycle.forget(box)
            gone += some
            progress(start, len(boxes))
            await trio.sleep(_PAUSE_SECONDS)
        recipients = self._find.boxes_with_mail_from(gone)
        for box in recipients:  # What they got from these boxes is now external mail.
            await self._watcher.rebuild(box)
        await self._clear_traces({*gone, *recipients}, [], gone, left)
        return len(gone)

    async def _discard_snapshot(self) -> None:
        """Remove the links to all mail that a running or killed backup keeps in the home."""
        await trio.to_thread.run_sync(snapshot.discard, self._home)

    async def _clear_traces(
        self, affected: set[Box], recalled: list[Document], gone: list[Box], left: list[str]
    ) -> None:
        await self._indexer.drop(*affected)
        for box in affected:
            if box.exists:
                self._pagers.forget_last(box)
        await self._recall_index.purge(recalled, gone)
        if not self._catalog.scrub():
            cause = "the mail is destroyed, but the disk is too full to clear its subjects from"
            raise Refusal(errno.ENOSPC, f"{cause} the catalog; unmount and mount to finish")
        self._shredder.cache_is_clean()
        if left:
            raise Refusal(errno.EACCES, f"could not delete {left[0]}; allow that and purge again")

    def _target(self, name: str) -> _Target:
        if box := self._boxes.by_name.get(name.lower()):
            return _Target(box, [])
        rows = self._all_versions(name.lower())
        if any(row.origin == Origin.ATTACHED for row in rows):
            raise Refusal(errno.EPERM, "it is in an attached maildir; delete it with a mail reader")
        return _Target(None, rows)

    def _affected_boxes(self, target: _Target) -> set[Box]:
        return {self._boxes.by_number[row.box] for row in target.rows}

    def _paths(self, target: _Target) -> list[str]:
        paths = [os.fsdecode(self._find.path_of(row)) for row in target.rows]
        names = {os.fsdecode(row.uniq) for row in target.rows}
        for folder in (self._home.queue, self._home.outgoing):
            paths += [f"{folder}/{n}" for n in os.listdir(folder) if n.partition("+")[0] in names]
        seqs, files = {row.seq for row in target.rows}, []
        for box, path in self._notes(target):
            if (latest := self._history.latest(box.number, path)) and latest.seq in seqs:
                files.append(f"{notebook(box)}/{path}")
        copies = [copy for copy, note in self._spool.note_copies.items() if note() in files]
        paths += [file for file in files if not os.path.isdir(file)]  # A folder took its name.
        paths += map(os.fsdecode, copies)
        return paths

    def _notes(self, target: _Target) -> list[tuple[Box, str]]:
        """List each box and path at which the note is or was."""
        boxes, history = self._boxes.by_number, self._history
        rows = (row for row in target.rows if row.origin == Origin.NOTES)
        return list(dict.fromkeys((boxes[row.box], history.path_of(row)) for row in rows))

    def _all_versions(self, id: str) -> list[Row]:
        rows = {row.seq: row for row in self._find.everywhere(id)}
        if not rows:
            cause = f"{quoted(id)} is neither a box nor the whole id of a message"
            raise Refusal(errno.ENXIO, cause)
        for row in list(rows.values()):
            if row.origin == Origin.NOTES:
                others = self._moves.all_versions(row)
            else:
                ids = (version.id for version in self._find.versions(row))
                others = [copy for each in ids for copy in self._find.everywhere(each)]
            rows |= {other.seq: other for other in others}
        return list(rows.values())
