"""Decides which project a checkout belongs to, from what the client's git said about it."""

from collections.abc import Callable
from dataclasses import replace

from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.checkouts import Checkout, Checkouts, KnownCheckout
from memoryfs.notes.notes import has_notes
from memoryfs.sessions.addresses import project_stem
from memoryfs.sessions.fields import Fields

_MOST_SUGGESTED = 3


class Projects:
    """Recognises a repository wherever it is, and remembers what it has learned of it."""

    def __init__(self, boxes: Boxes, checkouts: Checkouts) -> None:
        self._boxes = boxes
        self._checkouts = checkouts

    def find(self, described: Fields) -> Box | None:
        """Return the project of the checkout that a client describes, and change nothing."""
        checkout = _checkout(described)
        if "repository" not in described:  # Git gave no answer, so only the path can tell.
            found = self._checkouts.at(checkout.root)[-1:]
        elif (known := self._record_of(checkout)) and not self._has_left(known, checkout):
            found = [known]
        else:
            found = self._checkouts.with_remote(checkout.remote) or self._same_history(checkout)
        return self._boxes.by_number[found[0].project] if found else None

    def place(self, described: Fields, make: Callable[[str], Box]) -> Box:
        """Return the checkout's project and record it there. `make` gives a new one a box."""
        project = self.find(described)
        if project and "repository" not in described:
            return project
        checkout = _checkout(described)
        project = project or make(checkout.root)
        self._record(checkout, project, is_linked=False)
        return project

    def link(self, described: Fields, project: Box) -> None:
        """Bind a checkout to a project, whatever its history and remote say."""
        self._record(_checkout(described), project, is_linked=True)

    def advice(self, project: Box, root: str) -> str:
        """Return a line for the briefing if the notebook is empty and a like project's is not."""
        if has_notes(project):
            return ""
        commits = self._checkouts.first_commits(project.number)
        stem = project_stem(root)
        alike = {
            self._boxes.by_number[each.project]
            for each in self._checkouts.outside(project.number)
            if each.checkout.first_commit in commits
            or _are_alike(stem, project_stem(each.checkout.root))
            or _are_alike(stem, self._boxes.by_number[each.project].name)
        }
        names = sorted(box.name for box in alike if has_notes(box))[:_MOST_SUGGESTED]
        if not names:
            return ""
        return (
            f"\nThe notebook of {project} is empty, but a like project has notes: "
            f"{', '.join(names)}. If that is this project, tell the user, who can run "
            f"`memoryfs project link {names[0]}` here."
        )

    def _record_of(self, checkout: Checkout) -> KnownCheckout | None:
        """Find the record of this very checkout, which may have moved or been restored."""
        for known in self._checkouts.created_at(checkout.created):
            if known.checkout.inode == checkout.inode or known.checkout.root == checkout.root:
                return known
        # A folder that has become a repository, or one of which only the path was ever known.
        for known in self._checkouts.at(checkout.root):
            before = known.checkout
            if not before.is_repository:
                return known
            if checkout.is_repository and not before.created and _may_have_become(before, checkout):
                return known
        return None

    def _has_left(self, known: KnownCheckout, checkout: Checkout) -> bool:
        """Whether a new remote shows that the checkout belongs to another project, or a new one."""
        if known.is_linked or checkout.remote in ("", known.checkout.remote):
            return False
        owners = {each.project for each in self._checkouts.with_remote(checkout.remote)}
        if owners - {known.project} and not has_notes(self._boxes.by_number[known.project]):
            return True  # As after `git clone URL .` in a folder that has had a session.
        family = self._checkouts.of(known.project)
        remotes = _remotes([each for each in family if each != known])
        return known != family[0] and bool(remotes) and checkout.remote not in remotes

    def _same_history(self, checkout: Checkout) -> list[KnownCheckout]:
        """Return the checkouts with the same first commit, if they point to just one project."""
        found = self._checkouts.with_first_commit(checkout.first_commit)
        if checkout.remote:  # It is not yet known, so a project with any remote is another one.
            projects = {each.project for each in found}
            local = {each for each in projects if not _remotes(self._checkouts.of(each))}
            found = [each for each in found if each.project in local]
        found = [each for each in found if each.checkout.root == checkout.root] or found
        return found if len({each.project for each in found}) == 1 else []

    def _record(self, checkout: Checkout, project: Box, is_linked: bool) -> None:
        known = self._record_of(checkout)
        number = None
        if known and known.project == project.number:
            number, before = known.number, known.checkout
            is_linked |= known.is_linked
            if checkout.remote and not before.remote and not is_linked:
                self._release_strangers(known, checkout.remote)
            checkout = replace(
                checkout,
                first_commit=checkout.first_commit or before.first_commit,
                remote=checkout.remote or before.remote,
            )
        elif known:
            self._checkouts.forget(known)
        self._checkouts.save(number, project.number, is_linked, checkout)
        self._boxes.save(project, replace(project.properties, project=checkout.root))

    def _release_strangers(self, known: KnownCheckout, remote: str) -> None:
        """When a project's first checkout gets its first remote, drop those that have another."""
        first, *others = self._checkouts.of(known.project)
        if known == first:
            for other in others:
                if other.checkout.remote not in ("", remote) and not other.is_linked:
                    self._checkouts.forget(other)


def root_of(described: Fields) -> str:
    """Return the folder of the checkout that a client describes."""
    return described.text("root") or "/"


def _checkout(described: Fields) -> Checkout:
    repository = described.object("repository")
    return Checkout(
        root_of(described),
        is_repository=bool(repository),
        created=repository.text("created"),
        inode=repository.text("inode"),
        first_commit=repository.text("first_commit"),
        remote=repository.text("remote"),
    )


def _may_have_become(before: Checkout, now: Checkout) -> bool:
    return before.first_commit in ("", now.first_commit) and before.remote in ("", now.remote)


def _remotes(checkouts: list[KnownCheckout]) -> set[str]:
    return {each.checkout.remote for each in checkouts} - {""}


def _are_alike(one: str, other: str) -> bool:
    """Whether two names are equal, or one is the other with a suffix, as `shop-old` is."""
    return f"{one}-".startswith(f"{other}-") or f"{other}-".startswith(f"{one}-")
