"""What runs in the process that ranks. It only reads the index, and keeps no question."""

import json
import math
from collections import defaultdict
from functools import lru_cache
from typing import TYPE_CHECKING

from memoryfs.search.recall import database
from memoryfs.search.recall.database import ANY_OF, AUDIENCE_SHIFT, document_of
from memoryfs.search.recall.questions import Match, Question
from memoryfs.search.recall.terms import terms_of

if TYPE_CHECKING:
    from memoryfs.search.recall.vectors import Vectors

_MEANING = 0.7  # its share of a score; a passage's words and its document's words share the rest
_CANDIDATES = 150  # by words, of passages and of documents
_CONSIDERED_TERMS = 96
_MOST_TERMS = 24
_MOST_MATCHES = 15_000  # BM25 takes about a microsecond for each
_LEAST_COSINE = 0.15  # Below it, a passage that shares no word with the question is noise.
_RELATED = 0.45  # the score from which a note is clearly related
_RELATED_BY_WORDS = 0.6  # without a model: the share of a prompt's words that a passage must have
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
            terms = self._telling_terms(question.text, audiences)
            by_passage = self._bm25("passage_words", terms, audiences)
            by_document = self._bm25("document_words", terms, audiences)
            passages, documents = _shares_of_top(by_passage), _shares_of_top(by_document)
            candidates = dict.fromkeys(documents, 0.0) | passages
            cosines = self._cosines(question, audiences, candidates)
            meaning = _MEANING if cosines else 0.0
            top_cosine = max(cosines.values(), default=0.0)
            scores = {}
            for passage in candidates.keys() | cosines.keys():
                words = (passages.get(passage, 0) + documents.get(document_of(passage), 0)) / 2
                # A passage that still waits for its vector is taken to mean what its words say.
                cosine = cosines.get(passage, top_cosine * words)
                if words or cosine >= _LEAST_COSINE:
                    scores[passage] = meaning * max(cosine, 0) + (1 - meaning) * words
            # Shares of the top score say nothing across scopes, so scale by how good the top is.
            top = max(by_passage.values(), default=0.0)
            strength = top / (top + len(terms)) if top else 0.0
            scale = meaning + (1 - meaning) * strength
            return self._matches({p: score * scale for p, score in scores.items()}, question.most)

    def related_notes(self, question: Question) -> list[Match]:
        """Give only the notes that are clearly related to the text, best first."""
        with self._database:
            audiences = self._begin(question)
            shares = self._shares_of_words(question.text, audiences)
            best = sorted(shares, key=shares.__getitem__, reverse=True)[:_CANDIDATES]
            cosines = self._cosines(question, audiences, dict.fromkeys(best, 0.0))
            scores = {p: shares[p] for p in best if p not in cosines}
            scores = {p: share for p, share in scores.items() if share >= _RELATED_BY_WORDS}
            for passage, cosine in cosines.items():
                score = _MEANING * cosine + (1 - _MEANING) * shares.get(passage, 0)
                if score >= _RELATED:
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

    def _telling_terms(self, text: str, audiences: list[int]) -> list[str]:
        """Choose the rarest of the text's words in the scope, as many as can be scored quickly."""
        count = f"SELECT count(*) FROM (SELECT 1 {_matching('passage_words', audiences)} LIMIT ?)"
        terms = _considered(text) if audiences else []
        enough = min(_MOST_MATCHES, 4 * _MOST_MATCHES // max(len(terms), 1))
        counts = {term: self._run(count, (f'"{term}"', enough)).fetchone()[0] for term in terms}
        chosen: list[str] = []
        matches = 0
        for term in sorted(filter(counts.get, counts), key=counts.__getitem__)[:_MOST_TERMS]:
            matches += counts[term] if counts[term] < enough else _MOST_MATCHES // 2
            if chosen and matches > _MOST_MATCHES:
                break
            chosen.append(term)
        return chosen

    def _bm25(self, table: str, terms: list[str], audiences: list[int]) -> dict[int, float]:
        if not terms:
            return {}
        query = f"SELECT rowid, -bm25({table}) AS score {_matching(table, audiences)}"
        query += " ORDER BY score DESC, rowid DESC LIMIT ?"
        return dict(self._run(query, (" OR ".join(f'"{term}"' for term in terms), _CANDIDATES)))

    def _shares_of_words(self, text: str, audiences: list[int]) -> dict[int, float]:
        """Give the share of the text's words that each passage has. Rare words count for more."""
        terms = _considered(text) if audiences else []
        if not terms:
            return {}
        count = "SELECT count(*) FROM passages WHERE passage BETWEEN ? AND ?"
        size = sum(self._run(count, database.numbers_of(each)).fetchone()[0] for each in audiences)
        query = f"SELECT rowid {_matching('passage_words', audiences)} LIMIT ?"
        enough = _MOST_MATCHES // len(terms)
        weights: dict[int, float] = defaultdict(float)
        rarest = math.log(size + 20)
        whole = 0.0
        for term in terms:
            found = self._run(query, (f'"{term}"', enough)).fetchall()
            weight = rarest - math.log(max(len(found), 1))
            whole += weight
            for (passage,) in found if len(found) < enough else ():
                weights[passage] += weight
        whole = max(whole, 2 * rarest)  # One word in common, as with "continue", proves little.
        return {passage: weight / whole for passage, weight in weights.items()}

    def _cosines(
        self, question: Question, audiences: list[int], also: dict[int, float]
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


def _considered(text: str) -> list[str]:
    """Give a text's terms; of many, those at both ends, where a traceback names its fault."""
    terms, half = terms_of(text), _CONSIDERED_TERMS // 2
    return terms[:half] + terms[half:][-half:]


def _matching(table: str, audiences: list[int]) -> str:
    """Give the SQL, from FROM on, for the rows in scope that match an FTS5 query."""
    if not audiences:
        return ""
    first, last = database.numbers_of(audiences[0])[0], database.numbers_of(audiences[-1])[1]
    return (
        f"FROM {table} WHERE {table} MATCH ? AND rowid BETWEEN {first} AND {last}"
        f" AND rowid >> {AUDIENCE_SHIFT} IN ({','.join(map(str, audiences))})"
    )


def _shares_of_top(scores: dict[int, float]) -> dict[int, float]:
    top = max(scores.values(), default=1.0)
    return {key: score / top for key, score in scores.items()}
