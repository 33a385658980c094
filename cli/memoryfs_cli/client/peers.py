"""Which other boxes a box is shown."""

import os

from .errors import CannotLook
from .files import Folder
from .records import Peer


def seen_from(box: Folder, name: str, everything: bool) -> list[Peer]:
    """List the boxes for the box `name`, in detail if the mount's root can be reached.

    A session is not shown other projects' sessions, but for those that owe it a reply.
    """
    if os.environ.get("MEMORYFS_DIR") or not os.path.exists(box / "../.status"):
        if everything and box.is_up():
            raise CannotLook("listing all boxes needs the mount's root, and this box stands alone")
        return box.rows("who.json")
    if everything:
        return box.rows("../.who-all.json")
    peers: list[Peer] = box.rows("../who.json")
    project = next((_project_worked_in(peer) for peer in peers if peer["box"] == name), None)
    return [
        peer
        for peer in peers
        if not project or _project_worked_in(peer) in (None, project) or name in peer["owes"]
    ]


def _project_worked_in(peer: Peer) -> str | None:
    return peer["project"] if peer["kind"] in ("session", "seat") else None
