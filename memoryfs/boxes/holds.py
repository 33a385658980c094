"""The record of held mail: what each message waits for."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import astuple, dataclass

from memoryfs.boxes.box import Box
from memoryfs.boxes.database import StateDatabase


@dataclass(frozen=True, slots=True)
class Hold:
    """One message that only its sender has so far."""

    id: str
    sender: int
    until: int  # a stamp, or 0
    awaited: str  # ids, with spaces between
    named: str  # the numbers of the boxes that it is addressed to, with spaces between
    told: str = ""  # the awaited id whose failure the sender has been told of
    is_released: bool = False  # It is being delivered, which a restart must complete.


class Holds:
    """All the holds, in memory. Every change is also written to state.db."""

    def __init__(self, database: StateDatabase) -> None:
        self._database = database
        self._by_id: dict[str, Hold] = {}
        self._counts: Counter[int] = Counter()
        for row in database.rows("SELECT * FROM holds ORDER BY rowid"):
            self._remember(Hold(*row))

    def __iter__(self) -> Iterator[Hold]:
        return iter(list(self._by_id.values()))

    def get(self, id: str) -> Hold | None:
        return self._by_id.get(id)

    def is_held(self, id: str) -> bool:
        return id in self._by_id and not self._by_id[id].is_released

    def count(self, sender: Box) -> int:
        return self._counts[sender.number]

    def names(self, box: Box) -> bool:
        """Whether any held mail is addressed to the box."""
        number = str(box.number)
        return any(number in hold.named.split() for hold in self if not hold.is_released)

    def save(self, hold: Hold) -> None:
        self._database.change("REPLACE INTO holds VALUES (?, ?, ?, ?, ?, ?, ?)", *astuple(hold))
        self._remember(hold)

    def delete(self, id: str) -> None:
        if id in self._by_id:
            self._database.change("DELETE FROM holds WHERE id = ?", id)
            self._counts[self._by_id.pop(id).sender] -= 1

    def _remember(self, hold: Hold) -> None:
        if hold.id not in self._by_id:
            self._counts[hold.sender] += 1
        self._by_id[hold.id] = hold
