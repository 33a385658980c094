"""Choosing between a box's own notebook, its project's and the global one."""

import os
from typing import Literal

from memoryfs.base.names import ALL_PROJECTS

from .box import Box
from .errors import CannotLook, NotFound
from .identity import Mount, current_session, project_box
from .notes import Notes

Choice = Literal["own", "project", "global"]


def notebook(
    box: Box, choice: Choice | None = None, *, is_named: bool = False, create: bool = False
) -> Notes:
    """Return a notebook of `box`, which is the caller's own unless it `is_named`.

    The default is the project's in a session without a seat, and otherwise the box's own. With
    `create`, the global notebook is made if there is none.
    """
    is_alone = bool(os.environ.get("MEMORYFS_DIR"))
    if choice is None:
        session = None if is_named or is_alone else current_session()
        choice = "project" if session and not session.seat else "own"
    if choice == "own":
        return Notes(box)
    if os.path.isdir(box / choice):
        return Notes(box, choice)
    if choice == "global" and not is_alone:  # Whoever has the whole mount has that box.
        return Notes(_global_box(create))
    owner = "a project's box" if choice == "project" else ALL_PROJECTS
    advice = "the host can add it with `message group`" if is_alone else "name that box with --box"
    raise CannotLook(f"{box.name} has no agent session, and is no member of {owner}; {advice}")


def owner_of(notes: Notes) -> Box:
    """Return the box that has these notes in its `memory/`."""
    if notes.folder == "memory":
        return notes.box
    if not os.environ.get("MEMORYFS_DIR"):
        if notes.folder == "global":
            return _global_box(create=True)
        if (session := current_session()) and session.box == notes.box.name:
            return project_box()
    raise CannotLook(f"these notes are in {notes.box / notes.folder}; use that folder")


def _global_box(create: bool) -> Box:
    mount = Mount()
    if create:
        mount.command(".ctl", "global")
    try:
        return mount.box(ALL_PROJECTS)
    except NotFound:
        raise NotFound("there are no global notes; `memory write --global` saves one") from None
