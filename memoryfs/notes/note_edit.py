"""One writer's changes to a note, kept apart in the spool until they are saved in one step."""

import errno
import os
from contextlib import suppress
from typing import Protocol

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.formats.compose import write_all
from memoryfs.maildirs.spool import Spool


class Original(Protocol):
    """The note that is being edited. It may be renamed, replaced or removed meanwhile."""

    name: str

    def saved_path(self) -> str | None:
        """Return where the note is on disk, or None if it has no name any more."""

    def open_saved(self) -> int:
        """Open the content that was saved last, for reading and writing."""

    def allow(self, size: int, growth: int) -> None:
        """Refuse if the note may not grow by `growth` to `size`."""


class NoteEdit:
    """The unsaved changes that one open file has made to a note.

    They are kept in a copy in the spool, which nobody else sees, so no two edits can mix. The copy
    holds the whole new text or, for an appender, only what is to be added at the save.
    """

    def __init__(self, spool: Spool, box: Box, note: Original, appends: bool) -> None:
        self._spool = spool
        self._box = box
        self._note = note
        self._appends = appends
        self._copy: bytes | None = None  # while there is something to save
        self.descriptor: int | None = None  # of the copy; a rewrite keeps it after a save
        self.is_addition = False  # whether the copy holds only what is to be appended
        self.is_rewrite = False  # whether the writer has emptied the note

    @property
    def is_unsaved(self) -> bool:
        return self._copy is not None

    def size(self) -> int:
        """Return the size of the note with this writer's changes."""
        own = 0 if self.descriptor is None else os.fstat(self.descriptor).st_size
        if self.descriptor is not None and not self.is_addition:
            return own
        with open(self._note.open_saved(), "rb", buffering=0) as saved:
            return os.fstat(saved.fileno()).st_size + own

    def write(self, offset: int, data: bytes) -> None:
        size = self.size()
        self._allow(size, (size if self._appends else offset) + len(data))
        if not self._copy:
            self._begin(b"" if self._appends else self._text())
            self.is_addition = self._appends
        assert self.descriptor is not None
        end = os.fstat(self.descriptor).st_size
        write_all(self.descriptor, data, end if self._appends else offset)

    def resize(self, size: int) -> None:
        self._allow(self.size(), size)
        if self.is_addition or not self._copy:
            self._begin(self._text() if size else b"")
        self.is_addition = False
        self.is_rewrite |= size == 0
        assert self.descriptor is not None
        os.ftruncate(self.descriptor, size)

    def set_mtime(self, mtime: int) -> None:
        if self._copy and self.descriptor is not None:
            os.utime(self.descriptor, ns=(mtime, mtime))

    def save(self) -> None:
        """Make the note hold this edit. If that fails, the note and the edit are as they were."""
        assert self._copy and self.descriptor is not None
        if not (path := self._note.saved_path()):
            self._save_nameless()
            self.discard()
            return
        if not os.path.lexists(path) or not os.path.lexists(self._copy):
            self.discard()
            raise Refusal(errno.ENOENT, "the note was purged while it was open")
        if self.is_addition:
            self._save_addition(path)
            self.discard()
            return
        _replace(path, self._copy)
        del self._spool.note_copies[self._copy]
        self._copy = None
        if self._appends or not self.is_rewrite:  # Its next change starts from the note again.
            self.discard()

    def keep_as_draft(self) -> str | None:
        """Move the unsaved text, if any, to drafts/ and return its name there. The edit ends."""
        try:
            if not self._copy:
                return None
            return self._spool.keep(self._box, self._copy, self._note.name) or None
        except OSError:
            return None
        finally:
            self.discard()

    def discard(self) -> None:
        """Drop the unsaved changes and close the copy."""
        if self._copy:
            del self._spool.note_copies[self._copy]
            with suppress(FileNotFoundError):
                os.unlink(self._copy)
        if self.descriptor is not None:
            os.close(self.descriptor)
        self._copy = self.descriptor = None
        self.is_addition = False

    def _allow(self, size: int, end: int) -> None:
        if end > size:
            self._note.allow(end, end - size)

    def _text(self) -> bytes:
        """Return the whole note with this writer's changes."""
        own = b"" if self.descriptor is None else read_whole(self.descriptor)
        if self.descriptor is not None and not self.is_addition:
            return own
        with open(self._note.open_saved(), "rb", buffering=0) as saved:
            return read_whole(saved.fileno()) + own

    def _begin(self, text: bytes) -> None:
        """Start a new copy in the spool that holds `text`."""
        copy = self._spool.new_path(self._box, self._note.name)
        descriptor = _new_file(copy, text)
        self.discard()
        self._copy, self.descriptor = copy, descriptor
        self._spool.note_copies[copy] = self._note.saved_path

    def _save_addition(self, path: str) -> None:
        text, staged = self._text(), self._spool.staging_path()
        self._note.allow(len(text), 0)  # Others may have added theirs since.
        os.close(_new_file(staged, text))
        try:
            _replace(path, staged)
        except OSError:
            os.unlink(staged)
            raise

    def _save_nameless(self) -> None:
        """Write in place a file that was removed, or that is on its way through outbox/."""
        text = self._text()
        with open(self._note.open_saved(), "wb", buffering=0) as saved:
            write_all(saved.fileno(), text, 0)
            saved.truncate(len(text))


def read_whole(descriptor: int) -> bytes:
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def _new_file(path: bytes, text: bytes) -> int:
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        if text:
            write_all(descriptor, text, 0)
    except OSError:
        os.close(descriptor)
        os.unlink(path)
        raise
    return descriptor


def _replace(path: str, copy: bytes) -> None:
    os.chmod(copy, os.lstat(path).st_mode & 0o777)
    os.rename(copy, path)
