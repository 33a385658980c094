"""What the server asks the ranking process, and what it gets back."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Scope:
    """Where a question looks: in all that some boxes hold, and in only the notes of others.

    Boxes are given by number, so that those of ended sessions need not be loaded.
    """

    boxes: tuple[int, ...] = ()
    notebooks: tuple[int, ...] = ()

    @property
    def all(self) -> tuple[int, ...]:
        return (*self.boxes, *self.notebooks)


@dataclass(frozen=True)
class Question:
    """A text for which documents are wanted, and the boxes in which they may be."""

    text: str
    scope: Scope
    most: int
    batches: int  # how many the index must have been given
    vector: bytes = b""  # empty without a model
    model: str = ""  # the fingerprint of the model that made the vector


@dataclass(frozen=True)
class Match:
    """A document's id with its best passage. A score is about 1 for a perfect match."""

    id: str
    score: float
    passage: str
