"""The paths that a purge has yet to destroy, so that a crash cannot leave it half done."""

from memoryfs.boxes.database import StateDatabase


class DoomedPaths:
    """Records the paths that a purge must destroy, relative to the home.

    A row without a path says that the files are gone, but cache/ may still hold their text.
    """

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def add(self, path: bytes) -> None:
        self._database.change("INSERT INTO doomed VALUES (?)", path)

    def sync_now(self) -> None:
        self._database.sync_now()

    def paths(self) -> list[bytes]:
        rows = self._database.rows("SELECT path FROM doomed WHERE path IS NOT NULL")
        return [path for (path,) in rows]

    def is_unfinished(self) -> bool:
        return bool(self._database.rows("SELECT 1 FROM doomed"))

    def files_are_gone(self) -> None:
        """Record that only the cache remains to be cleaned."""
        with self._database.atomically():
            self._database.change("DELETE FROM doomed")
            self._database.change("INSERT INTO doomed VALUES (NULL)")

    def cache_is_clean(self) -> None:
        """Record that the purge is complete."""
        self._database.change("DELETE FROM doomed")
        self._database.scrub()
