"""The admin socket's verbs about projects. A checkout is described in JSON."""

import errno
from collections.abc import Awaitable, Callable

from memoryfs.base.progress import Progress
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.checkouts import Checkouts
from memoryfs.notes.notes import note_paths
from memoryfs.sessions.fields import Fields
from memoryfs.sessions.roster import Roster
from memoryfs.sessions.sessions import Sessions


class ProjectVerbs:
    """Lists, finds and links projects for `memoryfs project`, `adopt` and `doctor`."""

    def __init__(
        self, boxes: Boxes, checkouts: Checkouts, roster: Roster, sessions: Sessions
    ) -> None:
        self._boxes = boxes
        self._checkouts = checkouts
        self._roster = roster
        self._sessions = sessions
        self.table: dict[str, Callable[..., Awaitable[object]]] = {
            "projects": self._list,
            "find-project": self._find,
            "make-project": self._make,
            "link-project": self._link,
        }

    async def _list(self, progress: Progress) -> list[dict[str, object]]:
        records: list[dict[str, object]] = []
        for box in self._boxes:
            if box.properties.project:
                checkouts = [each.checkout for each in self._checkouts.of(box.number)]
                records.append(
                    {
                        "project": box.name,
                        "notes": sum(1 for _ in note_paths(box)),
                        "folders": sorted({each.root for each in checkouts}),
                        "remotes": sorted({each.remote for each in checkouts} - {""}),
                    }
                )
        return records

    async def _find(self, progress: Progress, checkout: str) -> str:
        project = self._roster.projects.find(Fields.parse(checkout.encode()))
        return project.name if project else ""

    async def _make(self, progress: Progress, checkout: str) -> str:
        return self._roster.project_for(Fields.parse(checkout.encode())).name

    async def _link(self, progress: Progress, checkout: str, name: str) -> str:
        """Bind the checkout and its sessions to a project, and name the one that it has left."""
        project = self._boxes.named(name)
        if not project.properties.project:
            raise Refusal(errno.EINVAL, f"{project} is no project; `memoryfs project` lists them")
        live = [each.session for each in self._sessions.live]
        former = self._roster.link(Fields.parse(checkout.encode()), project, live)
        return former.name if former else ""
