"""Answering a question from the mail and notes of some boxes."""

import errno
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import trio

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import visible
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.recall_backlog import RecallBacklog
from memoryfs.catalog.rows import Row
from memoryfs.formats.maildir import Origin
from memoryfs.search.recall.child import ChildDied, ChildFailed
from memoryfs.search.recall.model import Model
from memoryfs.search.recall.questions import Match, Question, Scope
from memoryfs.search.recall.upkeep import RecallIndex

_BEHIND_BACKLOG_SECONDS = 0.1
_PATIENCE_SECONDS = 5.0  # for a few new texts, or for the model to load
_EMBEDDING_SECONDS = 1.0  # for a few vectors, on a busy machine
_FEW_PASSAGES = 32
_HINT_SECONDS = 0.5
_HINT_BEHIND_BACKLOG_SECONDS = 0.02
_QUESTION_CHARACTERS = 16_000
_EMBEDDED_CHARACTERS = 600
_SPARE_MATCHES = 20  # in case some are no longer current
_MOST_ROUNDS = 10


@dataclass(frozen=True)
class Hit:
    """A current message or note that a question found, in the first box of the scope to hold it."""

    box: Box
    row: Row
    score: float
    passage: str


@dataclass(frozen=True)
class Answer:
    """What a question found, best first, and whether all text had been indexed by then."""

    hits: list[Hit]
    is_complete: bool = True


class Recall:
    """Asks the index, and shows only what the catalog says is current in the boxes asked about."""

    def __init__(
        self,
        boxes: Boxes,
        backlog: RecallBacklog,
        index: RecallIndex,
        model: Model,
        nursery: trio.Nursery,
    ) -> None:
        self._boxes = boxes
        self._backlog = backlog
        self._index = index
        self._model = model
        self._nursery = nursery

    def backlog_size(self) -> int:
        """Give how many rows wait to be indexed by words, plus how many passages by meaning."""
        return self._backlog.size() + self._index.unembedded()

    def mode(self) -> str:
        """Say how recall ranks now: `meaning`, or `words: ` and why."""
        return "meaning" if self._model.fingerprint() else f"words: {self._model.why_unusable}"

    async def ask(self, text: str, scope: Scope, most: int) -> Answer:
        """Find the best `most` messages and notes in these boxes."""
        if not any(map(str.isalnum, text)):  # The model would give even `???` a meaning.
            return Answer([])
        return await self._answer("best", text, scope, most)

    async def related_notes(self, text: str, scope: Scope, most: int) -> Answer:
        """Find the notes that are clearly related to a text, with what is ready now.

        The answer is not complete if `related_notes_in_time` might find more.
        """
        question = self._question(text, scope, most)
        waiting = partial(self._backlog.size, self._backlog.last_seq)
        with trio.move_on_after(_HINT_SECONDS), suppress(ChildFailed, ChildDied):
            if not self._backlog.is_large():
                with trio.move_on_after(_HINT_BEHIND_BACKLOG_SECONDS):
                    await self._index.catch_up(waiting)
            if self._model.is_loaded:
                with trio.move_on_after(_HINT_SECONDS / 2):
                    question = await self._with_vector(question)
            lacks_meaning = self._model.fingerprint() and not question.vector
            is_complete = not (waiting() or lacks_meaning or self._few_unembedded())
            return Answer(await self._hits("related_notes", question, scope), is_complete)
        return Answer([], is_complete=False)

    async def related_notes_in_time(self, text: str, scope: Scope, most: int) -> list[Hit]:
        """Find those notes once the model is loaded and new text is indexed, as `ask` would."""
        with suppress(Refusal):
            return (await self._answer("related_notes", text, scope, most)).hits
        return []

    def is_current(self, hit: Hit) -> bool:
        return self._backlog.current(hit.row.id, hit.box.number) is not None

    async def _answer(self, method: str, text: str, scope: Scope, most: int) -> Answer:
        """Call one of the ranker's methods; again on a new index, if the old one is damaged."""
        for _ in range(2):
            waiting = partial(self._backlog.size, self._backlog.last_seq)
            question = await self._prepared(self._question(text, scope, most), waiting)
            is_complete = not waiting()
            try:
                with trio.fail_after(limits.QUERY_SECONDS):
                    return Answer(await self._hits(method, question, scope), is_complete)
            except ChildFailed:
                await self._index.start_anew()
            except (ChildDied, trio.TooSlowError):
                self._index.ranker.stop()
                break
        raise Refusal(errno.EIO, "the recall index failed; ask again")

    def _question(self, text: str, scope: Scope, most: int) -> Question:
        numbers = Scope(tuple(sorted(scope.boxes)), tuple(sorted(scope.notebooks)))
        return Question(visible(_ends(text, _QUESTION_CHARACTERS)), numbers, most, batches=0)

    async def _prepared(self, question: Question, waiting: partial[int]) -> Question:
        """Wait for new text to be indexed, unless there is much, and add the question's vector."""
        is_behind = self._backlog.is_large()
        with trio.move_on_after(_BEHIND_BACKLOG_SECONDS if is_behind else _PATIENCE_SECONDS):
            await self._index.catch_up(waiting)
        if is_behind and not self._model.is_loaded:
            self._nursery.start_soon(self._with_vector, self._question("load", Scope(), 0))
            return question
        with trio.move_on_after(_EMBEDDING_SECONDS if is_behind else _PATIENCE_SECONDS):
            question = await self._with_vector(question)
            if not is_behind:
                with trio.move_on_after(_EMBEDDING_SECONDS):
                    await self._index.catch_up(self._few_unembedded)
        return question

    def _few_unembedded(self) -> int:
        count = self._index.unembedded()
        return count if count <= _FEW_PASSAGES else 0

    async def _with_vector(self, question: Question) -> Question:
        if fingerprint := self._model.fingerprint():
            text = _ends(question.text, _EMBEDDED_CHARACTERS)
            if vectors := await self._model.embed([text], fingerprint):
                return replace(question, vector=vectors[0], model=fingerprint)
        return question

    async def _hits(self, method: str, question: Question, scope: Scope) -> list[Hit]:
        """Rank, and rank again if what is no longer current took the places of what is."""
        hits: list[Hit] = []
        wanted = question.most + _SPARE_MATCHES
        for _ in range(_MOST_ROUNDS):
            if not (batches := self._backlog.progress.batches):
                break
            asked = replace(question, most=wanted, batches=batches)
            matches: list[Match] = await self._index.ranker.call(method, asked)
            hits, outdated = [], []
            for match in matches:
                if len(hits) == question.most:
                    break
                if hit := self._hit(match, scope):
                    hits.append(hit)
                else:
                    outdated.append(match.id)
            if not outdated:
                break
            if len(hits) == question.most or len(matches) < wanted:
                self._nursery.start_soon(self._index.refresh, outdated)
                break
            await self._index.refresh(outdated)
            wanted = min(2 * wanted, 200)
        return [hit for hit in hits if self.is_current(hit)]

    def _hit(self, match: Match, scope: Scope) -> Hit | None:
        holders = set(self._backlog.holders(match.id))
        for number in filter(holders.__contains__, scope.all):
            row = self._backlog.current(match.id, number)
            if row and (row.origin == Origin.NOTES or number in scope.boxes):
                return Hit(self._boxes.by_number[number], row, match.score, match.passage)
        return None


def _ends(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[: most // 2]}\n{text[-most // 2 :]}"
