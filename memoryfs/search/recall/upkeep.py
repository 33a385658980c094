"""Keeping the recall index in step with the catalog: words first, and then meaning."""

import logging
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress

import trio

from memoryfs.base.home import Home
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.events import Change, MailChanged
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import History
from memoryfs.catalog.recall_backlog import RecallBacklog
from memoryfs.catalog.rows import Row
from memoryfs.formats.maildir import Origin
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.search.recall.child import Child, ChildDied, ChildFailed
from memoryfs.search.recall.documents import Document
from memoryfs.search.recall.model import Model

log = logging.getLogger(__name__)

_ROWS_A_BATCH = 128
_PASSAGES_A_BATCH = 32
_QUIET_SECONDS = 1
_BUSY_ROWS = 50  # After so many new ones, indexing pauses, so that it hardly slows a flood of mail.
_PAUSE_AFTER_FAILURE_SECONDS = 30
_TITLE_CHARACTERS = 200

Step = Callable[[], Awaitable[None]]


class RecallIndex:
    """Feeds the index in the background, newest text first, and makes it anew if it is damaged."""

    def __init__(
        self,
        home: Home,
        boxes: Boxes,
        find: Finder,
        history: History,
        backlog: RecallBacklog,
        model: Model,
        notebook: Callable[[Box], str],
        nursery: trio.Nursery,
    ) -> None:
        self._folder = f"{home.cache}/recall"
        self._boxes = boxes
        self._find = find
        self._history = history
        self._backlog = backlog
        self._model = model
        self._notebook = notebook
        self._writer = Child(nursery, "memoryfs.search.recall.writer:Writer")
        self.ranker = Child(nursery, "memoryfs.search.recall.ranker:Ranker")
        self._writer.arguments = self.ranker.arguments = [self._folder]
        self._writing = trio.Lock()
        self._advanced = trio.Event()
        self._wanted: dict[Step, trio.Event] = {
            self._add_words: trio.Event(),
            self._add_meaning: trio.Event(),
        }
        self._generation = 0  # counts the times that the index was discarded
        self._failures = 0  # in a row

    def unembedded(self) -> int:
        """Give how many passages wait for the model; none if there is no model to wait for."""
        progress, fingerprint = self._backlog.progress, self._model.fingerprint()
        if not fingerprint or not progress.batches:
            return 0
        return max(progress.unembedded, int(progress.model != fingerprint))

    async def run(self) -> None:
        async with trio.open_nursery() as nursery:
            nursery.start_soon(self._work_off, self._backlog.size, self._add_words)
            nursery.start_soon(self._work_off, self.unembedded, self._add_meaning)

    async def catch_up(self, waiting: Callable[[], int]) -> None:
        """Index at once, and return when `waiting` gives 0. The caller limits the time."""
        while waiting():
            for wanted in self._wanted.values():
                wanted.set()
            await self._advanced.wait()

    async def refresh(self, ids: list[str]) -> None:
        """Bring up to date the documents that a question found where they no longer are."""
        async with self._writing:
            with suppress(ChildFailed, ChildDied):
                while ids:
                    ids = ids[await self._update([self._document(id) for id in ids]) :]

    def mail_changed(self, event: MailChanged) -> None:
        """Index a message again that is current once more, because its correction is gone."""
        if event.change is Change.REMOVED:
            for earlier in self._find.replaced_by(event.row):
                self._backlog.add(earlier.seq)

    def documents_of(self, rows: list[Row]) -> list[Document]:
        """Name the rows' documents for `purge`, while the catalog still has them."""
        return [Document(row.id, note=self._note_key(row)) for row in rows]

    async def purge(self, documents: list[Document], boxes: list[Box]) -> None:
        """Clear these documents, and all that the boxes held, from the index's files."""
        async with self._writing:
            if not os.path.exists(self._folder):
                await self._discard()  # Its processes may still hold the deleted files.
                return
            self.ranker.stop()
            try:
                left = await self._writer.call("purge", documents, [box.number for box in boxes])
            except (ChildFailed, ChildDied):
                await self._discard()
                return
            self._backlog.progress.unembedded = left
            self._backlog.save()
            if boxes:  # Other boxes may hold some of their mail too.
                self._backlog.add_all()

    async def start_anew(self) -> None:
        """Discard the index. It is then made again."""
        generation = self._generation
        async with self._writing:
            if generation == self._generation:
                await self._discard()

    async def _discard(self) -> None:
        with trio.CancelScope(shield=True):
            self._generation += 1
            self._backlog.clear()
            self._writer.stop()
            await trio.to_thread.run_sync(shutil.rmtree, self._folder, True)
            self.ranker.stop()

    async def _work_off(self, waiting: Callable[[], int], step: Step) -> None:
        """Take steps while work waits; in a flood of mail one a second, unless a question waits."""
        while True:
            seen = self._backlog.last_seq
            with trio.move_on_after(_QUIET_SECONDS):
                await self._wanted[step].wait()
            while True:
                self._wanted[step] = trio.Event()
                if not waiting():
                    break
                try:
                    await step()
                except (ChildFailed, ChildDied) as error:
                    await self._recover(error)
                self._advanced.set()
                self._advanced = trio.Event()
                if self._backlog.last_seq - seen >= _BUSY_ROWS:
                    break

    async def _recover(self, error: Exception) -> None:
        self._failures += 1
        if isinstance(error, ChildFailed) and "disk is full" not in str(error):
            await self.start_anew()
        if self._failures > 1:  # Mail flows without the index.
            log.warning("cannot index for recall: %s", error)
            await trio.sleep(_PAUSE_AFTER_FAILURE_SECONDS)

    async def _add_words(self) -> None:
        async with self._writing:
            if not self._backlog.size():
                return
            gap, rows = self._backlog.take(_ROWS_A_BATCH)
            documents, time_slice = [], TimeSlice()
            for id in dict.fromkeys(id for _, id in rows):
                documents.append(self._document(id))
                await time_slice.give_way()
            done = await self._update(documents)
            left = {document.id for document in documents[done:]}
            next_seq = next((seq for seq, id in rows if id in left), None)
            if next_seq is not None:
                self._backlog.shrink(gap, next_seq + 1)
            else:
                self._backlog.shrink(gap, rows[-1][0] if len(rows) == _ROWS_A_BATCH else gap[0])
            self._failures = 0

    async def _update(self, documents: list[Document]) -> int:
        """Give the writer one batch, and return how many of the documents it got to."""
        progress = self._backlog.progress
        done, unread, progress.unembedded = await self._writer.call(
            "update", documents, progress.batches
        )
        progress.batches += 1
        for document in documents:
            row = self._current_row(document.id) if document.id in unread else None
            if row and self._document(row.id).file != document.file:  # A mark renamed the file.
                self._backlog.add(row.seq)
        self._backlog.save()
        return int(done)

    async def _add_meaning(self) -> None:
        fingerprint, generation = self._model.fingerprint(), self._generation
        if not await self._model.embed([""], fingerprint):  # A broken model must cost no vectors.
            return
        async with self._writing:
            passages = await self._writer.call("unembedded", fingerprint, _PASSAGES_A_BATCH)
        vectors = []
        for passage, text in passages:  # one by one, so that a question's turn comes soon
            if not (made := await self._model.embed([text], fingerprint)):
                return
            vectors.append((passage, made[0]))
        async with self._writing:
            if generation == self._generation:
                progress = self._backlog.progress
                progress.unembedded = await self._writer.call("add_vectors", vectors)
                progress.model = fingerprint
                self._backlog.save()

    def _current_row(self, id: str) -> Row | None:
        holders = self._backlog.holders(id)
        return self._backlog.current(id, holders[0]) if holders else None

    def _document(self, id: str) -> Document:
        """Describe what is current under an id, and in which boxes."""
        boxes = tuple(self._backlog.holders(id))
        row = self._backlog.current(id, boxes[0]) if boxes else None
        if not row or row.record.get("status") == "withdrawn":
            return Document(id)
        if row.origin != Origin.NOTES:
            subject = one_line(row.record["subject"], _TITLE_CHARACTERS)
            return Document(id, boxes, self._find.path_of(row), subject, row.stamp)
        path = self._history.path_of(row)
        file = os.fsencode(f"{self._notebook(self._boxes.by_number[row.box])}/{path}")
        title = one_line(os.path.splitext(path)[0], _TITLE_CHARACTERS)
        return Document(id, boxes, file, title, row.stamp, self._note_key(row))

    def _note_key(self, row: Row) -> bytes | None:
        if row.origin != Origin.NOTES:
            return None
        return os.fsencode(f"{row.box}/{self._history.path_of(row)}")
