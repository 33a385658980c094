"""Finding the passages that are nearest in meaning to a question.

Only the sign of each number in a vector is kept in memory, which is 48 bytes for a passage.
Signs pick a few hundred passages, and their whole vectors are then read from the index.
"""

import json
import sqlite3
from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from memoryfs.search.recall.database import ANY_OF, AUDIENCE_SHIFT, numbers_of

_SHORTLIST = 400
_ROWS_AT_ONCE = 4096


class Vectors:
    """The vectors of one scope, which are read once and then kept up to date."""

    def __init__(self, database: sqlite3.Connection, size: int) -> None:
        self._run = database.execute
        self._size = size
        self._serial: int | None = None  # of the last vector that the index had at the last look
        self._passages = np.empty(0, np.int64)
        self._signs = _signs(np.empty((0, size), np.int8))

    def similarities(
        self, question: bytes, audiences: list[int], also: Iterable[int]
    ) -> dict[int, float]:
        """Give the cosine of the nearest passages, and of those in `also` that have a vector."""
        self._catch_up(audiences)
        wanted, others = self._matrix([question]), set(also)
        query = f"SELECT passage, vector FROM vectors WHERE passage {ANY_OF}"
        while True:
            nearest = self._nearest(wanted)
            found = dict(self._run(query, (json.dumps(sorted(nearest | others)),)))
            if gone := nearest - found.keys():
                kept = ~np.isin(self._passages, list(gone))
                self._passages, self._signs = self._passages[kept], self._signs[:, kept]
            if len(gone) <= _SHORTLIST // 4:
                break
        cosines = _unit(self._matrix(found.values())) @ _unit(wanted)[0]
        return dict(zip(found, cosines.tolist(), strict=True))

    def _nearest(self, wanted: NDArray[np.int8]) -> set[int]:
        if len(self._passages) <= _SHORTLIST:
            return set(self._passages.tolist())
        distances = np.bitwise_count(self._signs ^ _signs(wanted)).sum(axis=0, dtype=np.int16)
        return set(self._passages[np.argpartition(distances, _SHORTLIST)[:_SHORTLIST]].tolist())

    def _catch_up(self, audiences: list[int]) -> None:
        latest = self._run("SELECT max(serial) FROM vectors").fetchone()[0] or 0
        query = "SELECT passage, vector FROM vectors WHERE"
        if self._serial is None:
            query += " passage BETWEEN ? AND ?"
            self._add(self._run(query, numbers_of(audience)) for audience in audiences)
        elif latest > self._serial:
            query += f" serial > ? AND passage >> {AUDIENCE_SHIFT} {ANY_OF}"
            self._add([self._run(query, (self._serial, json.dumps(audiences)))])
        self._serial = max(latest, self._serial or 0)

    def _add(self, cursors: Iterable[sqlite3.Cursor]) -> None:
        passages, signs = [self._passages], [self._signs]
        for cursor in cursors:
            while rows := cursor.fetchmany(_ROWS_AT_ONCE):
                passages.append(np.array([passage for passage, _ in rows], np.int64))
                signs.append(_signs(self._matrix(vector for _, vector in rows)))
        self._passages, self._signs = np.concatenate(passages), np.concatenate(signs, axis=1)

    def _matrix(self, vectors: Iterable[bytes]) -> NDArray[np.int8]:
        return np.frombuffer(b"".join(vectors), np.int8).reshape(-1, self._size)


def _signs(vectors: NDArray[np.int8]) -> NDArray[np.uint64]:
    """Pack each vector's signs into a column of 64-bit words."""
    bits = np.pad(vectors > 0, ((0, 0), (0, -vectors.shape[1] % 64)))
    return np.ascontiguousarray(np.packbits(bits, axis=1).view(np.uint64).T)


def _unit(vectors: NDArray[np.int8]) -> NDArray[np.float32]:
    floats = vectors.astype(np.float32)
    lengths = np.linalg.norm(floats, axis=1, keepdims=True)
    return np.asarray(floats / np.maximum(lengths, 1), np.float32)
