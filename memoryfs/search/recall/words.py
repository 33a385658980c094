"""Finding the passages and documents that share words with a question."""

import json
import math
import sqlite3
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from memoryfs.search.recall.database import ANY_OF, AUDIENCE_SHIFT, numbers_of
from memoryfs.search.recall.terms import terms_of

CANDIDATES = 150
_CONSIDERED_TERMS = 96
_MOST_TERMS = 24
_MOST_MATCHES = 15_000  # BM25 takes about a microsecond for each
_MOST_SEEKS = 8  # Each costs about as much as passing over a few hundred matches.
_CONVINCING_WORDS = 6  # So many rare words in common prove enough, however long the question is.
_PRIOR_PASSAGES = 20  # so that a word can be rare in a scope of two passages


class Words:
    """The words of one question, in one scope. Nothing outside the scope is returned."""

    def __init__(self, database: sqlite3.Connection, text: str, audiences: list[int]) -> None:
        self._run = database.execute
        self._audiences = audiences
        terms, half = terms_of(text) if audiences else [], _CONSIDERED_TERMS // 2
        # Of many, take those at both ends, where a traceback names its fault.
        self._terms = [f'"{term}"' for term in terms[:half] + terms[half:][-half:]]
        query = f"SELECT total(passages) FROM audiences WHERE audience {ANY_OF}"
        self.passages_in_scope = int(self._run(query, (json.dumps(audiences),)).fetchone()[0])
        self._convincing = _CONVINCING_WORDS * self._weight(1)

    def bm25(self) -> tuple[dict[int, float], dict[int, float]]:
        """Score the best passages and the best documents, each as a share of the very best."""
        if not (terms := _rarest(self._counts)):
            return {}, {}
        return self._best("passage_words", terms), self._best("document_words", terms)

    def coverage(self, passages: Iterable[int]) -> dict[int, float]:
        """Give the share of the question's words, or of a convincing few, that these have."""
        whole = min(sum(map(self._weight, self._counts.values())), self._convincing)
        query = f"SELECT rowid FROM ({self._having_term}) WHERE +rowid {ANY_OF}"
        wanted = json.dumps(list(passages))
        shares: dict[int, float] = defaultdict(float)
        for term in _rarest(self._counts):
            share = self._weight(self._counts[term]) / whole
            for (passage,) in self._run(query, (term, wanted)):
                shares[passage] = min(shares[passage] + share, 1)
        return shares

    def shares(self) -> tuple[dict[int, float], float]:
        """Give each passage's share of the text's words, and the share of a convincing few."""
        weights: dict[int, float] = defaultdict(float)
        whole = 0.0
        for term in self._terms:
            enough = _MOST_MATCHES // len(self._terms)
            found = self._run(f"{self._having_term} LIMIT ?2", (term, enough)).fetchall()
            weight = self._weight(len(found))
            whole += weight
            for (passage,) in found if len(found) < enough else ():
                weights[passage] += weight
        whole = max(whole, 2 * self._weight(1))  # One word, such as "continue", proves little.
        shares = {passage: weight / whole for passage, weight in weights.items()}
        return shares, self._convincing / whole

    def _weight(self, count: int) -> float:
        """Give how much a word tells that is in `count` passages: the rarer, the more."""
        return math.log((self.passages_in_scope + _PRIOR_PASSAGES) / max(count, 1))

    @cached_property
    def _counts(self) -> dict[str, int]:
        """The number of each term's passages. A very common term is not counted to the end."""
        counts = {}
        for term in self._terms:
            enough = min(_MOST_MATCHES, 4 * _MOST_MATCHES // len(self._terms))
            query = f"SELECT count(*) FROM ({self._having_term} LIMIT ?2)"
            (count,) = self._run(query, (term, enough)).fetchone()
            counts[term] = count if count < enough else max(count, self.passages_in_scope // 4)
        return counts

    def _best(self, table: str, terms: list[str]) -> dict[int, float]:
        query = f"SELECT rowid, -bm25({table}) AS score {_matching(table, self._audiences)}"
        query += " ORDER BY score DESC, rowid DESC LIMIT ?2"
        found = self._run(query, (" OR ".join(terms), CANDIDATES)).fetchall()
        return {number: score / found[0][1] for number, score in found}

    @cached_property
    def _having_term(self) -> str:
        """The SQL for the passages in scope that have a term.

        A few audiences are read one by one, which skips all that others hold between them.
        """
        are_few = len(self._audiences) <= _MOST_SEEKS
        groups = [[each] for each in self._audiences] if are_few else [self._audiences]
        selects = (f"SELECT rowid {_matching('passage_words', group)}" for group in groups)
        return " UNION ALL ".join(selects)


def _matching(table: str, audiences: list[int]) -> str:
    """Give the SQL, from FROM on, for these audiences' rows that match the FTS5 query `?1`."""
    first, last = numbers_of(audiences[0])[0], numbers_of(audiences[-1])[1]
    return (
        f"FROM {table} WHERE {table} MATCH ?1 AND rowid BETWEEN {first} AND {last}"
        f" AND rowid >> {AUDIENCE_SHIFT} IN ({','.join(map(str, audiences))})"
    )


def _rarest(counts: dict[str, int]) -> list[str]:
    """Choose the rarest terms that occur, as many as can be scored quickly."""
    chosen: list[str] = []
    matches = 0
    for term in sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_TERMS]:
        matches += counts[term]
        if chosen and matches > _MOST_MATCHES:
            break
        chosen.append(term)
    return chosen
