"""The lasting record of the folders in which each project has been seen."""

from dataclasses import astuple, dataclass

from memoryfs.boxes.database import StateDatabase


@dataclass(frozen=True)
class Checkout:
    """A repository with all its worktrees, or a plain folder, as a client described it."""

    root: str
    is_repository: bool = False
    created: str = ""  # the time of `git init` or `git clone`, which a move or a backup keeps
    inode: str = ""  # which a move keeps, and a copy does not
    first_commit: str = ""  # unknown in a shallow clone
    remote: str = ""  # host and path, without protocol or credentials


@dataclass(frozen=True)
class KnownCheckout:
    """A checkout that belongs to a project."""

    number: int
    project: int  # the number of its box
    is_linked: bool  # whether the user chose the project
    checkout: Checkout


class Checkouts:
    """Stores checkouts in state.db. Every list is oldest first."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database

    def save(self, number: int | None, project: int, is_linked: bool, checkout: Checkout) -> None:
        """Replace the record with this number, or add one."""
        self._database.change(
            "REPLACE INTO checkouts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            number,
            project,
            is_linked,
            *astuple(checkout),
        )

    def forget(self, known: KnownCheckout) -> None:
        self._database.change("DELETE FROM checkouts WHERE number = ?", known.number)

    def outside(self, project: int) -> list[KnownCheckout]:
        return self._where("project != ?", project)

    def first_commits(self, project: int) -> set[str]:
        query = "SELECT DISTINCT first_commit FROM checkouts WHERE project = ?"
        return {commit for (commit,) in self._database.rows(query, project)} - {""}

    def of(self, project: int) -> list[KnownCheckout]:
        return self._where("project = ?", project)

    def at(self, root: str) -> list[KnownCheckout]:
        return self._where("root = ?", root)

    def created_at(self, time: str) -> list[KnownCheckout]:
        return self._where("created = ?", time) if time else []

    def with_remote(self, remote: str) -> list[KnownCheckout]:
        return self._where("remote = ?", remote) if remote else []

    def with_first_commit(self, commit: str) -> list[KnownCheckout]:
        return self._where("first_commit = ?", commit) if commit else []

    def _where(self, condition: str, *values: object) -> list[KnownCheckout]:
        query = f"SELECT * FROM checkouts WHERE {condition} ORDER BY number"
        return [
            KnownCheckout(number, project, bool(linked), Checkout(root, bool(repository), *rest))
            for number, project, linked, root, repository, *rest in self._database.rows(
                query, *values
            )
        ]
