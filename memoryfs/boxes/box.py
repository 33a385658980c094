"""One box, as the server holds it in memory."""

import os
from collections.abc import Callable, Iterable

import trio

from memoryfs.base.home import Home
from memoryfs.boxes.expansion import with_members
from memoryfs.boxes.properties import Properties
from memoryfs.formats.maildir import Origin

_DEFAULTS = Properties()


class Box:
    """A mailbox: its name, paths, members and properties, and the work under way on its mail."""

    def __init__(
        self, home: Home, number: int, name: str, properties: Properties = _DEFAULTS
    ) -> None:
        self.home = home
        self.number = number  # lasts through renames, and is never used again
        self.exists = True
        self.has_session = False  # whether a live session holds it; `Sessions` keeps this
        self.is_sandboxed = False  # whether that session has only this box's folder
        self.members: set[Box] = set()
        self.groups: set[Box] = set()
        self.properties = properties
        self.unsettled: dict[trio.Event, bool] = {}  # work under way, and whether it is a send
        self.locate(name)

    def __str__(self) -> str:
        return self.name

    @property
    def has_whole_mount(self) -> bool:
        """Whether a live session holds it which is in no sandbox, and so can reach any box."""
        return self.has_session and not self.is_sandboxed

    @property
    def has_had_reader(self) -> bool:
        """Whether a session, a seat or a `message loop` has ever read the box."""
        return bool(self.properties.session or self.properties.seat or self.properties.loop)

    @property
    def is_left_behind(self) -> bool:
        """Whether it was made for a session that has ended. Such boxes pile up by the thousand."""
        properties = self.properties
        return bool(properties.session) and not properties.seat and properties.reported == "dormant"

    @property
    def is_group(self) -> bool:
        """Whether its members answer for it. The members of any other box only get copies."""
        return bool(self.members) and not self.has_had_reader

    @property
    def was_group(self) -> bool:
        """Whether it is a group, or was one until its last member left."""
        return self.properties.had_members and not self.has_had_reader

    @property
    def is_project(self) -> bool:
        """Whether it stands for a project's sessions, without being one's own box."""
        return bool(self.properties.project) and not self.has_had_reader

    @property
    def is_board(self) -> bool:
        """Whether a task for it waits in its tasks/ until a member takes it."""
        return self.is_group or self.was_group or self.is_project

    def locate(self, name: str) -> None:
        """Set the box's name, and the paths that follow from it."""
        self.name = name
        root, self.folders, self.events = self.home.box_paths(name)
        paths = {
            Origin.RECEIVED: root,
            Origin.SENT: f"{root}/.Sent",
            Origin.NOTES: f"{root}/.Memory",
        }
        if attached := self.properties.attached:
            paths[Origin.ATTACHED] = attached
        self.maildirs: dict[int, bytes] = {origin: os.fsencode(p) for origin, p in paths.items()}

    def unsettle(self, is_send: bool = False) -> Callable[[], None]:
        """Hold back looks at this box's mail until the returned function is called."""
        done = trio.Event()
        self.unsettled[done] = is_send

        def settle() -> None:
            del self.unsettled[done]
            done.set()

        return settle

    async def settled(self, sends_too: bool = True) -> None:
        """Wait for the work that is now under way on this box's mail."""
        for work, is_send in list(self.unsettled.items()):
            if sends_too or not is_send:
                await work.wait()


def reached(addressed: Iterable[Box], sender: Box | None, only_groups: bool = False) -> list[Box]:
    """List the boxes that get a copy of mail from `sender` to `addressed`.

    With `only_groups` these are the boxes that are asked: subscribers are left out.
    """

    def members_of(box: Box) -> set[Box]:
        return set() if only_groups and not box.is_group else box.members

    return with_members(addressed, members_of, sender)


def subscribers(addressed: list[Box], sender: Box | None) -> set[Box]:
    """The boxes that mail for `addressed` reaches only as a copy of another's."""
    return set(reached(addressed, sender)) - set(reached(addressed, sender, only_groups=True))
