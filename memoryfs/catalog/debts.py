"""Which boxes owe a reply to which, found from the side of those who wait."""

import json
from collections.abc import Iterable

from memoryfs.boxes.box import Box
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.views import ANY_OF, RECEIVED

_OWED = f"SELECT DISTINCT box, author FROM mail INDEXED BY awaited WHERE owed AND {RECEIVED}"


class Debts:
    """Finds open questions by their authors, at a cost that other boxes do not add to."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def owed_to(self, askers: Iterable[Box]) -> list[tuple[int, int | str]]:
        """Give the box and the author of the open questions from these boxes or from outside."""
        numbers = json.dumps([box.number for box in askers])
        # An address sorts after every box's number.
        query = f"{_OWED} AND author {ANY_OF} UNION ALL {_OWED} AND author >= ''"
        return self._catalog.run(query, (numbers,)).fetchall()
