"""Destroying files, all or none: what is to go is committed to state.db first."""

import os
import shutil
from contextlib import suppress

from memoryfs.base.home import Home
from memoryfs.boxes.doomed import DoomedPaths
from memoryfs.catalog import catalog
from memoryfs.runtime import syncer


class Shredder:
    """Deletes the files of a purge, and finishes one that a crash cut short."""

    def __init__(self, home: Home, doomed: DoomedPaths) -> None:
        self._home = home
        self._doomed = doomed

    def doom(self, paths: list[str]) -> None:
        """Call it in the transaction that changes the rest of the state."""
        for path in paths:
            relative = os.fsencode(os.path.relpath(path, self._home.path))
            self._doomed.add(relative)

    def destroy(self) -> list[str]:
        """Gives what would not go. That is not tried again later, when it may hold new mail."""
        home, left = os.fsencode(self._home.path), []
        self._doomed.sync_now()
        folders = {home, os.fsencode(self._home.cache)}  # The cache may have been discarded.
        for relative in self._doomed.paths():
            path = os.path.join(home, relative)
            with suppress(OSError):
                shutil.rmtree(path, ignore_errors=True) if os.path.isdir(path) else os.unlink(path)
            if os.path.lexists(path):
                left.append(os.fsdecode(path))
            folders.add(os.path.dirname(path))
        for folder in folders:
            with suppress(FileNotFoundError, NotADirectoryError):
                syncer.sync(folder)
        self._doomed.files_are_gone()
        return left

    def cache_is_clean(self) -> None:
        self._doomed.cache_is_clean()

    def finish_interrupted(self) -> None:
        """Called before the catalog opens."""
        if self._doomed.is_unfinished():
            catalog.discard(self._home.cache)
            self.destroy()
            self.cache_is_clean()
