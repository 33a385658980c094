"""Waiting for replies in a way that cannot deadlock."""

import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from .errors import REMOUNT_SECONDS, CannotLook, Failed, NotFound, Refused, TimedOut, outlast
from .files import Claim
from .records import Receipt, Record, Task, bare_id

if TYPE_CHECKING:
    from .box import Box

WAKE_SECONDS = 5.0
"""How long a recipient that is dormant from the start has to be woken."""
PROMPT_SECONDS = 0.03
"""Looking for reasons to stop would only delay a reply that comes sooner than this."""
RECENT = 200
"""How far back to look for early replies."""
AT_A_TIME = 25
"""How many questions are looked at between two looks at the clock."""
MOST_NAMED = 8


def is_progress(reply: Record) -> bool:
    return reply.get("status") == "progress"


class Question:
    """A sent message, and what has come of it at the last `look`."""

    def __init__(self, box: "Box", record: Record) -> None:
        self.box = box
        self.record = record
        self.looked_at = 0.0  # on the monotonic clock; 0 until the first look
        self.owing: list[Receipt] = []
        self.replies: list[Record] = []
        self.answers: list[Record] = []  # the replies that close it
        self.task: Task | None = None
        self.seen_alive: set[str] = set()

    def look(self) -> None:
        self.looked_at = time.monotonic()
        outcome = self.box.outcome(self.record["id"])
        self.task, self.replies, receipts = outcome["task"], outcome["replies"], outcome["receipts"]
        self.answers = [reply for reply in self.replies if not is_progress(reply)]
        if self.task:  # A late reply closes nothing, but a correction stands for the one that did.
            closing = self.task["answer"]
            self.answers = [
                r for r in self.answers if closing and (r["id"] == closing or "supersedes" in r)
            ]
        self.owing = [each for each in receipts if each["owes"]]
        self.seen_alive |= {each["box"] for each in self.owing if each["state"] != "dormant"}
        # Nobody owes a reply to a question that was corrected: they owe it to the correction.
        silent = {each["box"] for each in receipts} - {reply["from"] for reply in self.answers}
        if silent and not self.owing and (newer := outcome["record"].get("superseded_by")):
            self.record = self.box.record(newer)
            self.look()

    @property
    def missing(self) -> list[str]:
        """List who is still to reply. Mail that expects no reply is open until it gets one."""
        if not self.looked_at:
            return self.record["to"] or ["its recipients"]
        if self.task and self.task["state"] in ("held", "open", "taken"):
            where = self.task["holder"] or self.task["board"]
            return [where] if where else self.record["to"]
        if self.answers or "expect" in self.record or self.record.get("status") == "withdrawn":
            return [each["box"] for each in self.owing]
        return self.record["to"] + self.record["cc"]

    @property
    def has_failed(self) -> bool:
        """Whether it is a failed task, or a question to which someone's last word is a failure."""
        if self.task:
            return self.task["state"] == "failed"
        return "error" in {each["from"]: each.get("status") for each in self.answers}.values()

    def ended(self, waited: float) -> list[str]:
        """List the recipients that owe a reply and whose session is over."""
        if self.task and self.task["holder"] != self.task["board"]:
            return []  # On a board it is opened again, for another to take.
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
    only_tasks_fail: bool = False,
) -> Iterator[Record]:
    """Yield each reply as it comes, progress too, marking nothing. See `Box.wait`.

    A failure raises `Failed` at once, since other tasks may be held until that one is done.
    """
    began = time.monotonic()
    questions = [Question(box, each) for each in _named(box, ids) or _open_questions(box)]
    still_open = questions
    given: set[str] = set()
    blocks: list[str] = []
    while True:
        with _outlasting_a_remount(box), Claim(box, "changed", os.O_RDONLY) as changed:
            due, is_behind = _due(box, still_open)
            new = [question for question in due if not question.looked_at]
            for question in due:
                question.look()
            given |= _read_before(new, named=bool(ids))
            fresh = {r["id"]: r for q in still_open for r in q.replies if r["id"] not in given}
            given.update(fresh)
            yield from fresh.values()
            is_enough = first and any(a["id"] in fresh for q in still_open for a in q.answers)
            still_open = [question for question in questions if question.missing]
            judged = [q for q in questions if is_enough or not q.missing]
            if failed := [q for q in judged if q.has_failed and (q.task or not only_tasks_fail)]:
                raise Failed(_failure(failed, still_open))
            if is_enough:
                return None
            if not still_open:
                return _require_replies(questions)
            known, blocks = blocks, _blocks(still_open)
            for news in blocks:
                if news not in known:
                    on_block(news)
            waited = time.monotonic() - began
            left = float("inf") if timeout is None else timeout - waited
            checked = [question for question in due if question.missing]
            if is_behind and new:
                continue  # Those that it has yet to look at must not be reported as unanswered.
            if waited < PROMPT_SECONDS < left and not is_behind:
                changed.wait(PROMPT_SECONDS)
            elif (reason := _reason_to_stop(box, checked, waited)) or left <= 0:
                raise TimedOut(_report(reason or f"waited {timeout:g} s", still_open))
            elif not is_behind:
                changed.wait(min(left, 1))  # A recipient that crashes changes nothing in this box.


@contextmanager
def _outlasting_a_remount(box: "Box") -> Iterator[None]:
    """If the mount goes during the block, go on after the block once it is back."""
    try:
        yield
    except CannotLook:
        outlast(box.status, REMOUNT_SECONDS)


def _due(box: "Box", questions: list[Question]) -> tuple[list[Question], bool]:
    """Choose the questions to look at now, and say whether more should follow at once.

    Of many, those that show signs of a reply come first, and the rest take turns.
    """
    if len(questions) <= AT_A_TIME:
        return questions, False
    waiting = set(map(bare_id, box.names("waiting")))
    unread = {each["id"]: each.get("in_reply_to") for each in box.records("unread", RECENT)}
    seen = {reply["id"] for question in questions for reply in question.replies}
    replied_to = {parent for id, parent in unread.items() if id not in seen}

    def has_news(question: Question) -> bool:
        id = question.record["id"]
        was_open = "expect" in question.record or not question.looked_at
        return id in replied_to or (was_open and id not in waiting)

    ranked = sorted(questions, key=lambda question: (not has_news(question), question.looked_at))
    following = ranked[AT_A_TIME]
    is_behind = has_news(following) and time.monotonic() - following.looked_at > PROMPT_SECONDS
    return ranked[:AT_A_TIME], is_behind


def _named(box: "Box", ids: Sequence[str]) -> list[Record]:
    """Fetch the records of these questions; of many, most in one read."""
    known = {each["id"]: each for each in box.records("waiting")} if len(ids) > AT_A_TIME else {}
    return [known.get(id) or box.sent_record(id) for id in ids]


def _open_questions(box: "Box") -> list[Record]:
    """List the open questions, and those whose reply came before the wait began and is unread."""
    found = box.records("waiting")[::-1]
    unread = box.records("unread", RECENT)
    answered = [record.get("in_reply_to", "") for record in unread if not is_progress(record)]
    for id in dict.fromkeys(answered):
        with suppress(NotFound):
            record = box.record(id)
            if "expect" in record and record["from"] == box.name:
                found.insert(0, record)
    if not found:
        raise NotFound("no question is open; ask one with `message send --expect-reply`")
    return list({record["id"]: record for record in found}.values())


def _read_before(questions: list[Question], named: bool) -> set[str]:
    """Find the replies not to give again. Naming a closed question asks for all of them."""
    read: set[str] = set()
    for question in questions:
        if question.missing or not named:
            read.update(reply["id"] for reply in question.replies if not reply["unread"])
    return read


def _require_replies(questions: list[Question]) -> None:
    for question in questions:
        if not question.answers:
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
            verb = "has" if len(ended) == 1 else "have"
            return f"{_few(ended)} {verb} ended (`message withdraw {question.record['id']}`)"
    return None


def _blocks(questions: list[Question]) -> list[str]:
    """Say which of those who are still to reply are stuck, and on what."""
    stuck = (each for question in questions for each in question.owing if "blocked_on" in each)
    return sorted({f"{each['box']} is blocked on {each['blocked_on']}" for each in stuck})


def _failure(failed: list[Question], still_open: list[Question]) -> str:
    text = f"{_few([question.record['id'] for question in failed])} failed"
    if task := next((question.task for question in failed if question.task), None):
        if task["cause"]:
            text += f": {task['cause']}"
        text += f" (`message give {task['id']} {task['board'] or 'BOX'}` tries it again)"
    return _report(text, still_open) if still_open else text


def _report(reason: str, questions: list[Question]) -> str:
    reason = "; ".join([reason, *_blocks(questions)[:MOST_NAMED]])
    missing = dict.fromkeys(name for question in questions for name in question.missing)
    ids = [question.record["id"] for question in questions]
    command = " ".join(["message wait", *(ids if len(ids) <= MOST_NAMED else ())])
    return f"{reason}; no reply yet from {_few(list(missing))}; go on with `{command}`"


def _few(names: list[str]) -> str:
    more = f" and {len(names) - MOST_NAMED:,} more" if len(names) > MOST_NAMED else ""
    return ", ".join(names[:MOST_NAMED]) + more
