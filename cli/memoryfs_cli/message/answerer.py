"""`message loop`: take a question, run the handler, reply, archive."""

import errno
import os
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from ..client import CannotLook, Message, NotFound, Record, Refused, Stopped, TimedOut
from ..client.files import pause
from ..common.command import named_box, own_box, session_alarm
from ..common.display import emit_json, remark, seconds_since, table
from .handler import Handler

T = TypeVar("T")

FRESH_SECONDS = 0.05
"""A question this new has no reply worth looking for; the reply's key is the safeguard."""


class Answerer:
    """Holds a question's claim until it is archived, so a kill passes it to the next loop."""

    def __init__(
        self,
        handler: Sequence[str],
        once: bool,
        timeout: float | None,
        on_error: str,
        quiet: bool,
        as_json: bool,
    ) -> None:
        self.handler = Handler(handler, timeout, quiet)
        self.once, self.on_error, self.as_json = once, on_error, as_json
        self.box = own_box(create=True)
        self.alarms = _signal_alarm() | ({} if named_box() else session_alarm())

    def run(self) -> None:
        with suppress(Stopped, TimedOut):
            while True:
                self._patiently(self._serve_one)

    def _patiently(self, action: Callable[[], T]) -> T:
        """Run `action` again after each remount, for as long as that takes."""
        while True:
            try:
                return action()
            except CannotLook as error:
                if self.once:
                    raise
                remark(f"{error}; waiting")
                pause(0.2, self.alarms)
                while not self.box.is_up():
                    pause(0.2, self.alarms)

    def _serve_one(self) -> None:
        with self.box.claim("job", 0 if self.once else None, self.alarms) as claim:
            question = self.box.message(claim.ids[0])
            if question.get("status") == "withdrawn":
                return self.box.mark("archive", question["id"])
            status, reply = self._earlier_reply(question) or self._answer(question)
            keep = not reply or (status == "error" and self.on_error == "keep")
            with suppress(NotFound):  # It may have been purged meanwhile.
                self.box.mark("read" if keep else "archive", question["id"])
        return self._report(question, status, reply)

    def _earlier_reply(self, question: Record) -> tuple[str, str] | None:
        """The status and id of the reply from a loop that was killed before it could archive."""
        if seconds_since(question["time"]) < FRESH_SECONDS:
            return None
        for record in self.box.records(f"by-id/{question['id']}/thread", 20):
            ours = record["folder"] == "sent" and record.get("automatic")
            if ours and record.get("in_reply_to") == question["id"]:
                return record.get("status", "done"), record["id"]
        return None

    def _answer(self, question: Message) -> tuple[str, str | None]:
        id = question["id"]
        variables = {
            "AGENT_MAIL_MID": id,
            "AGENT_MAIL_FROM": question["from"][:1000],  # The kernel limits each variable.
            "AGENT_MAIL_SUBJECT": question["subject"][:1000],
            "AGENT_MAIL_PERSONA": self.box.name,
        }
        status, body = self.handler.run(f"{question['subject']}\n\n{question['body']}", variables)
        try:
            # The key makes it one reply, also when a remount gave the question to two loops.
            return status, self._patiently(
                lambda: self.box.reply(id, body, status=status, automatic=True, key=f"answer-{id}")
            )
        except Refused as error:
            if error.errno in (errno.ENOSPC, errno.EIO):
                raise  # No fault of this question's, so it stays unread.
            remark(f"cannot reply to {id}, which stays in the inbox: {error}")
            return "error", None

    def _report(self, question: Record, status: str, reply: str | None) -> None:
        id, sender = question["id"], question["from"]
        if self.as_json:
            return emit_json([{"id": id, "from": sender, "status": status, "reply": reply}])
        style = "green" if status == "done" else "red"
        return table(
            [[(id, "yellow"), (status, style), (sender, "cyan"), (question["subject"], "")]]
        )


def _signal_alarm() -> dict[int, int]:
    """An alarm that SIGINT, SIGTERM and SIGHUP set off, instead of ending the process."""
    alarm, trigger = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(trigger)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: None)
    return {alarm: select.POLLIN}
