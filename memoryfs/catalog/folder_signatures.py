"""How each maildir looked when its files and its rows were last known to agree."""

from collections.abc import Callable
from sqlite3 import Cursor

from memoryfs.formats.maildir import Origin

Maildir = tuple[int, int]  # box and origin


class FolderSignatures:
    """Keeps the signatures by which start-up skips maildirs, so that none can outlive its truth.

    A power cut may keep the catalog's last changes and lose the maildirs', or the reverse. So a
    stored signature is erased with the first change to its rows, and a new one waits in memory
    until the folders are on disk.
    """

    def __init__(self, run: Callable[..., Cursor]) -> None:
        self._run = run
        self._erased: set[Maildir] = set()  # This spares all but the first change a statement.
        self.waiting: dict[Maildir, str] = {}

    def get(self, box: int, origin: int) -> str | None:
        if waiting := self.waiting.get((box, origin)):
            return waiting
        query = "SELECT signature FROM signatures WHERE box = ? AND origin = ?"
        return next((str(each) for (each,) in self._run(query, (box, origin))), None)

    def put(self, box: int, origin: int, signature: str) -> None:
        self.waiting[box, int(origin)] = signature

    def store(self, synced: dict[Maildir, str]) -> None:
        """Store those of these signatures that still stand. Their folders must be on disk."""
        for maildir, signature in synced.items():
            if self.waiting.get(maildir) == signature:
                self._run("REPLACE INTO signatures VALUES (?, ?, ?)", (*maildir, signature))
                del self.waiting[maildir]
                self._erased.discard(maildir)

    def erase(self, box: int, origin: int) -> None:
        maildir = box, origin
        self.waiting.pop(maildir, None)
        if maildir not in self._erased:
            self._run("DELETE FROM signatures WHERE box = ? AND origin = ?", maildir)
            self._erased.add(maildir)

    def erase_box(self, box: int) -> None:
        self._run("DELETE FROM signatures WHERE box = ?", (box,))
        for origin in Origin:
            self.waiting.pop((box, origin), None)
            self._erased.discard((box, origin))
