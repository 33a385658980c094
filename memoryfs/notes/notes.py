"""Notes: a folder of ordinary files, each change to which is stored as a message.

A note's file is always whole, since it is replaced by a rename. So storing a version is the same
after a save and after a crash: compare the file with the latest version.
"""

import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import formatdate
from pathlib import Path

import trio

from memoryfs.base import limits
from memoryfs.base.config import Config
from memoryfs.base.refusal import Refusal, surviving
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import DELETED, History
from memoryfs.catalog.rows import Row
from memoryfs.formats import mime
from memoryfs.formats.compose import new_message_id
from memoryfs.formats.note_header import NoteHeader
from memoryfs.maildirs.delivery import Delivery
from memoryfs.maildirs.spool import Spool
from memoryfs.notes import versions
from memoryfs.notes.versions import VersionRecipe
from memoryfs.runtime import workers
from memoryfs.runtime.syncer import Syncer
from memoryfs.runtime.time_slices import TimeSlice

_LIGHT_BYTES = 32 * limits.KIB  # The version of a larger note is made in a worker process.


def has_versions(path: str) -> bool:
    """Whether saves of this note are kept. Those of hidden files and editors' backups are not."""
    return not any(part.startswith(".") or part.endswith("~") for part in path.split("/"))


def notebook(box: Box) -> str:
    """Return the folder on disk that the mount shows as the box's memory/."""
    return f"{box.folders}/memory"


def note_paths(box: Box, folder: str = "") -> list[str]:
    """List the notes at any depth under `folder`, by their paths relative to memory/."""
    root = Path(notebook(box))
    return sorted(str(p.relative_to(root)) for p in (root / folder).rglob("*") if _is_note(p))


def has_notes(box: Box) -> bool:
    """Whether `note_paths` would list any."""
    folders = [notebook(box)]
    while folders:
        with suppress(OSError), os.scandir(folders.pop()) as entries:
            for entry in entries:
                if entry.is_file(follow_symlinks=False):
                    return True
                if entry.is_dir(follow_symlinks=False):
                    folders.append(entry.path)
    return False


@dataclass(frozen=True)
class Saver:
    """Who changes a note, and how to tell them later that a large version could not be stored."""

    box: Box
    report_failure: Callable[[str, Refusal], None]  # given the note's path


@dataclass(frozen=True)
class _Change:
    """A change to a note that is yet to be stored as a version."""

    path: str
    moved_from: str
    mtime: int
    source: bytes | None  # a file with the new text; None for a removal
    saver: Saver

    @property
    def is_light(self) -> bool:
        return not self.source or os.path.getsize(self.source) <= _LIGHT_BYTES


class Notes:
    """Stores a version for each change to a note. All paths are relative to memory/.

    A small version is stored at once. A large one, and those behind it in the same notebook, are
    stored in the background, and the box is unsettled meanwhile.
    """

    def __init__(
        self,
        config: Config,
        syncer: Syncer,
        find: Finder,
        history: History,
        spool: Spool,
        delivery: Delivery,
        nursery: trio.Nursery,
    ) -> None:
        self._config = config
        self._syncer = syncer
        self._find = find
        self._history = history
        self._spool = spool
        self._delivery = delivery
        self._nursery = nursery
        self._backlogs: dict[Box, deque[tuple[_Change, Callable[[], None]]]] = {}

    async def content(self, row: Row) -> bytes:
        """Return the whole text of a version."""
        return await workers.parse(mime.read_exact_body, self._find.path_of(row))

    def record(
        self, box: Box, path: str, saver: Saver, moved_from: str = "", mtime: int = 0
    ) -> None:
        """Store what is now at `path`, a file or nothing, unless that is the latest version.

        `mtime` is that of the file that has just left `path`, if one has.
        """
        file = Path(notebook(box), path)
        exists = _is_note(file)
        if exists:
            self._syncer.soon(bytes(file), bytes(file.parent))
            mtime = file.stat().st_mtime_ns
        else:
            self._syncer.soon(bytes(file.parent))
        if not has_versions(path):
            if moved_from:
                self.record(box, moved_from, saver, mtime=mtime)
            return
        change = _Change(path, moved_from, mtime, bytes(file) if exists else None, saver)
        if box in self._backlogs or not change.is_light:
            self._postpone(box, change)
        else:
            self._store(box, change)

    def record_move(self, box: Box, old: str, new: str, saver: Saver) -> None:
        """Store the rename of a note, or of every note in a renamed folder."""
        if not os.path.isdir(f"{notebook(box)}/{new}"):
            self.record(box, new, saver, old)
            return
        for path in note_paths(box, new):
            self.record(box, path, saver, old + path.removeprefix(new))

    async def catch_up(self, box: Box) -> None:
        """Wait until every change so far to the box's notes is stored, or has failed."""
        if box in self._backlogs:
            await box.settled()

    def recover(self, box: Box) -> None:
        """Store what a crash kept from being stored; or bring back a notebook that is gone."""
        current = {
            path: latest
            for path in self._history.paths(box.number)
            if (latest := self._history.latest(box.number, path)) and latest.digest != DELETED
        }
        if not os.path.isdir(notebook(box)):
            for path, version in current.items():
                with surviving(f"the note {path} of {box}"):
                    self._restore(box, path, version.seq)
        saver = Saver(box, _log_failure)
        paths = note_paths(box)
        gone = {current[path].digest: path for path in current.keys() - set(paths)}
        for path in paths:
            file = Path(notebook(box), path)
            if not (content := file.read_bytes()) and path not in current and has_versions(path):
                file.unlink()  # made, and not yet written
            self.record(box, path, saver, gone.pop(versions.digest_of(content), ""))
        for path in current:
            self.record(box, path, saver)

    def _restore(self, box: Box, path: str, seq: int) -> None:
        row = self._find.by_seq(seq)
        if row and has_versions(path) and not path.startswith("/"):
            file = Path(notebook(box), path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(mime.read_exact_body(self._find.path_of(row)))

    def _postpone(self, box: Box, change: _Change) -> None:
        if change.source:  # The next save replaces the note's file, so a link keeps this text.
            link = self._spool.staging_path()
            os.link(change.source, link)
            change = replace(change, source=link)
        if box not in self._backlogs:
            self._backlogs[box] = deque()
            self._nursery.start_soon(self._store_backlog, box)
        self._backlogs[box].append((change, box.unsettle(is_send=True)))

    async def _store_backlog(self, box: Box) -> None:
        backlog, time_slice = self._backlogs[box], TimeSlice()
        while backlog:
            await time_slice.give_way()
            change, settle = backlog.popleft()
            try:
                if box.exists and change.is_light:
                    self._store(box, change)
                elif box.exists:
                    await self._store_in_worker(box, change)
            except (OSError, Refusal) as error:
                change.saver.report_failure(change.path, Refusal.of(error))
            finally:
                settle()
                _discard(change.source)
        del self._backlogs[box]

    def _store(self, box: Box, change: _Change) -> None:
        staged = self._spool.staging_path()
        if summary := versions.stage(self._recipe(box, change), staged):
            self._delivery.commit(staged, summary, self._delivery.stamp())

    async def _store_in_worker(self, box: Box, change: _Change) -> None:
        staged = self._spool.staging_path()
        try:
            summary = await workers.in_worker(versions.stage, self._recipe(box, change), staged)
            if summary and box.exists:
                self._delivery.commit(staged, summary, self._delivery.stamp())
        finally:
            _discard(staged)

    def _recipe(self, box: Box, change: _Change) -> VersionRecipe:
        latest = self._history.latest(box.number, change.path)
        moved = self._history.latest(box.number, change.moved_from)
        latest_row = self._find.by_seq(latest.seq) if latest else None
        address = f"{box.name}@{self._config.domain}"
        fields = {
            "From": address,
            "To": address,
            "Date": formatdate(localtime=True),
            "Subject": one_line(change.path),
            "Message-ID": new_message_id(self._config.domain),
            "Supersedes": " ".join(f"<{each.message_id}>" for each in (latest, moved) if each),
        }
        moved_from = change.moved_from if moved else ""
        return VersionRecipe(
            fields,
            NoteHeader(change.path, moved_from=moved_from, author=change.saver.box.name),
            change.source,
            change.mtime,
            latest.digest if latest else DELETED,
            self._find.path_of(latest_row) if latest_row else None,
        )


def _is_note(file: Path) -> bool:
    return os.path.isfile(file) and not os.path.islink(file)


def _discard(file: bytes | None) -> None:
    if file:
        with suppress(OSError):  # The next start clears the spool.
            os.unlink(file)


def _log_failure(path: str, refusal: Refusal) -> None:
    with surviving(f"the note {path}"):
        raise refusal
