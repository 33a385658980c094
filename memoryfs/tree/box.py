"""A box's folder."""

import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import ClassVar

from memoryfs.attention.logs import EventLog
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Place
from memoryfs.catalog.views import View, Views
from memoryfs.tree import hooks, readers, reserved
from memoryfs.tree.box_verbs import box_verbs
from memoryfs.tree.by_id import ById
from memoryfs.tree.ctl import Control
from memoryfs.tree.disk import Area, AreaFolder
from memoryfs.tree.folders import BoxFolder, Table
from memoryfs.tree.generated import Snapshot, json_lines, refuse_writing
from memoryfs.tree.groupings import ByTag, ByThread, Search
from memoryfs.tree.idle_wakes import IdleWakes
from memoryfs.tree.members import Members
from memoryfs.tree.memory import memory_folder
from memoryfs.tree.messages import MessageFolder
from memoryfs.tree.node import Handle, Node
from memoryfs.tree.one_message import Job, Take
from memoryfs.tree.outbox import Outbox
from memoryfs.tree.readers import ReaderFile
from memoryfs.tree.recall import BoxRecall
from memoryfs.tree.refusal_file import RefusalFile
from memoryfs.tree.services import Services
from memoryfs.tree.shared_notes import GlobalFolder, ProjectFolder
from memoryfs.tree.tasks import Board, Pick

README = files(__package__).joinpath("README.txt").read_text()
_BELLS = [f".doorbell-{number:02d}" for number in range(64)]


class DoorbellLink(Node):
    """The name `doorbell`, which is a link so that recursive tools pass it by.

    Each reader needs an inode of its own, and the kernel takes quadratic time to give them to many
    who look up one name at once. So readers are spread over several names.
    """

    mode = stat.S_IFLNK | 0o777
    size = len(_BELLS[0])
    has_lasting_name = True

    def target(self, caller: int) -> str:
        return _BELLS[caller % len(_BELLS)]


class JobFile(ReaderFile):
    """The file `job`. Opening it marks the box as a loop's, which is never a group."""

    def __init__(self, folder: BoxFolder) -> None:
        super().__init__(folder, Job)

    async def open(self, flags: int, caller: int) -> Handle:
        await self._folder.services.freshness.wait(self._folder.box)
        with suppress(Refusal):  # On a full disk, a later open leaves the mark.
            self._folder.services.boxes.save(
                self._folder.box, replace(self._folder.box.properties, loop=True)
            )
        return await super().open(flags, caller)


class EventsFile(Node, Handle):
    """The file `events`, which has its true size so that `tail -f` can follow it."""

    has_lasting_name = True

    def __init__(self, events: EventLog) -> None:
        self._events = events

    def check(self) -> None:
        self.size = self._events.size()

    async def open(self, flags: int, caller: int) -> Handle:
        refuse_writing(flags)
        return self

    async def read(self, offset: int, size: int) -> bytes:
        return self._events.read(offset, size)


def _mail(
    label: str, view: Callable[[Views, Box], View], on_remove: str = "", on_arrival: str = ""
) -> Table:
    def make(f: BoxFolder) -> Node:
        shown = partial(view, f.services.views, f.box)
        return MessageFolder(f.services, f.box, label, shown, on_remove, on_arrival)

    return {label: make}


def _place(place: Place) -> Callable[[Views, Box], View]:
    return partial(Views.place, place=place)


class BoxRoot(BoxFolder):
    """A box's folder. Its tables name each file with the function that makes its node."""

    has_lasting_attributes = False  # so that `stat` finds out when the server removes the box
    listed: ClassVar[Table] = {
        "README": lambda f: Snapshot(lambda: README),
        "who": lambda f: Snapshot(lambda: f.services.who.text(), f.catch_up),
        "status": lambda f: Snapshot(lambda: f.services.overview.status_text(f.pager), f.catch_up),
        "errors": lambda f: Snapshot(f.pager.errors.text, f.catch_up),
        "events": lambda f: EventsFile(f.pager.events),
        "reserved": reserved.text_file,
        "doorbell": lambda f: DoorbellLink(),
        "outbox": lambda f: Outbox(f.services, f.box),
        "drafts": lambda f: AreaFolder(Area(f.services, f.box, "drafts", f.pager.drafts_quota)),
        **_mail("unread", Views.unread, on_remove="read", on_arrival="unread"),
        **_mail("inbox", _place(Place.INBOX), on_remove="archive", on_arrival="unarchive"),
        **_mail("archive", _place(Place.ARCHIVE), on_arrival="archive"),
        **_mail("sent", _place(Place.SENT)),
        **_mail("owed", Views.owed, on_remove="archive"),
        **_mail("waiting", Views.waiting),
        **_mail("held", _place(Place.HELD)),
        "tasks": lambda f: Board(f.services, f.box),
        "by-thread": lambda f: ByThread(f.services, f.box),
        "by-tag": lambda f: ByTag(f.services, f.box),
        "search": lambda f: Search(f.services, f.box),
        "recall": lambda f: BoxRecall(f.services, f.box),
        "members": lambda f: Members(f.services, f.box),
        "memory": lambda f: memory_folder(f.services, f.box),
    }
    unlisted: ClassVar[Table] = {
        "project": lambda f: ProjectFolder(f.services, f.box),
        "global": lambda f: GlobalFolder(f.services, f.box),
        "by-id": lambda f: ById(f.services, f.box),
        "ctl": lambda f: Control(f.catch_up, box_verbs(f), f.pager.errors),
        ".refusal": lambda f: RefusalFile(f.services, f.pager.errors),
        "reserved.json": reserved.json_file,
        ".wakes": lambda f: IdleWakes(f.services, f.box),
        "last": lambda f: Snapshot(lambda: f.pager.last),
        "who.json": lambda f: Snapshot(
            lambda: json_lines(f.services.who.brief_records()), f.catch_up
        ),
        "status.json": lambda f: Snapshot(
            lambda: json_lines([f.services.overview.status_record(f.pager)]), f.catch_up
        ),
        **_mail(".superseded", _place(Place.SUPERSEDED)),
    }
    one_for_each_reader: ClassVar[Table] = {
        **dict.fromkeys(_BELLS, lambda f: ReaderFile(f, readers.DoorbellReader)),
        ".hook": lambda f: hooks.box_hook_file(f.services, f.box),
        "next": lambda f: ReaderFile(f, readers.Next),
        "take": lambda f: ReaderFile(f, Take),
        "job": JobFile,
        "pick": lambda f: ReaderFile(f, Pick),
        "changed": lambda f: ReaderFile(f, readers.Changed),
        "receipts": lambda f: ReaderFile(f, readers.NewReceipts),
    }

    async def settle(self) -> None:
        """Check only that the box exists, since the names here do not depend on mail."""
        self.check()

    async def catch_up(self) -> None:
        await super().settle()


def box_root(services: Services, box: Box) -> BoxRoot:
    return services.keep(box, lambda: BoxRoot(services, box))
