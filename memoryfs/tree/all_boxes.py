"""The root's .search/ and .by-id/, which find mail in any box."""

from memoryfs.tree.folders import reporting
from memoryfs.tree.generated import Snapshot
from memoryfs.tree.groupings import query_in
from memoryfs.tree.node import Folder, Node, Symlink
from memoryfs.tree.services import Services


class _Hits(Snapshot):
    """The file .search/QUERY: a line of JSON for each message that matches, newest first."""

    def __init__(self, services: Services, query: str) -> None:
        super().__init__(lambda: self._lines, self._search)
        self._services = services
        self._query = query
        self._lines = b""

    async def _search(self) -> None:
        services = self._services
        await services.freshness.wait(*services.boxes.in_memory, across_boxes=True)
        with reporting(services.root_errors, f".search/{self._query}"):
            hits = await services.indexer.all_boxes.search(self._query)
        names = services.boxes.names
        self._lines = b"".join(
            b'{"box":"%s",%s' % (names[box].encode(), json[1:])
            for _, box, json in hits
            if box in names
        )


class SearchAll(Folder):
    """The folder .search/, in which a name that is looked up is run as a query on all boxes."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def lookup(self, name: str, caller: int) -> Node | None:
        if name.startswith("."):  # Tools probe for .git and .ignore.
            return None
        return self._services.keep((self, name), lambda: _Hits(self._services, query_in(name)))


class ByIdAnywhere(Folder):
    """The folder .by-id/, in which a whole id is a link to that message in a box that holds it."""

    def __init__(self, services: Services) -> None:
        self._services = services

    async def settle(self) -> None:
        await self._services.freshness.wait(across_boxes=True)

    def lookup(self, name: str, caller: int) -> Node | None:
        rows = self._services.find.everywhere(name.lower()) if name.isascii() else []
        if not rows:
            return None
        row = min(rows, key=lambda each: (each.place, each.box))
        target = f"../{self._services.boxes.names[row.box]}/by-id/{row.id}"
        return Symlink(lambda: target)
