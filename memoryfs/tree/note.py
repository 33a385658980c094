"""A note as a file: readers get one saved version, and each writer an edit of its own."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from memoryfs.attention.pager import Pager
from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.maildirs.spool import Spool
from memoryfs.notes.note_edit import NoteEdit, read_whole
from memoryfs.runtime.proc import Offspring, is_dying_of_signal, process_of
from memoryfs.runtime.syncer import Syncer
from memoryfs.tree.disk import WRITING, DiskFile, DiskFolder, OnDisk
from memoryfs.tree.node import Attributes, Handle


class Note(DiskFile):
    """A file of memory/. A save replaces it on disk, but keeps its inode here, so locks hold."""

    def __init__(
        self, parent: DiskFolder, name: str, spool: Spool, syncer: Syncer, pager: Pager
    ) -> None:
        super().__init__(parent, name)
        self._spool = spool
        self._syncer = syncer
        self._pager = pager
        self.open_writers: list[NoteWriter] = []
        self._successor: Note | None = None

    @property
    def current(self) -> "Note":
        """The note that saves go to: this one, or the file that was renamed over it."""
        note = self
        while note._successor:
            note = note._successor
        return note

    def replaced_by(self, node: OnDisk) -> None:
        if self.writers and isinstance(node, Note):
            self._successor = node
            node.hold()

    def place(self) -> str | int | None:
        return self.path if self.parent else self.descriptor

    def size_for(self, caller: int) -> int:
        writers = self._writers_of(caller)
        return writers[-1].edit.size() if writers else self.size

    def saved_path(self) -> str | None:
        note = self.current
        return note.path if note.parent else None

    def open_saved(self) -> int:
        """Return a new descriptor for the latest saved text. The caller closes it."""
        if path := self.saved_path():
            with suppress(FileNotFoundError):  # It was purged while open.
                return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        descriptor = self.current.descriptor
        assert descriptor is not None
        return os.dup(descriptor)

    def allow(self, size: int, growth: int) -> None:
        if self.current.parent:
            self.current.area.allow(size, growth)
        elif size > limits.MESSAGE_BYTES:  # No quota counts a file with no name.
            raise Refusal(errno.EFBIG)

    async def open(self, flags: int, caller: int) -> Handle:
        if not self.parent:
            raise Refusal(errno.ENOENT)
        self.area.check_access()
        if flags & WRITING:
            await self.area.catch_up()  # or large saves could come faster than they are stored
        if flags & os.O_ACCMODE and self._syncer.is_behind:
            with suppress(Refusal):  # That failure is another's, and is being retried.
                await self._syncer.flush()
        return self.open_now(flags, caller)

    def new_handle(self, flags: int, caller: int) -> Handle:
        return self._new_writer(flags, caller) if flags & WRITING else NoteReader(self)

    def set_attributes(self, wanted: Attributes) -> None:
        if wanted.size is not None and not wanted.is_through_handle:
            writer = self._new_writer(os.O_WRONLY, 0)
            try:
                writer.truncate(wanted.size)
                writer.save()
            finally:
                writer.release()
        if wanted.mtime is not None:
            for writer in self.open_writers:
                writer.edit.set_mtime(wanted.mtime)
        OnDisk.set_attributes(self, wanted)

    def before_move(self, caller: int) -> None:
        """Save the caller's open edits, since it means to move the text that it has written."""
        for writer in self._writers_of(caller):
            writer.save()

    def save(self) -> None:
        """Do nothing: each `NoteWriter` saves its own edit."""

    def was_saved(self) -> None:
        """Take up the file that a save has put in place, and store it as a version."""
        if self.parent and self.descriptor is not None:
            replaced, self.descriptor = self.descriptor, self.open_saved()
            os.close(replaced)
            self.area.saved(self.relative)

    def let_go(self) -> None:
        super().let_go()
        if self.descriptor is None and self._successor:
            successor, self._successor = self._successor, None
            successor.let_go()

    def _new_writer(self, flags: int, opener: int) -> "NoteWriter":
        self.check_change()
        return NoteWriter(self, flags, opener, self._spool, self._pager)

    def _writers_of(self, caller: int) -> list["NoteWriter"]:
        if not self.open_writers or not caller:
            return []
        process = process_of(caller)
        return [writer for writer in self.open_writers if writer.process == process]


class NoteReader(Handle):
    """A note that is open for reading.

    It stays with the version that it began to read, so a save cannot mix two texts. It moves to a
    later version if that only adds to the end, or when it reads from the start again.
    """

    def __init__(self, note: Note) -> None:
        note.hold()
        self._note = note
        self._version: int | None = None

    async def read(self, offset: int, size: int) -> bytes:
        if self._version is None or not offset or self._has_grown(self._version, offset):
            latest = self._note.open_saved()
            self._close_version()
            self._version = latest
        return os.pread(self._version, size, offset)

    def release(self) -> None:
        self._close_version()
        self._note.let_go()

    def _has_grown(self, version: int, offset: int) -> bool:
        if offset < os.fstat(version).st_size:
            return False
        with open(self._note.open_saved(), "rb", buffering=0) as latest:
            if os.path.sameopenfile(version, latest.fileno()):
                return False
            return read_whole(latest.fileno()).startswith(read_whole(version))

    def _close_version(self) -> None:
        if self._version is not None:
            os.close(self._version)


class NoteWriter(Handle):
    """A note that is open for writing, with an edit that others see only once it is saved.

    The edit is saved at `fsync` and at the last close. An append is saved at every close.
    """

    def __init__(self, note: Note, flags: int, opener: int, spool: Spool, pager: Pager) -> None:
        self._note = note
        self._opener = opener
        self._pager = pager
        self._box = note.area.box
        self._area = note.area
        self._label = f"{note.area.name}/{note.relative}"
        self.process = process_of(opener) if opener else 0
        self.edit = NoteEdit(spool, self._box, note, bool(flags & os.O_APPEND))
        self._is_unrecorded = bool(flags & os.O_CREAT)  # A new note needs a version, even empty.
        self._offspring = Offspring(opener) if flags & os.O_TRUNC else None
        self._was_killed = False
        self._child_was_killed = False  # since the last write
        self._failure: Refusal | None = None
        note.hold()
        note.writers += 1
        note.open_writers.append(self)

    async def read(self, offset: int, size: int) -> bytes:
        if self.edit.is_addition:
            self.save()
        if self.edit.descriptor is not None:
            return os.pread(self.edit.descriptor, size, offset)
        with open(self._note.open_saved(), "rb", buffering=0) as saved:
            return os.pread(saved.fileno(), size, offset)

    async def write(self, offset: int, data: bytes) -> None:
        with self._all_or_none():
            self.edit.write(offset, data)
        self._child_was_killed = False

    def truncate(self, size: int) -> None:
        with self._all_or_none():
            self.edit.resize(size)

    async def flush(self) -> None:
        if self._note.pending_send:
            self._note.pending_send.flush(self._opener)
        if self.edit.is_addition:
            self.save()
            await self._area.catch_up(self._note.current.relative)
        elif self.edit.is_unsaved:
            self._was_killed |= is_dying_of_signal(self.process)
            self._child_was_killed |= bool(self._offspring and self._offspring.has_new_victim())

    async def sync(self) -> None:
        if self._failure:
            raise self._failure
        self.save()
        await self._area.catch_up(self._note.current.relative)
        await self._area.sync()

    def release(self) -> None:
        note = self._note
        try:
            was_killed = self._was_killed or self._child_was_killed
            if was_killed and self.edit.is_unsaved and self._would_replace_text():
                self._give_up(Refusal(errno.ECANCELED, "its writer was killed"))
            with suppress(Refusal):  # The box has been told.
                self.save()
            if self._is_unrecorded and note.parent and self._box.exists:
                note.area.changed(note.relative)
        finally:
            self.edit.discard()
            note.open_writers.remove(self)
            note.writers -= 1
            try:
                if note.pending_send and not note.writers:
                    note.pending_send.send()
            finally:
                note.let_go()

    def save(self) -> None:
        """Put the edit in place. Many programs ignore a failure, so the box is told too."""
        if not self.edit.is_unsaved:
            return
        try:
            self._note.current.check_change()
            self.edit.save()
        except (OSError, Refusal) as error:
            raise self._give_up(Refusal.of(error)) from None
        self._is_unrecorded = False
        self._note.current.was_saved()

    def _would_replace_text(self) -> bool:
        path = self._note.saved_path()
        return bool(path and os.path.exists(path) and os.path.getsize(path))

    def _give_up(self, refusal: Refusal) -> Refusal:
        """Drop the edit, keep its text in drafts/ if possible, and tell the box."""
        self._failure = refusal
        if self._box.exists:
            draft = self.edit.keep_as_draft()
            kept = f"; the text is in drafts/{draft}" if draft else ""
            self._pager.report_fault(self._label, f"it was not saved: {refusal}{kept}")
        self.edit.discard()
        return refusal

    @contextmanager
    def _all_or_none(self) -> Iterator[None]:
        """Discard the whole edit if a change to it fails, because it would have a gap."""
        if self._failure:
            raise self._failure
        try:
            yield
        except (OSError, Refusal) as error:
            self._failure = Refusal.of(error)
            self.edit.discard()
            raise
