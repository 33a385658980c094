"""Choosing a free name for the box of a new session or project."""

from dataclasses import replace

from memoryfs.base.names import login_box_name
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import SessionRecords
from memoryfs.maildirs.lifecycle import BoxLifecycle
from memoryfs.sessions import addresses


class Roster:
    """Gives sessions their addresses, and projects their boxes."""

    def __init__(self, boxes: Boxes, records: SessionRecords, lifecycle: BoxLifecycle) -> None:
        self._boxes = boxes
        self._records = records
        self._lifecycle = lifecycle

    def new_address(self, root: str, client: str, id: str) -> str:
        return next(filter(self._is_unused, addresses.session_names(root, client, id)))

    def project(self, root: str) -> Box:
        """The box of the project in the folder `root`, which is made if there is none."""
        if box := self._boxes.project_at(root):
            return box
        box = self._lifecycle.make(next(filter(self._is_unused, addresses.project_names(root))))
        self._boxes.save(box, replace(box.properties, project=root))
        return box

    def _is_unused(self, name: str) -> bool:
        is_free = self._boxes.is_free(name) and name != login_box_name()
        return is_free and not self._records.has_address(name)
