"""Waiting for replies in a way that cannot deadlock."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from .errors import NotFound, Refused, TimedOut
from .files import Claim
from .records import Receipt, Record

if TYPE_CHECKING:
    from .box import Box

WAKE_SECONDS = 5.0
"""How long a recipient that is dormant from the start has to be woken."""
PROMPT_SECONDS = 0.03
"""Looking for reasons to stop would only delay a reply that comes sooner than this."""
RECENT = 200
"""How far back to look for early replies."""


class Question:
    """A sent message, and what has come of it at the last `look`."""

    def __init__(self, box: "Box", id: str) -> None:
        self.box = box
        self.record = box.sent_record(id)
        self.owing: list[Receipt] = []
        self.replies: list[Record] = []
        self.seen_alive: set[str] = set()

    def look(self) -> None:
        id = self.record["id"]
        # In this order, so that nobody stops owing without the reply being seen.
        receipts = self.box.receipts(id)
        self.replies = self.box.records(f"by-id/{id}/replies")[::-1]
        self.owing = [each for each in receipts if each["owes"]]
        self.seen_alive |= {each["box"] for each in self.owing if each["state"] != "dormant"}
        # Nobody owes a reply to a question that was corrected: they owe it to the correction.
        silent = {each["box"] for each in receipts} - {reply["from"] for reply in self.replies}
        if silent and not self.owing and (newer := self.box.record(id).get("superseded_by")):
            self.record = self.box.record(newer)
            self.look()

    @property
    def missing(self) -> list[str]:
        """List who is still to reply. Mail that expects no reply is open until it gets one."""
        if self.replies or "expect" in self.record or self.record.get("status") == "withdrawn":
            return [each["box"] for each in self.owing]
        return self.record["to"] + self.record["cc"]

    def ended(self, waited: float) -> list[str]:
        """List the recipients that owe a reply and whose session is over."""
        return [
            each["box"]
            for each in self.owing
            if each["state"] == "dormant"
            and (
                each["box"] in self.seen_alive or each["status"] == "read" or waited > WAKE_SECONDS
            )
        ]


def replies(
    box: "Box",
    ids: Sequence[str],
    first: bool,
    timeout: float | None,
    on_block: Callable[[str], None] = lambda news: None,
) -> Iterator[Record]:
    """Yield each reply as it comes, marking nothing. See `Box.wait`."""
    began = time.monotonic()
    questions = [Question(box, id) for id in ids or _open_questions(box)]
    given: set[str] | None = None
    blocks: list[str] = []
    while True:
        with Claim(box, "changed", os.O_RDONLY) as changed:
            for question in questions:
                question.look()
            given = _read_before(questions, named=bool(ids)) if given is None else given
            fresh = {r["id"]: r for q in questions for r in q.replies if r["id"] not in given}
            given.update(fresh)
            yield from fresh.values()
            still_open = [question for question in questions if question.missing]
            if first and fresh:
                return None
            if not still_open:
                return _require_replies(questions)
            known, blocks = blocks, _blocks(still_open)
            for news in blocks:
                if news not in known:
                    on_block(news)
            waited = time.monotonic() - began
            left = float("inf") if timeout is None else timeout - waited
            if waited < PROMPT_SECONDS < left:
                changed.wait(PROMPT_SECONDS)
            elif (reason := _reason_to_stop(box, still_open, waited)) or left <= 0:
                raise TimedOut(_report(reason or f"waited {timeout:g} s", still_open))
            else:
                changed.wait(min(left, 1))  # A recipient that crashes changes nothing in this box.


def _open_questions(box: "Box") -> list[str]:
    """List the open questions, and those whose reply came before the wait began and is unread."""
    ids = [record["id"] for record in box.records("waiting")][::-1]
    answered = [record.get("in_reply_to", "") for record in box.records("unread", RECENT)]
    for id in dict.fromkeys(answered):
        with suppress(NotFound):
            record = box.record(id)
            if "expect" in record and record["from"] == box.name:
                ids.insert(0, id)
    if not ids:
        raise NotFound("no question is open; ask one with `message send --expect-reply`")
    return list(dict.fromkeys(ids))


def _read_before(questions: list[Question], named: bool) -> set[str]:
    """Find the replies not to give again. Naming a closed question asks for all of them."""
    read: set[str] = set()
    for question in questions:
        if question.missing or not named:
            read.update(reply["id"] for reply in question.replies if not reply["unread"])
    return read


def _require_replies(questions: list[Question]) -> None:
    for question in questions:
        if not question.replies:
            withdrawn = question.record.get("status") == "withdrawn"
            how = "was withdrawn" if withdrawn else "was archived or reached nobody who could reply"
            raise Refused(f"{question.record['id']} {how}; no reply will come unless you ask again")


def _reason_to_stop(box: "Box", questions: list[Question], waited: float) -> str | None:
    """Ask the server for a reason to stop, then look for recipients that ended during this wait."""
    for question in questions:
        if reason := box.content(f"by-id/{question.record['id']}/stop-reason"):
            return reason.decode().strip()
    for question in questions:
        if ended := question.ended(waited):
            return f"{', '.join(ended)} has ended (`message withdraw {question.record['id']}`)"
    return None


def _blocks(questions: list[Question]) -> list[str]:
    """Say which of those who are still to reply are stuck, and on what."""
    stuck = (each for question in questions for each in question.owing if "blocked_on" in each)
    return sorted({f"{each['box']} is blocked on {each['blocked_on']}" for each in stuck})


def _report(reason: str, questions: list[Question]) -> str:
    reason = "; ".join([reason, *_blocks(questions)])
    missing = dict.fromkeys(name for question in questions for name in question.missing)
    ids = " ".join(question.record["id"] for question in questions)
    return f"{reason}; no reply yet from {', '.join(missing)}; go on with `message wait {ids}`"
