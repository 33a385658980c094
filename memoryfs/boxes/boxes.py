"""Which boxes there are: names, former names, members and properties."""

import errno
import getpass
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import trio

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.database import StateDatabase
from memoryfs.formats import maildir
from memoryfs.formats.maildir import Origin
from memoryfs.runtime.syncer import Syncer

_valid_name = re.compile(r"[a-z0-9][a-z0-9_-]{0,63}")
_READER_MARKS = frozenset(
    {"session", "seat", "loop"}
)  # the properties of a box that reads for itself


def is_box_name(name: str) -> bool:
    return bool(_valid_name.fullmatch(name)) and name != "who"


def login_box_name() -> str:
    """By the same rule as the commands, which may not import the server."""
    name = ""
    with suppress(KeyError, OSError):  # A container's user may have no name.
        name = re.sub(r"[^a-z0-9_-]+", "-", getpass.getuser().lower()).lstrip("_-")[:64]
    return name or f"user-{os.getuid()}"


class Box:
    def __init__(self, home: Home, number: int, name: str) -> None:
        self.home = home
        self.number = number  # lasts through renames, and is never used again
        self.exists = True
        self.members: set[Box] = set()
        self.groups: set[Box] = set()
        self.properties: dict[str, Any] = {}
        self.unsettled: dict[trio.Event, bool] = {}  # work under way, and whether it is a send
        self.locate(name)

    def __str__(self) -> str:
        return self.name

    @property
    def has_had_reader(self) -> bool:
        """Whether it has been a session's, a seat or a loop's."""
        return not _READER_MARKS.isdisjoint(self.properties)

    @property
    def is_group(self) -> bool:
        """Whether its members answer for it. The members of any other box only get copies."""
        return bool(self.members) and not self.has_had_reader

    @property
    def was_group(self) -> bool:
        return "had members" in self.properties and not self.has_had_reader

    @property
    def is_project(self) -> bool:
        """Whether it stands for a project's sessions, without being one's own box."""
        return "project" in self.properties and not self.has_had_reader

    def locate(self, name: str) -> None:
        self.name = name
        root, self.folders, self.events = self.home.box_paths(name)
        paths = {
            Origin.RECEIVED: root,
            Origin.SENT: f"{root}/.Sent",
            Origin.NOTES: f"{root}/.Memory",
        }
        if attached := self.properties.get("attached"):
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
        for work, is_send in list(self.unsettled.items()):
            if sends_too or not is_send:
                await work.wait()


class Boxes:
    def __init__(self, home: Home, state: StateDatabase, syncer: Syncer) -> None:
        self._home, self._state, self._syncer = home, state, syncer
        self.on_join: list[Callable[[Box, Box], None]] = []  # given the box and its new member
        self.on_first_reader: list[Callable[[Box], None]] = []  # given a box that was a group
        self.by_number = {n: Box(home, n, name) for n, name in state.rows("SELECT * FROM boxes")}
        self.by_name = {box.name: box for box in self.by_number.values()}
        self.former_names: dict[str, int] = dict(state.rows("SELECT * FROM former_names"))
        for number, key, value in state.rows("SELECT * FROM properties"):
            box = self.by_number[number]
            box.properties[key] = value
            box.locate(box.name)
        for group, member in state.rows("SELECT * FROM members"):
            self.by_number[group].members.add(self.by_number[member])
            self.by_number[member].groups.add(self.by_number[group])
        for name, number in self.former_names.items():  # A rename may have been cut short.
            if number in self.by_number:
                self._move(name, self.by_number[number].name)

    def __iter__(self) -> Iterator[Box]:
        return (self.by_name[name] for name in sorted(self.by_name))

    def get(self, name: str) -> Box | None:
        """The box of this name or former name, in any letter case."""
        name = name.lower()
        return self.by_name.get(name) or self.by_number.get(self.former_names.get(name, 0))

    def named(self, name: str) -> Box:
        if box := self.get(name):
            return box
        nearest = ", ".join(get_close_matches(name[:64].lower(), [*self.by_name, "@all"], 3, 0.5))
        advice = f"nearest: {nearest}" if nearest else "`who` lists the boxes"
        raise Refusal(errno.ENXIO, f"no box is named {quoted(name)}; {advice}")

    def names_of(self, box: Box) -> list[str]:
        """Its name, and then its former ones."""
        return [box.name, *(name for name, n in self.former_names.items() if n == box.number)]

    def is_free(self, name: str) -> bool:
        return is_box_name(name) and name not in self.by_name and name not in self.former_names

    def make(self, name: str) -> Box:
        self._check_free(name)
        box = Box(self._home, 0, name)
        self.make_folders(box)
        box.number = self._state.change("INSERT INTO boxes (name) VALUES (?)", name)
        self.by_number[box.number] = self.by_name[name] = box
        return box

    def make_folders(self, box: Box) -> None:
        maildirs = [box.maildirs[origin] for origin in (Origin.RECEIVED, Origin.SENT, Origin.NOTES)]
        for path in maildirs:
            maildir.make(path)
        self._syncer.soon(os.fsencode(self._home.boxes), *maildirs)

    def remaking_folders(
        self, box: Box, put: Callable[[bytes, bytes], None], source: bytes, target: bytes
    ) -> None:
        """Link or rename into a box's maildir, also if someone has deleted part of it."""
        try:
            put(source, target)
        except FileNotFoundError:
            self.make_folders(box)
            put(source, target)

    def rename(self, box: Box, name: str) -> None:
        if self.former_names.get(name) != box.number:
            self._check_free(name)
        if os.path.lexists(self._home.box_paths(name)[0]):
            raise Refusal(errno.EEXIST, f"boxes/{name} is in the way, in the home")
        old = box.name
        self._record_name(box, old, name)
        try:
            self._state.sync_now()  # Folders that moved without it would become a new box.
            self._move(old, name)
        except OSError:
            self._record_name(box, name, old)
            self._move(name, old)
            raise

    def remove_folders(self, box: Box) -> None:
        for path in self._home.box_paths(box.name):
            if os.path.isdir(path):
                shutil.rmtree(path)
            elif os.path.exists(path):
                os.unlink(path)

    def forget(self, box: Box) -> None:
        """Its former names stay taken, so that mail for them never reaches a stranger."""
        self._state.change("DELETE FROM boxes WHERE number = ?", box.number)
        for other in box.members | box.groups:
            other.members.discard(box)
            other.groups.discard(box)
        del self.by_number[box.number], self.by_name[box.name]
        box.exists = False

    def join(self, group: Box, member: Box) -> None:
        if group is member:
            raise Refusal(errno.EINVAL, "a box cannot be its own member")
        self._state.change("REPLACE INTO members VALUES (?, ?)", group.number, member.number)
        group.members.add(member)
        member.groups.add(group)
        self.set_property(group, "had members", 1)
        for listener in self.on_join:
            listener(group, member)

    def leave(self, group: Box, member: Box) -> None:
        self._state.change(
            "DELETE FROM members WHERE box = ? AND member = ?", group.number, member.number
        )
        group.members.discard(member)
        member.groups.discard(group)

    def set_property(self, box: Box, key: str, value: str | float | None) -> None:
        """None removes it."""
        if box.properties.get(key) == value:
            return
        if value is None:
            self._state.change("DELETE FROM properties WHERE box = ? AND key = ?", box.number, key)
            del box.properties[key]
        else:
            self._state.change("REPLACE INTO properties VALUES (?, ?, ?)", box.number, key, value)
            was_group, box.properties[key] = box.is_group, value
            if was_group and not box.is_group:
                for listener in self.on_first_reader:
                    listener(box)

    def attach(self, box: Box, path: str | None) -> None:
        self.set_property(box, "attached", path)
        box.locate(box.name)

    def _check_free(self, name: str) -> None:
        if not is_box_name(name):
            rule = "1 to 64 of a-z, 0-9, _ and -, starting with a letter or digit, and not `who`"
            raise Refusal(errno.EINVAL, f"{quoted(name)} is not a box name: use {rule}")
        if not self.is_free(name):
            raise Refusal(errno.EEXIST, f"{name} is or was the name of a box; choose another")

    def _record_name(self, box: Box, old: str, new: str) -> None:
        with self._state.atomically():
            self._state.change("UPDATE boxes SET name = ? WHERE number = ?", new, box.number)
            self._state.change("DELETE FROM former_names WHERE name = ?", new)
            self._state.change("INSERT INTO former_names VALUES (?, ?)", old, box.number)
        self.former_names.pop(new, None)
        self.former_names[old] = box.number
        self.by_name[new] = self.by_name.pop(old)
        box.locate(new)

    def _move(self, old: str, new: str) -> None:
        for source, target in zip(*map(self._home.box_paths, (old, new)), strict=True):
            if os.path.exists(source) and not os.path.exists(target):
                os.rename(source, target)
                self._syncer.soon(os.fsencode(os.path.dirname(target)))


def reached(addressed: Iterable[Box], sender: Box | None, only_groups: bool = False) -> list[Box]:
    """The addressed boxes and, once each, their members but the sender, through any nesting.

    With `only_groups` these are the boxes that are asked: subscribers are left out.
    """
    found = dict.fromkeys(addressed)
    pending = list(found)
    while pending:
        box = pending.pop()
        if only_groups and not box.is_group:
            continue
        for member in sorted(box.members - found.keys(), key=str):
            if member is not sender:
                found[member] = None
                pending.append(member)
    return list(found)


def subscribers(addressed: list[Box], sender: Box | None) -> set[Box]:
    """The boxes that mail for `addressed` reaches only as a copy of another's."""
    return set(reached(addressed, sender)) - set(reached(addressed, sender, only_groups=True))
