"""Finding the passages and documents that share words with a question."""

import json
import math
import sqlite3
from collections import defaultdict

from memoryfs.search.recall.database import ANY_OF, AUDIENCE_SHIFT, numbers_of
from memoryfs.search.recall.terms import terms_of

CANDIDATES = 150
_CONSIDERED_TERMS = 96
_MOST_TERMS = 24
_MOST_MATCHES = 15_000  # BM25 takes about a microsecond for each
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

    def bm25(self) -> tuple[dict[int, float], dict[int, float], float]:
        """Score the best passages and the best documents, each as a share of the very best.

        Also give the share of the question's words that the very best passage has.
        """
        counts = self._counts()
        if not (terms := _rarest(counts)):
            return {}, {}, 0.0
        passages = self._best("passage_words", terms)
        has = "SELECT 1 FROM passage_words WHERE passage_words MATCH ? AND rowid = ?"
        best = next(iter(passages))
        shared = [term for term in terms if self._run(has, (term, best)).fetchall()]
        whole = min(sum(map(self._weight, counts.values())), _CONVINCING_WORDS * self._weight(1))
        share = min(sum(self._weight(counts[term]) for term in shared) / whole, 1)
        return passages, self._best("document_words", terms), share

    def shares(self) -> dict[int, float]:
        """Give the share of the question's words that each passage has."""
        weights: dict[int, float] = defaultdict(float)
        whole = 0.0
        for term in self._terms:
            enough = _MOST_MATCHES // len(self._terms)
            query = f"SELECT rowid {self._matching('passage_words')} LIMIT ?"
            found = self._run(query, (term, enough)).fetchall()
            weight = self._weight(len(found))
            whole += weight
            for (passage,) in found if len(found) < enough else ():
                weights[passage] += weight
        whole = max(whole, 2 * self._weight(1))  # One word, such as "continue", proves little.
        return {passage: weight / whole for passage, weight in weights.items()}

    def _weight(self, count: int) -> float:
        """Give how much a word tells that is in `count` passages: the rarer, the more."""
        return math.log((self.passages_in_scope + _PRIOR_PASSAGES) / max(count, 1))

    def _counts(self) -> dict[str, int]:
        """Count each term's passages. A very common term is not counted to the end."""
        counts = {}
        for term in self._terms:
            enough = min(_MOST_MATCHES, 4 * _MOST_MATCHES // len(self._terms))
            query = f"SELECT count(*) FROM (SELECT 1 {self._matching('passage_words')} LIMIT ?)"
            (count,) = self._run(query, (term, enough)).fetchone()
            counts[term] = count if count < enough else max(count, self.passages_in_scope // 4)
        return counts

    def _best(self, table: str, terms: list[str]) -> dict[int, float]:
        query = f"SELECT rowid, -bm25({table}) AS score {self._matching(table)}"
        query += " ORDER BY score DESC, rowid DESC LIMIT ?"
        found = self._run(query, (" OR ".join(terms), CANDIDATES)).fetchall()
        return {number: score / found[0][1] for number, score in found}

    def _matching(self, table: str) -> str:
        """Give the SQL, from FROM on, for the rows in scope that match an FTS5 query."""
        first, last = numbers_of(self._audiences[0])[0], numbers_of(self._audiences[-1])[1]
        return (
            f"FROM {table} WHERE {table} MATCH ? AND rowid BETWEEN {first} AND {last}"
            f" AND rowid >> {AUDIENCE_SHIFT} IN ({','.join(map(str, self._audiences))})"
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
