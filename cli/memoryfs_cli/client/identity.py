"""The mount's root, and which box a caller is."""

import os
from contextlib import suppress

from memoryfs.base.names import is_box_name, login_box_name

from . import places, session
from .box import Box
from .errors import CannotLook, NotFound, Refused
from .files import Folder
from .first_contact import await_answer


class Mount(Folder):
    """The root of the tree, for what concerns more than one box."""

    unlisted_file = ".status"

    def __init__(self, path: str | None = None) -> None:
        if path is None and os.environ.get("MEMORYFS_DIR"):
            raise CannotLook("this needs the mount's root, and MEMORYFS_DIR gives only one box")
        super().__init__(path or places.mount_point())
        await_answer(self.path)
        if not self.is_up():
            raise self.cannot_look()

    def box(self, name: str, create: bool = False) -> Box:
        """Return the box with this name or former name. With `create`, make it if it is missing."""
        box = Box(self / _checked(name))
        if box.is_up():
            return box
        if not self.is_up():  # Otherwise mkdir would make a folder under the mount point.
            raise self.cannot_look()
        if not create:
            raise NotFound(f"there is no box {name}; see `message who`, or `mkdir {box.path}`")
        with self.explaining(name), suppress(FileExistsError):
            os.mkdir(box.path)
        return box

    def boxes(self) -> list[str]:
        """List the name of every box."""
        return [name for name in self.names() if name not in ("README", "who")]

    def rename(self, old: str, new: str) -> None:
        """Give a box a new name. The old one forwards to it."""
        self.command(".ctl", "rename", old, _checked(new))

    def join(self, group: str, member: str) -> None:
        """Give `member` a copy of all mail to `group` from now on."""
        box = self.box(group)
        entry = f"members/{self.box(member).name}"
        with box.opened(entry, os.O_WRONLY | os.O_CREAT):
            pass

    def leave(self, group: str, member: str) -> None:
        """Undo `join`."""
        box = self.box(group)
        entry = f"members/{self.box(member).name}"
        with box.explaining(entry, f"{member} is not in {group}; see `message group {group}`"):
            os.unlink(box / entry)


def connect(name: str | None = None, *, create: bool = True) -> Box:
    """Return the box `name`, or by default the caller's own. `create` makes a missing `name`.

    The caller's own is `MEMORYFS_DIR`, else the agent session's box, else `MEMORYFS_BOX`, else the
    login name's. The last two are made on first use.
    """
    if folder := os.environ.get("MEMORYFS_DIR"):
        box = Box(os.path.abspath(folder))
        await_answer(box.path)
        if not os.path.exists(box / "status.json"):
            raise CannotLook(f"MEMORYFS_DIR={folder} is not a mounted box; mount and bind it again")
        if name is None or name.lower() == box.name:
            return box
    mount = Mount()
    if name is not None:
        return mount.box(name, create)
    if current := current_session():
        return mount.box(current.box)
    return mount.box(os.environ.get("MEMORYFS_BOX") or login_box_name(), create=True)


def project_box() -> Box:
    """Return the box of the calling session's project, whose notes all its sessions share."""
    if current := current_session():
        return Mount().box(current.project)
    raise CannotLook("only an agent session has a project; name the project's box with --box")


def current_session() -> session.Session | None:
    """Return the agent session that this process runs in, if any."""
    mount = Mount()
    try:
        with mount.explaining(".session"):
            return session.current(mount.path)
    except LookupError as error:
        raise CannotLook(str(error)) from error


def _checked(name: str) -> str:
    """Return `name` in lower case, or refuse it if it cannot name a box."""
    if not is_box_name(name.lower()):
        raise Refused(f"{name!r} cannot name a box; use up to 64 of a-z, 0-9, `-` and `_`")
    return name.lower()
