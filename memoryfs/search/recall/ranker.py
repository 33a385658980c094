"""What runs in the process that ranks. It only reads the index, and keeps no question."""

import json
import math
from collections.abc import Iterable
from functools import lru_cache
from typing import TYPE_CHECKING

from memoryfs.search.recall import database
from memoryfs.search.recall.database import ANY_OF, document_of
from memoryfs.search.recall.questions import Match, Question
from memoryfs.search.recall.words import CANDIDATES, Words

if TYPE_CHECKING:
    from memoryfs.search.recall.vectors import Vectors

_MEANING = 0.7  # its share of a score; a passage's words and its document's words share the rest
_LEAST_COSINE = 0.15  # Below it, a passage that shares no word with the question is noise.
_MEANING_IN_HINTS = 0.85
_RELATED_BY_WORDS = 0.7  # without a model: the share of a prompt's words that a passage must have
_REMEMBERED_SCOPES = 8


class Ranker:
    """Ranks the documents of some boxes, by BM25 and, given a vector, by meaning."""

    def __init__(self, folder: str) -> None:
        self._database = database.connect(folder)
        self._run = self._database.execute
        self._vectors = lru_cache(_REMEMBERED_SCOPES)(self._new_vectors)

    def best(self, question: Question) -> list[Match]:
        """Give the documents that answer the question best, best first."""
        with self._database:
            audiences = self._begin(question)
            passages, documents, shared = Words(self._database, question.text, audiences).bm25()
            candidates = passages.keys() | documents.keys()
            cosines = self._cosines(question, audiences, candidates)
            meaning = _MEANING if cosines else 0.0
            top_cosine = max(cosines.values(), default=0.0)
            scores = {}
            for passage in candidates | cosines.keys():
                words = (passages.get(passage, 0) + documents.get(document_of(passage), 0)) / 2
                # A passage that still waits for its vector is taken to mean what its words say.
                cosine = cosines.get(passage, max(top_cosine, shared) * words)
                if words or cosine >= _LEAST_COSINE:
                    # Where even the best passage has few of the words, they are mostly chance.
                    scores[passage] = meaning * max(cosine, 0) + (1 - meaning) * shared * words
            return self._matches(scores, question.most)

    def related_notes(self, question: Question) -> list[Match]:
        """Give only the notes that are clearly related to the text, best first."""
        with self._database:
            audiences = self._begin(question)
            words = Words(self._database, question.text, audiences)
            shares, least = words.shares(), _least_related(words.passages_in_scope)
            best = sorted(shares, key=shares.__getitem__, reverse=True)[:CANDIDATES]
            cosines = self._cosines(question, audiences, best)
            scores = {p: shares[p] for p in best if p not in cosines}
            scores = {p: share for p, share in scores.items() if share >= _RELATED_BY_WORDS}
            for passage, cosine in cosines.items():
                share = shares.get(passage, 0)
                score = _MEANING_IN_HINTS * cosine + (1 - _MEANING_IN_HINTS) * share
                if score >= least:
                    scores[passage] = score
            return self._matches(scores, question.most)

    def _begin(self, question: Question) -> list[int]:
        """Start reading one state of the index, and give the audiences in the question's scope."""
        self._run("BEGIN")
        database.check_batches(self._database, question.batches)
        found = self._run(
            f"SELECT audience FROM members WHERE box {ANY_OF}"
            f" UNION SELECT audience FROM members WHERE box {ANY_OF} AND is_notes = 1 ORDER BY 1",
            (json.dumps(question.scope.boxes), json.dumps(question.scope.notebooks)),
        )
        return [audience for (audience,) in found]

    def _cosines(
        self, question: Question, audiences: list[int], also: Iterable[int]
    ) -> dict[int, float]:
        (model,) = self._run("SELECT model FROM state").fetchone()
        if not question.vector or model != question.model:
            return {}
        vectors = self._vectors(len(question.vector), (model, question.scope))
        return vectors.similarities(question.vector, audiences, also)

    def _new_vectors(self, size: int, scope: object) -> "Vectors":
        from memoryfs.search.recall.vectors import Vectors  # numpy comes only with a model

        return Vectors(self._database, size)

    def _matches(self, scores: dict[int, float], most: int) -> list[Match]:
        """Turn the scores of passages into the best documents, each with its best passage."""
        best: dict[int, int] = {}
        for passage in sorted(scores, key=lambda each: (-scores[each], -document_of(each), each)):
            best.setdefault(document_of(passage), passage)
        query = "SELECT id, text FROM documents, passages WHERE document = ? AND passage = ?"
        matches = []
        for document, passage in list(best.items())[:most]:
            id, text = self._run(query, (document, passage)).fetchone()
            matches.append(Match(id, scores[passage], text))
        return matches


def _least_related(passages: int) -> float:
    """Give the score from which a note is clearly related.

    It rises with the number of passages, as the best score of an unrelated prompt does.
    """
    return min(0.33 + 0.055 * math.log(max(passages / 150, 1)), 0.55)
