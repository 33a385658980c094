"""Destroying files, all or none: what is to go is committed to state.db first."""

import os
import shutil
from contextlib import suppress

from memoryfs.base.home import Home
from memoryfs.boxes.database import StateDatabase
from memoryfs.catalog import catalog
from memoryfs.runtime import syncer


class Shredder:
    """A row without a path says that the cache may still hold purged text."""

    def __init__(self, home: Home, state: StateDatabase) -> None:
        self._home, self._state = home, state

    def doom(self, paths: list[str]) -> None:
        """Call it in the transaction that changes the rest of the state."""
        for path in paths:
            relative = os.fsencode(os.path.relpath(path, self._home.path))
            self._state.change("INSERT INTO doomed VALUES (?)", relative)

    def destroy(self) -> list[str]:
        """Gives what would not go. That is not tried again later, when it may hold new mail."""
        home, left = os.fsencode(self._home.path), []
        self._state.sync_now()
        folders = {home, os.fsencode(self._home.cache)}  # The cache may have been discarded.
        for (relative,) in self._state.rows("SELECT path FROM doomed WHERE path IS NOT NULL"):
            path = os.path.join(home, relative)
            with suppress(OSError):
                shutil.rmtree(path, ignore_errors=True) if os.path.isdir(path) else os.unlink(path)
            if os.path.lexists(path):
                left.append(os.fsdecode(path))
            folders.add(os.path.dirname(path))
        for folder in folders:
            with suppress(FileNotFoundError, NotADirectoryError):
                syncer.sync(folder)
        self._state.change("UPDATE doomed SET path = NULL")
        return left

    def cache_is_clean(self) -> None:
        self._state.change("DELETE FROM doomed")
        self._state.scrub()

    def finish_interrupted(self) -> None:
        """Called before the catalog opens."""
        if self._state.rows("SELECT 1 FROM doomed"):
            catalog.discard(self._home.cache)
            self.destroy()
            self.cache_is_clean()
