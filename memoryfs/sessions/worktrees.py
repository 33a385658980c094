"""Turns a session's paths into paths from its repository's root, by their text alone."""

import posixpath
import re
from contextlib import suppress
from dataclasses import replace
from weakref import WeakKeyDictionary

from memoryfs.base import limits
from memoryfs.base.paths import enclosing
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.sessions.hook_call import HookCall
from memoryfs.sessions.sessions import LiveSession, Sessions


class Worktrees:
    """Knows the folders in which each session's repository is checked out, as hooks report them."""

    def __init__(self, boxes: Boxes, sessions: Sessions, mount: str) -> None:
        self._boxes = boxes
        self._sessions = sessions
        self._mount = mount
        self._entered: WeakKeyDictionary[LiveSession, list[str]] = WeakKeyDictionary()

    def learn(self, call: HookCall, live: LiveSession) -> None:
        """Note the worktree in which a session starts, or one that it or a subagent has entered."""
        box, folder = live.pager.box, call.caller.text("worktree")
        if call.can_start:
            with suppress(Refusal):  # On a full disk, the hook before each tool reports it too.
                self._boxes.save(box, replace(box.properties, worktree=folder))
        elif folder:
            self._note_entered(live, folder, call.caller.text("gitdir"))

    def project_of(self, box: Box) -> Box | None:
        """Return the project of the box's live session, if it has one."""
        return self._sessions.project_of(box)

    def relative(self, box: Box, path: str) -> str | None:
        """Return a path as seen from the root of the box's repository; None if it is outside."""
        path = posixpath.normpath(path)
        if not path.startswith("/"):
            return None if path.partition("/")[0] == ".." else path
        roots = self._roots(box)
        for folder in enclosing("/" + path.lstrip("/")):  # The nearest wins: worktrees may nest.
            if folder == self._mount:
                break
            if folder in roots:
                return posixpath.relpath(path, folder)
        return None

    def _roots(self, box: Box) -> set[str]:
        """Return the known checkouts of the repository in which the box's session works."""
        project, roots = self.project_of(box), set[str]()
        for live in self._sessions.live:
            if project and live.session.project == project.number:
                entered = self._entered.get(live, [])
                roots |= {live.session.root, live.pager.box.properties.worktree, *entered}
        return roots

    def _note_entered(self, live: LiveSession, folder: str, gitdir: str) -> None:
        """Remember a linked worktree if its `.git` file points into the session's repository."""
        git_folder = posixpath.normpath(posixpath.join(folder, gitdir))
        of_this_repository = rf"{re.escape(live.session.root)}(/\.[^/]+|\.git)?/worktrees/[^/]+"
        entered = self._entered.get(live, [])
        if folder not in entered and re.fullmatch(of_this_repository, git_folder):
            self._entered[live] = [*entered, folder][-limits.WORKTREES :]
