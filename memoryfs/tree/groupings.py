"""Folders of folders of messages: by-thread/, by-tag/ and search/."""

import errno
import os
from collections import deque
from collections.abc import Hashable
from urllib.parse import unquote

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.catalog.rows import Row, id_in
from memoryfs.catalog.views import Selection, View
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.inode_numbers import Kind, number
from memoryfs.tree.messages import MessageFolder, current_row
from memoryfs.tree.node import Entries, Folder, Node
from memoryfs.tree.services import Services

_REMEMBERED_SEARCHES = 8


def thread_name(services: Services, row: Row) -> str:
    """Return the name of this message's folder in by-thread/, after the thread's first message."""
    first = services.find.first_in_thread(row)
    return first.name.decode().removesuffix(".eml")


def query_in(name: str) -> str:
    """Return the query that a name in search/ stands for."""
    return unquote(os.fsencode(name).decode(errors="replace")).replace("\0", " ")


class Thread(MessageFolder):
    """The folder of one thread's messages."""

    has_lasting_name = False

    def __init__(self, services: Services, box: Box, first: Row) -> None:
        super().__init__(services, box, "by-thread", self._view)
        self.inode = number(Kind.THREAD, first.seq)
        self.mtime = first.stamp * 1000

    @property
    def key(self) -> Hashable:
        return self.inode

    def _view(self) -> View:
        return self.services.views.thread(self.box, current_row(self.services, self.inode).thread)


class _ListedThread(Folder):
    """A cheap stand-in for a `Thread` in a long listing, with only its attributes."""

    has_lasting_attributes = True

    def __init__(self, inode: int, stamp: int) -> None:
        self.inode = inode
        self.mtime = stamp * 1000


class ByThread(BoxFolder):
    """The folder by-thread/, which has a folder for each thread in the box."""

    def lookup(self, name: str, caller: int) -> Node | None:
        id, wanted = id_in(name), os.fsencode(name) + b".eml"
        for row in self.services.find.copies(self.box, id) if id.isascii() else ():
            if row.first and row.name == wanted:
                return Thread(self.services, self.box, row)
        return None

    def entries(self) -> Entries:
        base = number(Kind.THREAD)
        for page in self.services.views.thread_starts(self.box).pages("name"):
            for stamp, seq, name in page:
                yield name.removesuffix(b".eml"), _ListedThread(base | seq, stamp)


class Tag(MessageFolder):
    """The folder of the messages with one tag.

    `ln` adds the tag, `rm` removes it, and `mv` adds it and archives the message.
    """

    has_lasting_name = False

    def __init__(self, services: Services, box: Box, tag: str) -> None:
        super().__init__(
            services, box, f"by-tag/{tag}", lambda: self.services.views.tagged(box, tag)
        )
        self.tag = tag

    def link(self, node: Node, name: str) -> Node:
        with self.reporting(self.label):
            row = self.own_row(node, name)
            self.services.marks.tag(self.box, row, {self.tag: True})
        return self.file(row)

    def remove(self, name: str) -> None:
        if not (row := self.row_named(name)):
            raise Refusal(errno.EPERM)
        self.services.marks.tag(self.box, row, {self.tag: False})

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        with self.reporting(self.label):
            row = self.own_row(node, name)
            leaving = {source.tag: False} if isinstance(source, Tag) else {}
            self.services.marks.tag(self.box, row, leaving | {self.tag: True})
            if row.author != self.box.number or row.unread:
                self.services.marks.mark(self.box, row.id, "archive")


class ByTag(BoxFolder):
    """The folder by-tag/, which has a folder for each tag."""

    def lookup(self, name: str, caller: int) -> Node | None:
        return self._folder(name) if self.services.tags.has_folder(self.box, name) else None

    def entries(self) -> Entries:
        return ((tag.encode(), self._folder(tag)) for tag in self.services.tags.folders(self.box))

    def make_folder(self, name: str, mode: int) -> Node:
        with self.reporting("by-tag"):
            self.services.tags.make_folder(self.box, name)
        return self._folder(name)

    def remove_folder(self, name: str) -> None:
        self.services.tags.remove_folder(self.box, name)
        self._folder(name).is_spent = True  # The kernel never revives a removed folder's inode.

    def _folder(self, tag: str) -> Tag:
        return self.services.keep((self, tag), lambda: Tag(self.services, self.box, tag))


class Results(MessageFolder):
    """The folder of the messages that match one query."""

    has_lasting_name = False

    def __init__(self, search: "Search", query: str) -> None:
        super().__init__(search.services, search.box, f"search/{query}", lambda: self._found)
        self._search = search
        self._query = query
        self.drop()

    def drop(self) -> None:
        """Forget the hits. The next use of the folder searches again."""
        self._found = Selection(self.services.catalog, [])
        self._version: dict[Box, int] | None = None  # of the boxes' rows at the last search

    async def settle(self) -> None:
        await super().settle()
        if self._version is None:
            await self.refresh()

    async def refresh(self) -> None:
        """Search, unless the box is unchanged: `ls -l` looks the folder up for each hit."""
        version = {box: self.services.catalog.versions[box.number] for box in self._search.boxes()}
        if version != self._version:
            with self.reporting(self.label):
                found = await self._search.find(self._query)
            self._found = found
            self._version = version
            self._search.remember(self)

    def copies(self, id: str) -> list[Row]:
        return [row for box in self._search.boxes() for row in self.services.find.copies(box, id)]


class Search(BoxFolder):
    """The folder search/, in which a name that is looked up is run as a query."""

    def __init__(self, services: Services, box: Box) -> None:
        super().__init__(services, box)
        self._recent: deque[Results] = deque()

    def lookup(self, name: str, caller: int) -> Node | None:
        if name.startswith("."):  # Tools probe for .git and .ignore.
            return None
        return self.services.keep((self, name), lambda: Results(self, query_in(name)))

    def boxes(self) -> list[Box]:
        """Return the boxes that hits come from."""
        return [self.box]

    async def find(self, query: str) -> Selection:
        return await self.services.indexer.search(self.box, query)

    def remember(self, results: Results) -> None:
        """Keep the hits of only the latest searches, as the kernel may know a folder for days."""
        if results not in self._recent:
            self._recent.append(results)
        if len(self._recent) > _REMEMBERED_SEARCHES:
            self._recent.popleft().drop()
