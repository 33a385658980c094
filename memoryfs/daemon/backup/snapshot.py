"""A copy of the home as it was at one instant, made while mail flows.

The copy is made in a thread, and brought up to date there a few times. The last round runs on the
loop, where nothing else happens meanwhile, and has only the latest changes left to copy. The result
is what a crash at that instant would have left, so a start on it finishes whatever was under way.
"""

import errno
import os
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import trio

from memoryfs.base.home import HALT_PREFIX, Home
from memoryfs.base.progress import Progress, unwatched
from memoryfs.base.refusal import Refusal
from memoryfs.maildirs import drop

# Mail leaves queue/ for outgoing/ in another thread, so it is looked for in that order.
_KEPT_FOLDERS = ("boxes", "queue", "outgoing", "spool", "state/boxes")
FOLDERS = tuple(folder.partition("/")[0] for folder in _KEPT_FOLDERS)  # at the top of an archive
_MAIL_FOLDERS = ("boxes", "queue", "outgoing")  # Their files never change, so links will do.
_CATCH_UPS = 2
_TRIES = 3
_SETTLED_NS = 20_000_000  # A change time is coarse: it may not show a change this recent.
_PATIENCE_SECONDS = 10


def is_kept_file(name: str) -> bool:
    """Whether a backup holds the file of this name at the top of the home."""
    return name in ("format", "config.toml") or name.startswith(HALT_PREFIX)


async def take(home: Home, progress: Progress) -> None:
    """Fill `home.snapshot`. Call it on the server's loop, or with the home's lock."""

    def report(done: int, total: int) -> None:
        trio.from_thread.run_sync(progress, done, total)

    await trio.to_thread.run_sync(discard, home)
    os.makedirs(f"{home.snapshot}/state", mode=0o700)
    mirror = _Mirror(home)
    await trio.to_thread.run_sync(mirror.update, report)
    for _ in range(_CATCH_UPS):
        await trio.to_thread.run_sync(mirror.update)
    try:
        with closing(sqlite3.connect(f"{home.state}/state.db", check_same_thread=False)) as state:
            await _freeze(home, mirror, state)
            await trio.to_thread.run_sync(_copy_database, state, f"{home.snapshot}/state/state.db")
    except sqlite3.Error as error:
        raise Refusal(errno.EIO, f"cannot copy state/state.db: {error}") from None


def discard(home: Home) -> None:
    """Delete the snapshot. It goes at one stroke, so that a backup which is reading it fails."""
    if os.path.exists(home.snapshot):
        with suppress(FileNotFoundError):
            os.rename(home.snapshot, tempfile.mkdtemp(prefix="snapshot-", dir=home.path))
    for folder in Path(home.path).glob("snapshot-*"):
        shutil.rmtree(folder, ignore_errors=True)


async def _freeze(home: Home, mirror: "_Mirror", state: sqlite3.Connection) -> None:
    """Finish the mirror and begin to read state.db, both at the same instant."""
    with trio.move_on_after(_PATIENCE_SECONDS):
        while True:
            with suppress(BlockingIOError), drop.kept_out(home):
                mirror.update()
                state.execute("BEGIN")
                state.execute("SELECT count(*) FROM sqlite_master").fetchall()
                return
            await trio.sleep(0.005)
    raise Refusal(errno.EBUSY, "a `memoryfs deliver` is stuck; end it, and run this again")


def _copy_database(state: sqlite3.Connection, path: str) -> None:
    with closing(sqlite3.connect(path)) as copy:
        state.backup(copy)


class _Mirror:
    """Makes the snapshot's files match the home's, and passes over what has not changed."""

    def __init__(self, home: Home) -> None:
        self._source = home.path
        self._target = home.snapshot
        # All paths are relative to the home.
        self._signatures: dict[str, tuple[int, int]] = {}
        self._subfolders: dict[str, list[str]] = {}

    def update(self, progress: Progress = unwatched) -> None:
        """Go over the home once."""
        names = {*os.listdir(self._source), *os.listdir(self._target)}
        for name in filter(is_kept_file, names):
            self._copy(name)
        for folder in _KEPT_FOLDERS:
            self._update_folder(folder, progress if folder == "boxes" else unwatched)

    def _update_folder(self, folder: str, progress: Progress = unwatched) -> None:
        if folder.partition("/")[0] in _MAIL_FOLDERS:
            self._update_mail(folder)
        else:
            self._match_entries(folder, holds_mail=False)
        subfolders = self._subfolders[folder]
        for done, name in enumerate(subfolders, 1):
            self._update_folder(f"{folder}/{name}")
            progress(done, len(subfolders))

    def _update_mail(self, folder: str) -> None:
        """Match a folder if it has changed; and again if a mail reader renames a file meanwhile."""
        for _ in range(_TRIES):
            signature = self._signature(folder)
            if signature and signature == self._signatures.get(folder):
                return
            self._signatures.pop(folder, None)
            if self._match_entries(folder, holds_mail=True):
                if not signature:
                    return
                self._signatures[folder] = signature

    def _match_entries(self, folder: str, holds_mail: bool) -> bool:
        """Give the folder's copy the same entries. False if one went away meanwhile."""
        target = f"{self._target}/{folder}"
        with suppress(FileExistsError):
            os.mkdir(target, 0o700)
        files, subfolders = _entries(f"{self._source}/{folder}")
        had_files, had_subfolders = _entries(target)
        if folder.startswith("boxes") and not folder.endswith(("/new", "/cur")):
            files = {}  # These are unfinished deliveries, and mail readers' own indexes.
        for name in set(had_subfolders) - set(subfolders):
            self._remove_folder(f"{folder}/{name}")
        for name in had_files.keys() - files.keys():
            os.unlink(f"{target}/{name}")
            self._signatures.pop(f"{folder}/{name}", None)
        self._subfolders[folder] = sorted(subfolders, reverse=True)  # Mail goes from new to cur.
        if not holds_mail:
            for name in files:
                self._copy(f"{folder}/{name}")
            return True
        changed = [name for name, inode in files.items() if had_files.get(name) != inode]
        missed = [name for name in changed if not self._link(f"{folder}/{name}", name in had_files)]
        return not missed

    def _remove_folder(self, folder: str) -> None:
        for name in self._subfolders.pop(folder, []):
            self._remove_folder(f"{folder}/{name}")
        self._signatures.pop(folder, None)
        for name in os.listdir(f"{self._target}/{folder}"):
            self._signatures.pop(f"{folder}/{name}", None)
        shutil.rmtree(f"{self._target}/{folder}")

    def _link(self, path: str, replaces: bool) -> bool:
        """Link a file of mail. False if it is gone."""
        source, target = f"{self._source}/{path}", f"{self._target}/{path}"
        if replaces:
            os.unlink(target)
        try:
            os.link(source, target)
        except FileNotFoundError:
            return False
        except OSError:  # It is another user's, or on another filesystem.
            self._signatures.pop(path, None)
            self._copy(path)
        return True

    def _copy(self, path: str) -> None:
        """Copy a file that may be written in place, unless the copy is up to date."""
        signature, target = self._signature(path), f"{self._target}/{path}"
        if signature and signature == self._signatures.get(path):
            return
        self._signatures.pop(path, None)
        Path(target).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copy2(f"{self._source}/{path}", target)
            if signature:
                self._signatures[path] = signature

    def _signature(self, path: str) -> tuple[int, int] | None:
        """Give a value that any later change alters; None if there is no such value yet."""
        try:
            status = os.stat(f"{self._source}/{path}")
        except (FileNotFoundError, NotADirectoryError):
            return None
        is_settled = abs(time.time_ns() - status.st_ctime_ns) > _SETTLED_NS
        return (status.st_ino, status.st_ctime_ns) if is_settled else None


def _entries(folder: str) -> tuple[dict[str, int], list[str]]:
    """List a folder's regular files, each with its inode, and its subfolders."""
    files, subfolders = {}, []
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                files[entry.name] = entry.inode()
            elif entry.is_dir():
                subfolders.append(entry.name)
    return files, subfolders
