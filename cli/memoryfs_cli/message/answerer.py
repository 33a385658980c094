"""`message loop`: take a question or a task, run the handler and reply."""

import errno
import os
import select
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from ..client import CannotLook, Message, NotFound, Record, Refused, Stopped, TimedOut
from ..client.files import pause
from ..common.caller import named_box, own_box, session_alarm
from ..common.display import emit_json, remark, seconds_since, table
from .handler import Handler

T = TypeVar("T")

FRESH_SECONDS = 0.05
"""A newer question is not searched for an earlier reply. The reply's key still prevents two."""


class Answerer:
    """Answers a box's mail with a handler program, one message at a time.

    A question stays claimed until it is archived, and a task until it is answered, so if this
    process is killed, another loop gets it.
    """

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
        self.once = once
        self.on_error = on_error
        self.as_json = as_json
        self.box = own_box(create=True)
        self.alarms = _signal_alarm() | ({} if named_box() else session_alarm())

    def run(self) -> None:
        with suppress(Stopped, TimedOut):
            while True:
                self._patiently(self._serve_one)

    def _patiently(self, action: Callable[[], T]) -> T:
        """Run `action`. While the mount is down, wait for it to return and try again."""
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
                self.box.mark("archive", question["id"])
                return
            if question.get("expect") == "task":
                # A new key, since a task that was reopened needs a second answer.
                status, reply = self._answer(question, key=os.urandom(12).hex())
            else:
                status, reply = self._settle(question)
        self._report(question, status, reply)

    def _settle(self, question: Message) -> tuple[str, str | None]:
        """Answer a question unless that has been done, and put it away."""
        id = question["id"]
        # The key makes it one reply, also when a remount gave the question to two loops.
        status, reply = self._earlier_reply(question) or self._answer(question, f"answer-{id}")
        keep = not reply or (status == "error" and self.on_error == "keep")
        with suppress(NotFound):  # It may have been purged meanwhile.
            self.box.mark("read" if keep else "archive", id)
        return status, reply

    def _earlier_reply(self, question: Record) -> tuple[str, str] | None:
        """Find the status and id of a reply sent by a loop that died before it could archive."""
        if seconds_since(question["time"]) < FRESH_SECONDS:
            return None
        for record in self.box.records(f"by-id/{question['id']}/thread", 20):
            ours = record["folder"] == "sent" and record.get("automatic")
            if ours and record.get("in_reply_to") == question["id"]:
                return record.get("status", "done"), record["id"]
        return None

    def _answer(self, question: Message, key: str) -> tuple[str, str | None]:
        """Run the handler and send its reply. Return the status, and the reply's id if sent."""
        id = question["id"]
        variables = {
            "AGENT_MAIL_MID": id,
            "AGENT_MAIL_FROM": question["from"][:1000],  # The kernel limits each variable.
            "AGENT_MAIL_SUBJECT": question["subject"][:1000],
            "AGENT_MAIL_PERSONA": self.box.name,
        }
        status, body = self.handler.run(f"{question['subject']}\n\n{question['body']}", variables)
        try:
            return status, self._patiently(
                lambda: self.box.reply(id, body, status=status, automatic=True, key=key)
            )
        except Refused as error:
            if error.errno in (errno.ENOSPC, errno.EIO):
                raise  # No fault of this question's, so it stays unread.
            fate = "is given back" if question.get("expect") == "task" else "stays in the inbox"
            remark(f"cannot reply to {id}, which {fate}: {error}")
            return "error", None

    def _report(self, question: Record, status: str, reply: str | None) -> None:
        id = question["id"]
        sender = question["from"]
        if self.as_json:
            emit_json([{"id": id, "from": sender, "status": status, "reply": reply}])
            return
        style = "green" if status == "done" else "red"
        table([[(id, "yellow"), (status, style), (sender, "cyan"), (question["subject"], "")]])


def _signal_alarm() -> dict[int, int]:
    """Make SIGINT, SIGTERM and SIGHUP set off the returned alarm instead of ending the process."""
    alarm, trigger = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(trigger)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda *_: None)
    return {alarm: select.POLLIN}
