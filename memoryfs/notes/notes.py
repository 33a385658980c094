"""Notes: a folder of ordinary files, each change to which is stored as a message.

A note's file is always whole, since it is replaced by a rename. So storing a version is the same
after a save and after a crash: compare the file with the latest version.
"""

import hashlib
import os
from email.utils import formatdate
from pathlib import Path

from memoryfs.base.config import Config
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.history import CREATED, DELETED, History, note_header
from memoryfs.formats import compose, mime
from memoryfs.formats.compose import new_message_id
from memoryfs.maildirs.delivery import Delivery
from memoryfs.runtime.syncer import Syncer

FINGERPRINT = "Memoryfs-Fingerprint"  # the header by which a purge follows a move; see note_moves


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


class Notes:
    """Stores a version for each change to a note. All paths are relative to memory/."""

    def __init__(
        self, config: Config, syncer: Syncer, find: Finder, history: History, delivery: Delivery
    ) -> None:
        self._config = config
        self._syncer = syncer
        self._find = find
        self._history = history
        self._delivery = delivery

    def record(self, box: Box, path: str, moved_from: str = "", mtime: int = 0) -> None:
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
                self.record(box, moved_from, mtime=mtime)
            return
        content = file.read_bytes() if exists else None
        latest = self._history.latest(box.number, path)
        moved = self._history.latest(box.number, moved_from)
        before = latest.digest if latest else DELETED
        digest = DELETED if content is None else _digest(content)
        if content == b"" and before in (DELETED, CREATED):
            digest = CREATED
        if moved or digest != before:
            supersedes = " ".join(f"<{each.message_id}>" for each in (latest, moved) if each)
            header = note_header(path, digest, moved_from if moved else "")
            fingerprint = f"{digest if exists else before} {mtime}" if mtime else ""
            fields = {"Supersedes": supersedes, "Memoryfs-Note": header, FINGERPRINT: fingerprint}
            self._deliver(box, path, content or b"", fields)

    def record_move(self, box: Box, old: str, new: str) -> None:
        """Store the rename of a note, or of every note in a renamed folder."""
        if not os.path.isdir(f"{notebook(box)}/{new}"):
            self.record(box, new, old)
            return
        for path in note_paths(box, new):
            self.record(box, path, old + path.removeprefix(new))

    def recover(self, box: Box) -> None:
        """Store what a crash kept from being stored; or bring back a notebook that is gone."""
        current = {
            path: latest
            for path in self._history.paths(box.number)
            if (latest := self._history.latest(box.number, path)) and latest.digest != DELETED
        }
        if not os.path.isdir(notebook(box)):
            for path, version in current.items():
                self._restore(box, path, version.seq)
        paths = note_paths(box)
        gone = {current[path].digest: path for path in current.keys() - set(paths)}
        for path in paths:
            file = Path(notebook(box), path)
            if not (content := file.read_bytes()) and path not in current and has_versions(path):
                file.unlink()  # made, and not yet written
            self.record(box, path, gone.pop(_digest(content), ""))
        for path in current:
            self.record(box, path)

    def _restore(self, box: Box, path: str, seq: int) -> None:
        row = self._find.by_seq(seq)
        if row and has_versions(path) and not path.startswith("/"):
            file = Path(notebook(box), path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(mime.read_exact_body(self._find.path_of(row)))

    def _deliver(self, box: Box, path: str, content: bytes, about: dict[str, str]) -> None:
        address = f"{box.name}@{self._config.domain}"
        fields = {
            "From": address,
            "To": address,
            "Date": formatdate(localtime=True),
            "Subject": one_line(path),
            "Message-ID": new_message_id(self._config.domain),
            **about,
        }
        self._delivery.deliver(compose.plain_message(fields, content))


def _is_note(file: Path) -> bool:
    return os.path.isfile(file) and not os.path.islink(file)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
