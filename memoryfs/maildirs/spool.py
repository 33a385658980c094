"""Text on its way: written to the disk as it comes, and moved to drafts/ if it goes no further."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import count

from memoryfs.base.clock import now, sortable
from memoryfs.base.home import Home
from memoryfs.base.text import file_name
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.maildirs.blanks import Blanks

_STAGED = b".staged"
_MOST_IDLE = 16


class Spool:
    """Manages the files in spool/, which hold text from its first write until it is sent."""

    def __init__(self, home: Home, boxes: Boxes) -> None:
        self.folder = os.fsencode(home.spool)
        self._boxes = boxes
        self._serial = count(now())
        self._reusable: set[bytes] = set()
        self._idle: list[bytes] = []
        self.blanks = Blanks(self.staging_path)
        # For each unsaved edit's file, what gives the path of its note.
        self.note_copies: dict[bytes, Callable[[], str | None]] = {}

    def new_path(self, box: Box, label: str) -> bytes:
        """Give an unused path that names the text's box and purpose, for recovery after a crash."""
        label = file_name(label)[:20].replace("+", "-")
        return b"%s/%s.%d.%s" % (
            self.folder,
            box.name.encode(),
            next(self._serial),
            label.encode(),
        )

    def open(self, box: Box, label: str) -> tuple[bytes, int]:
        """Open an empty file, and give its path and descriptor.

        Files are reused, since making and deleting one costs ext4 more than the rest of a send.
        """
        path = self.new_path(box, label)
        if self._idle:
            with suppress(FileNotFoundError):
                os.rename(self._idle.pop(), path)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
        self._reusable.add(path)
        return path, descriptor

    def discard(self, path: bytes) -> None:
        """Delete a file whose text is no longer needed, or empty it for reuse."""
        # Any other file came by a rename, and someone may still be reading it.
        if path in self._reusable and len(self._idle) < _MOST_IDLE:
            os.truncate(path, 0)
            self._idle.append(path)
        else:
            os.unlink(path)
        self._reusable.discard(path)

    def close(self) -> None:
        self.blanks.close()
        while self._idle:
            with suppress(FileNotFoundError):
                os.unlink(self._idle.pop())

    def staging_path(self) -> bytes:
        """Give an unused path at which to write a finished message before its delivery."""
        return b"%s/%d%s" % (self.folder, next(self._serial), _STAGED)

    def owner(self, name: str) -> Box | None:
        """Give the box to which the spool file of this name belongs."""
        return self._boxes.get(name.partition(".")[0])

    def files_of(self, box: Box) -> list[str]:
        names = map(os.fsdecode, os.listdir(self.folder))
        return [f"{os.fsdecode(self.folder)}/{name}" for name in names if self.owner(name) is box]

    def keep(self, box: Box, path: bytes, label: str) -> str | None:
        """Move a file to drafts/ and give its name there. An empty one is dropped."""
        self._reusable.discard(path)
        if not os.stat(path).st_size:
            os.unlink(path)
            return None
        name = f"{sortable(now())}-{file_name(label).replace(' ', '-') or 'text'}"
        os.makedirs(f"{box.folders}/drafts", exist_ok=True)
        stem, numbers = name, count(2)
        while os.path.lexists(f"{box.folders}/drafts/{name}"):
            name = f"{stem}.{next(numbers)}"
        os.rename(path, os.fsencode(f"{box.folders}/drafts/{name}"))
        return name

    def leftovers(self) -> Iterator[tuple[Box, bytes, str]]:
        """The owner, path and label of each text that a server left behind."""
        for name in sorted(os.listdir(self.folder)):
            path, parts = self.folder + b"/" + name, os.fsdecode(name).split(".", 2)
            if len(parts) == 2 and name.endswith(_STAGED):
                os.unlink(path)
            elif len(parts) == 3 and (box := self.owner(parts[0])):
                yield box, path, parts[2]
