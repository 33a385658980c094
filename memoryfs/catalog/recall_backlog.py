"""Which rows the recall index has yet to see. A send adds nothing here: its seq says it all."""

import json
from dataclasses import asdict, dataclass, field

from memoryfs.base import limits
from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Place, Row

_FEW_ROWS = 200
_FEW_BYTES = 2 * limits.MIB
_KEY = "recall backlog"
_CURRENT = f"place <= {Place.MEMORY}"


@dataclass
class Progress:
    """How far the recall index has got. It is committed with the rows, so it survives a crash."""

    through: int = 0  # Every later seq waits,
    gaps: list[list[int]] = field(default_factory=list)  # and so do these, from first to last.
    batches: int = 0  # that the index has taken; one that knows of fewer has lost some
    unembedded: int = 0  # passages
    model: str = ""  # the fingerprint of the model whose vectors the index holds


class RecallBacklog:
    """Hands out the rows that wait, newest first, and says which of them are current."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self.progress = Progress(**json.loads(catalog.fact(_KEY) or "{}"))
        if self.progress.through > catalog.last_seq:  # The seqs of deleted rows are used again.
            self.progress.through = catalog.last_seq
            self.save()

    @property
    def last_seq(self) -> int:
        return self._catalog.last_seq

    def size(self, through_seq: int | None = None) -> int:
        """Give how many rows wait, at most; with `through_seq`, not counting later ones."""
        end = self.last_seq if through_seq is None else through_seq
        return sum(max(0, min(last, end) - first + 1) for first, last in self._all_gaps())

    def is_large(self) -> bool:
        """Whether more waits than a question should wait for."""
        if self.size() > _FEW_ROWS:
            return True
        query = "SELECT total(min(body_size, ?)) FROM mail WHERE seq BETWEEN ? AND ?"
        sizes = (self._catalog.value(query, limits.RECALLED_BYTES, *g) for g in self._all_gaps())
        return bool(sum(sizes) > _FEW_BYTES)

    def _all_gaps(self) -> list[list[int]]:
        return [*self.progress.gaps, [self.progress.through + 1, self.last_seq]]

    def take(self, most: int) -> tuple[list[int], list[tuple[int, str]]]:
        """Give the newest gap, and the seq and id of its newest rows. `shrink` follows."""
        progress = self.progress
        if progress.through < self.last_seq:
            progress.gaps.append([progress.through + 1, self.last_seq])
            progress.through = self.last_seq
        gap = progress.gaps[-1]
        query = "SELECT seq, id FROM mail WHERE seq BETWEEN ? AND ? ORDER BY seq DESC LIMIT ?"
        return gap, self._catalog.run(query, (*gap, most)).fetchall()

    def shrink(self, gap: list[int], from_seq: int) -> None:
        """Record that the gap's rows from this seq on are indexed."""
        gap[1] = from_seq - 1
        self.progress.gaps = [[*each] for each in self.progress.gaps if each[0] <= each[1]]
        self.save()

    def add(self, seq: int) -> None:
        """Make one row wait again."""
        self.progress.gaps.append([seq, seq])
        self.save()

    def add_all(self) -> None:
        self.progress.through, self.progress.gaps = 0, []
        self.save()

    def clear(self) -> None:
        """Start again, for a new index."""
        self.progress = Progress()
        self.save()

    def save(self) -> None:
        self._catalog.set_fact(_KEY, json.dumps(asdict(self.progress)))

    def holders(self, id: str) -> list[int]:
        """List the boxes in which the message or note with this id is current."""
        return self._catalog.column(
            f"SELECT DISTINCT box FROM mail WHERE id = ? AND {_CURRENT}", id
        )

    def current(self, id: str, box: int) -> Row | None:
        """Give the box's row for an id, if it is current there."""
        condition = f"INDEXED BY by_id WHERE id = ? AND box = ? AND {_CURRENT} ORDER BY place"
        return self._catalog.row(condition, id, box)
