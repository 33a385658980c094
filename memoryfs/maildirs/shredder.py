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
        """Record paths for `destroy`.

        Call it in the transaction that makes the rest of the purge.
        """
        for path in paths:
            relative = os.fsencode(os.path.relpath(path, self._home.path))
            self._doomed.add(relative)

    def destroy(self) -> list[str]:
        """Delete the doomed paths, and give those that could not be deleted.

        They are not tried again later, when they may hold new mail.
        """
        home, left = os.fsencode(self._home.path), []
        self._doomed.sync_now()
        folders = {home, os.fsencode(self._home.cache)}  # The cache may have been discarded.
        for relative in self._doomed.paths():
            path = os.path.join(home, relative)
            with suppress(OSError):
                if os.path.isdir(path):
                    shutil.rmtree(path, ignore_errors=True)
                else:
                    os.unlink(path)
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
        """Complete a purge that a crash cut short. Call it before the catalog opens."""
        if self._doomed.is_unfinished():
            catalog.discard(self._home.cache)
            self.destroy()
            self.cache_is_clean()
