"""The lasting record of which box has reserved which file."""

from collections.abc import Iterable
from dataclasses import dataclass

from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.database import StateDatabase


@dataclass(frozen=True)
class Reservation:
    """A file or folder that one session has kept for itself."""

    holder: Box
    path: str  # from the repository's root, which is itself `.`
    why: str
    stamp: int


class ReservationRecords:
    """Stores reservations in state.db, and holds them in memory by box and path."""

    def __init__(self, database: StateDatabase, boxes: Boxes) -> None:
        self._database = database
        self.by_holder: dict[Box, dict[str, Reservation]] = {}
        for number, path, why, stamp in database.rows("SELECT * FROM reservations"):
            self._remember(Reservation(boxes.by_number[number], path, why, stamp))

    def add(self, reservations: list[Reservation]) -> None:
        """Store all of them, or none."""
        with self._database.atomically():
            for each in reservations:
                values = each.holder.number, each.path, each.why, each.stamp
                self._database.change("REPLACE INTO reservations VALUES (?, ?, ?, ?)", *values)
        for each in reservations:
            self._remember(each)

    def remove(self, holder: Box, paths: Iterable[str]) -> None:
        """End some of a box's reservations. If the disk is full, that holds until a restart."""
        held = self.by_holder[holder]
        ended = [held.pop(path) for path in list(paths)]
        if not held:
            del self.by_holder[holder]
        with self._database.atomically():
            for each in ended:
                statement = "DELETE FROM reservations WHERE box = ? AND path = ?"
                self._database.change(statement, holder.number, each.path)

    def _remember(self, reservation: Reservation) -> None:
        self.by_holder.setdefault(reservation.holder, {})[reservation.path] = reservation
