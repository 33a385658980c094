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

_MEANING = 0.6  # its share of a score; words have the rest
_LEAST_COSINE = 0.15  # Below it, a passage that shares no word with the question is noise.
_MEANING_IN_HINTS = 0.85
_RELATED_BY_WORDS = 0.7  # the share of a prompt's words that a passage without a vector must have
_RELATED_DESPITE_MEANING = 0.9  # and the share with which its vector does not matter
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
            words = Words(self._database, question.text, audiences)
            passages, documents = words.bm25()
            candidates = passages.keys() | documents.keys()
            cosines = self._cosines(question, audiences, candidates)
            scores = {
                passage: (passages.get(passage, 0) + documents.get(document_of(passage), 0)) / 2
                for passage in candidates | cosines.keys()
            }
            if cosines:
                scores = _with_meaning(scores, words.coverage(scores), cosines)
            return self._matches(scores, question.most)

    def related_notes(self, question: Question) -> list[Match]:
        """Give only the notes that are clearly related to the text, best first."""
        with self._database:
            audiences = self._begin(question)
            words = Words(self._database, question.text, audiences)
            shares, convincing = words.shares()
            best = sorted(shares, key=shares.__getitem__, reverse=True)[:CANDIDATES]
            cosines = self._cosines(question, audiences, best)
            least = _least_related(words.passages_in_scope)
            scores = {}
            for passage in cosines.keys() | best:
                share = shares.get(passage, 0)
                cosine = cosines.get(passage, share)
                score = _MEANING_IN_HINTS * cosine + (1 - _MEANING_IN_HINTS) * share
                enough = _RELATED_DESPITE_MEANING if passage in cosines else _RELATED_BY_WORDS
                if share >= min(enough, convincing):
                    scores[passage] = max(score, least + score / 10)  # as if it had just passed
                elif score >= least and passage in cosines:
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


def _with_meaning(
    by_words: dict[int, float], coverage: dict[int, float], cosines: dict[int, float]
) -> dict[int, float]:
    """Mix each passage's scores by words and by meaning, and leave out what is noise by both."""
    top_cosine = max(cosines.values())
    scores = {}
    for passage, words in by_words.items():
        covered = coverage.get(passage, 0)
        # A passage that still waits for its vector is taken to mean what its words say.
        cosine = cosines.get(passage, max(top_cosine, covered) * words)
        if words or cosine >= _LEAST_COSINE:
            # Squared, since a few words in common are mostly chance, and all of them hardly ever.
            scores[passage] = _MEANING * max(cosine, 0) + (1 - _MEANING) * covered**2 * words
    return scores


def _least_related(passages: int) -> float:
    """Give the score from which a note is clearly related.

    It rises with the number of passages, as the best score of an unrelated prompt does.
    """
    return min(0.33 + 0.055 * math.log(max(passages / 150, 1)), 0.55)
