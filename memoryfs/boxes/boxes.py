"""Which boxes there are: names, former names, members and properties."""

import errno
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import fields, replace
from difflib import get_close_matches

from memoryfs.base.events import EventBus
from memoryfs.base.home import Home
from memoryfs.base.names import ALL_PROJECTS, BOX_NAME_RULE, OPERATOR, is_box_name, login_box_name
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted
from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase
from memoryfs.boxes.events import (
    GroupGotReader,
    LeftBehind,
    MemberJoined,
    OperatorAddressed,
    Resumed,
)
from memoryfs.boxes.on_demand import OnDemand
from memoryfs.boxes.properties import Properties
from memoryfs.formats import maildir
from memoryfs.formats.maildir import Origin
from memoryfs.runtime.syncer import Syncer

_RESERVED = {
    OPERATOR: "the address of the human who runs the agents",
    ALL_PROJECTS: "the notebook that all projects share",
}
_WORDS_FOR_OPERATOR = ("human", "user")
# All but the boxes that `Box.is_left_behind` is true of and that have no attached maildir.
_IN_USE = """
SELECT number FROM boxes WHERE number NOT IN (
    SELECT box FROM properties WHERE key IN ('session', 'reported', 'seat', 'attached')
    GROUP BY box
    HAVING count(*) = 2 AND sum(key = 'session' OR (key = 'reported' AND value = 'dormant')) = 2)
"""


class Boxes:
    """All the boxes. Those left behind are loaded on demand. Every change goes to state.db."""

    def __init__(self, home: Home, database: StateDatabase, syncer: Syncer, bus: EventBus) -> None:
        self._home = home
        self._database = database
        self._syncer = syncer
        self._bus = bus
        self.names: dict[int, str] = dict(database.rows("SELECT * FROM boxes"))
        self._numbers = {name: number for number, name in self.names.items()}
        self._loaded: dict[int, Box] = {}
        self.by_number = OnDemand(self.names, self._load)
        self.by_name = OnDemand(self._numbers, lambda name: self._load(self._numbers[name]))
        self.former_names: dict[str, int] = dict(database.rows("SELECT * FROM former_names"))
        self._former_names_of: dict[int, list[str]] = {}
        for group, member in database.rows("SELECT * FROM members"):
            self.by_number[group].members.add(self.by_number[member])
            self.by_number[member].groups.add(self.by_number[group])
        for (number,) in database.rows(_IN_USE):
            self._load(number)
        self.login_name = login_box_name()
        self.current = {box for box in self.in_memory if not box.is_left_behind}
        self.with_members = {box for box in self.in_memory if box.members}
        for name, number in self.former_names.items():
            self._former_names_of.setdefault(number, []).append(name)
            if number in self.names:  # A rename may have been cut short.
                self._move(name, self.names[number])

    def __iter__(self) -> Iterator[Box]:
        """Yield every box, by name. That loads them all, so nothing frequent may do it."""
        return filter(None, map(self.by_name.get, sorted(self.by_name)))

    @property
    def in_memory(self) -> list[Box]:
        """The boxes in use, attached or in groups, and any other that has been asked for."""
        return list(self._loaded.values())

    def loaded_among(self, numbers: Iterable[int]) -> list[Box]:
        """Pick out the boxes that are in memory. No work is under way on any other."""
        return list(filter(None, map(self._loaded.get, numbers)))

    def numbers_left_behind(self) -> list[int]:
        return list(self.names.keys() - {box.number for box in self.current})

    def outline(self, number: int) -> Box | None:
        """Give the box if it is in memory, or else a stand-in with only its name and paths."""
        if number not in self.names:
            return None
        return self._loaded.get(number) or Box(self._home, number, self.names[number])

    def starting_with(self, starts: Iterable[str]) -> set[Box]:
        """Find the boxes with a name or former name that starts in one of these ways."""
        starts = tuple(starts)
        names = [*self._numbers, *self.former_names] if starts else []
        return set(filter(None, (self._called(name) for name in names if name.startswith(starts))))

    @property
    def operator(self) -> Box | None:
        """The operator's box, which is the login name's, if it has been made."""
        return self._called(self.login_name)

    @property
    def operator_address(self) -> str:
        """The address of the operator's box: `operator`, unless an older home has such a box."""
        return OPERATOR if self.get(OPERATOR) is self.operator else self.login_name

    def get(self, name: str) -> Box | None:
        """The box of this name, former name or address, in any letter case."""
        name = name.lower()
        return self._called(name) or (self.operator if name == OPERATOR else None)

    def named(self, name: str) -> Box:
        """Give the box as `get` does, or refuse with the nearest names.

        The operator's box is made when it is first named.
        """
        if not self.get(name) and name.lower() == self.operator_address:
            self._bus.publish(OperatorAddressed())
        if box := self.get(name):
            return box
        if name.lower() in _WORDS_FOR_OPERATOR:
            advice = f"the human who runs the agents is {self.operator_address}"
            raise Refusal(errno.ENXIO, f"no box is named {quoted(name)}; {advice}")
        names = {*map(str, self.current), self.operator_address, "@all"}
        nearest = ", ".join(get_close_matches(name[:64].lower(), names, 3, 0.5))
        advice = f"nearest: {nearest}" if nearest else "`who` lists the boxes"
        raise Refusal(errno.ENXIO, f"no box is named {quoted(name)}; {advice}")

    def names_of(self, box: Box) -> list[str]:
        """Its name, and then its former ones."""
        return [box.name, *self._former_names_of.get(box.number, ())]

    def is_free(self, name: str) -> bool:
        """Whether a new box may take this name."""
        is_taken = name in self.by_name or name in self.former_names
        return is_box_name(name) and not is_taken and not self.is_reserved(name)

    def is_reserved(self, name: str) -> bool:
        """Whether the name is kept for the server. A maildir that has it already keeps it."""
        return name in _RESERVED and not os.path.isdir(self._home.box_paths(name)[0])

    def make(self, name: str, is_ours: bool = False) -> Box:
        """Make a box. One of the server's own may have a reserved name, or a removed box's."""
        if is_ours and is_box_name(name) and not self._called(name):
            self._database.change("DELETE FROM former_names WHERE name = ?", name)
            self.former_names.pop(name, None)
        else:
            self._check_free(name)
        box = Box(self._home, 0, name)
        self.make_folders(box)
        box.number = self._database.change("INSERT INTO boxes (name) VALUES (?)", name)
        self.names[box.number], self._numbers[name] = name, box.number
        self._loaded[box.number] = box
        self.current.add(box)
        return box

    def make_folders(self, box: Box) -> None:
        maildirs = [box.maildirs[origin] for origin in (Origin.RECEIVED, Origin.SENT, Origin.NOTES)]
        for path in maildirs:
            maildir.make(path)
        self._syncer.soon(os.fsencode(self._home.boxes), *maildirs)

    def remove_spare_folders(self, box: Box) -> bool:
        """Remove the empty folders that only the box's own writing needs, as each takes a block.

        Returns whether its maildir of notes is gone.
        """
        notes = box.maildirs[Origin.NOTES]
        spare = [box.maildirs[Origin.SENT] + b"/tmp"]
        if not any(maildir.files(notes)):
            spare += [notes + part for part in (b"/tmp", b"/new", b"/cur", b"")]
        spare += [os.fsencode(box.folders + part) for part in ("/drafts", "/memory", "")]
        for folder in spare:
            with suppress(OSError):
                os.rmdir(folder)
        return not os.path.lexists(notes)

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
        self._syncer.open_all()
        self._record_name(box, old, name)
        try:
            self._database.sync_now()  # Folders that moved without it would become a new box.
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
        """Drop the box from state.db and from memory.

        Its former names stay taken, so that mail for them never reaches a stranger.
        """
        if self._database.rows("SELECT 1 FROM boxes WHERE number = ?", box.number):
            with self._database.deleting():
                self.delete_record(box)
        for other in box.members | box.groups:
            other.members.discard(box)
            other.groups.discard(box)
        del self.names[box.number], self._numbers[box.name], self._loaded[box.number]
        self.current.discard(box)
        self.with_members.discard(box)
        box.exists = False

    def delete_record(self, box: Box) -> None:
        """Delete the box from state.db alone, inside `deleting`. `forget` must follow."""
        self._database.delete("boxes", "number = ?", box.number)

    def join(self, group: Box, member: Box) -> None:
        if group is member:
            raise Refusal(errno.EINVAL, "a box cannot be its own member")
        self._database.change("REPLACE INTO members VALUES (?, ?)", group.number, member.number)
        group.members.add(member)
        member.groups.add(group)
        self.with_members.add(group)
        self.save(group, replace(group.properties, had_members=True))
        self._bus.publish(MemberJoined(group, member))

    def leave(self, group: Box, member: Box) -> None:
        self._database.change(
            "DELETE FROM members WHERE box = ? AND member = ?", group.number, member.number
        )
        group.members.discard(member)
        member.groups.discard(group)
        if not group.members:
            self.with_members.discard(group)

    def save(self, box: Box, properties: Properties) -> None:
        """Replace the box's properties, as in `save(box, replace(box.properties, seat=True))`."""
        if properties == box.properties:
            return
        with self._database.atomically():
            for each in fields(Properties):
                if (value := getattr(properties, each.name)) == getattr(box.properties, each.name):
                    continue
                self._database.change(
                    "DELETE FROM properties WHERE box = ? AND key = ?", box.number, each.name
                )
                if value != each.default:
                    self._database.change(
                        "INSERT INTO properties VALUES (?, ?, ?)", box.number, each.name, value
                    )
        was_group, was_left_behind = box.is_group, box.is_left_behind
        box.properties = properties
        if box.is_left_behind and not was_left_behind:
            self.current.discard(box)
            self._bus.publish(LeftBehind(box))
        elif was_left_behind and not box.is_left_behind and box.exists:
            self.current.add(box)
            with suppress(OSError):  # On a full disk, a later write makes them.
                self.make_folders(box)
            self._bus.publish(Resumed(box))
        if was_group and not box.is_group:
            self._bus.publish(GroupGotReader(box))

    def attach(self, box: Box, path: str) -> None:
        """Make the outside maildir at `path` part of the box."""
        self.save(box, replace(box.properties, attached=path))
        box.locate(box.name)

    def _load(self, number: int) -> Box:
        if box := self._loaded.get(number):
            return box
        name = self.names[number]
        stored = self._database.rows("SELECT key, value FROM properties WHERE box = ?", number)
        box = self._loaded[number] = Box(self._home, number, name, Properties(**dict(stored)))
        return box

    def _called(self, name: str) -> Box | None:
        number = self._numbers.get(name) or self.former_names.get(name, 0)
        return self._load(number) if number in self.names else None

    def _check_free(self, name: str) -> None:
        if self.is_reserved(name):
            raise Refusal(errno.EPERM, f"{name} is kept for {_RESERVED[name]}; choose another name")
        if not is_box_name(name):
            raise Refusal(errno.EINVAL, f"{quoted(name)} is not a box name: use {BOX_NAME_RULE}")
        if not self.is_free(name):
            raise Refusal(errno.EEXIST, f"{name} is or was the name of a box; choose another")

    def _record_name(self, box: Box, old: str, new: str) -> None:
        with self._database.atomically():
            self._database.change("UPDATE boxes SET name = ? WHERE number = ?", new, box.number)
            self._database.change("DELETE FROM former_names WHERE name = ?", new)
            self._database.change("INSERT INTO former_names VALUES (?, ?)", old, box.number)
        self.former_names.pop(new, None)
        self.former_names[old] = box.number
        self._former_names_of[box.number] = [*(n for n in self.names_of(box)[1:] if n != new), old]
        self.names[box.number], self._numbers[new] = new, self._numbers.pop(old)
        box.locate(new)

    def _move(self, old: str, new: str) -> None:
        sources = self._home.box_paths(old)
        targets = self._home.box_paths(new)
        for source, target in zip(sources, targets, strict=True):
            if os.path.exists(source) and not os.path.exists(target):
                os.rename(source, target)
                self._syncer.soon(os.fsencode(os.path.dirname(target)))
