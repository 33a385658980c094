"""Which of the shared notebooks, the project's and the global one, a box may reach."""

from collections.abc import Callable

from memoryfs.base.names import ALL_PROJECTS
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.maildirs.lifecycle import BoxLifecycle

INDEX_NOTE = "MEMORY.md"  # Claude Code may load this note as its own memory, unfenced.


class SharedNotebooks:
    """Says which shared notebooks a box has.

    A session on the host has both, since it has the whole mount anyway. Any other box must be a
    member of the notebook's box, which cannot be arranged from its own folder.
    """

    def __init__(
        self, boxes: Boxes, lifecycle: BoxLifecycle, project_of_session: Callable[[Box], Box | None]
    ) -> None:
        self._boxes = boxes
        self._lifecycle = lifecycle
        self._project_of_session = project_of_session

    def project_of(self, box: Box) -> Box | None:
        """Return the project whose notebook the box has: its session's, or the oldest it is in."""
        if box.has_whole_mount:
            return self._project_of_session(box)
        projects = (group for group in box.groups if group.properties.project)
        return min(projects, key=lambda project: project.number, default=None)

    def global_of(self, box: Box) -> Box | None:
        """Return the box of the global notebook, if it has been made and `box` may reach it."""
        shared = self._boxes.get(ALL_PROJECTS)
        return shared if box.has_whole_mount or shared in box.groups else None

    def make_global(self) -> Box:
        """Return the box of the global notebook, which is made if there is none."""
        return self._boxes.get(ALL_PROJECTS) or self._lifecycle.make(ALL_PROJECTS, is_ours=True)
