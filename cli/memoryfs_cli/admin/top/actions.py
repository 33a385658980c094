"""What the operator can do to a line of `top`. A new key goes in `ACTIONS`."""

from typing import ClassVar

from memoryfs.base.names import OPERATOR

from ...client import Box, Mount, NotFound
from ..halt import lift_halts, set_halts
from ..tell import send_as_operator
from .lines import Line
from .needs import DISMISSED


class Action:
    """A key's work on one line: it asks a question, and acts on what is typed."""

    key: ClassVar[str]

    def __init__(self, mount: Mount, line: Line) -> None:
        self._mount = mount
        self._line = line
        self._box = Box(mount / line.box)

    @staticmethod
    def fits(line: Line) -> bool:
        """Say whether the key means anything on this line."""
        return True

    def question(self) -> str:
        raise NotImplementedError

    def perform(self, text: str) -> str:
        """Do it, and say in a few words what was done."""
        raise NotImplementedError

    def _tell(self, to: str, text: str, reply_to: str | None = None, subject: str = "") -> str:
        sent = send_as_operator(to, text, reply_to, subject=subject)
        return "; ".join([f"Sent to {self._line.party}", *sent["warnings"]])


class Reply(Action):
    """Answers a message as the operator."""

    key = "r"

    @staticmethod
    def fits(line: Line) -> bool:
        return bool(line.id)

    def question(self) -> str:
        return f"Reply to {self._line.party} on: {self._line.subject}"

    def perform(self, text: str) -> str:
        id = self._line.id
        try:
            is_received = self._mount.box(OPERATOR).record(id)["folder"] in ("inbox", "archive")
        except NotFound:
            is_received = False
        if not is_received:  # It is mail between others, so the answer starts a thread.
            subject = f"Re: {self._line.subject.removeprefix('Re: ')}" if text.strip() else ""
            return self._tell(self._line.party, text, subject=subject)
        return self._tell("", text, id)


class Write(Action):
    """Sends operator mail to the line's box."""

    key = "w"

    def question(self) -> str:
        return f"Write to {self._line.party}"

    def perform(self, text: str) -> str:
        return self._tell(self._line.party, text)


class Halt(Action):
    """Halts the line's box or project."""

    key = "h"

    def question(self) -> str:
        return f"Halt {self._line.party}? You may give a reason"

    def perform(self, text: str) -> str:
        return f"Halted {', '.join(set_halts([self._line.party], reason=text))}"


class Resume(Action):
    """Lifts the halt on the line's box or project."""

    key = "u"

    def question(self) -> str:
        return f"Resume {self._line.party}?"

    def perform(self, text: str) -> str:
        return f"Resumed {', '.join(lift_halts([self._line.party]))}"


class Give(Action):
    """Hands a task on, in its sender's name, since only the sender and the holder may."""

    key = "g"

    @staticmethod
    def fits(line: Line) -> bool:
        return line.is_task

    def question(self) -> str:
        return f"Give to which box, or with no name to its board: {self._line.subject}"

    def perform(self, text: str) -> str:
        task = self._box.task_record(self._line.id)
        to = text.strip() or task["board"] or task["to"][0]
        self._mount.box(task["from"]).give(task["id"], to)
        return f"Gave it to {to}"


class Dismiss(Action):
    """Takes mail or a failed task off the list of needs."""

    key = "d"

    @staticmethod
    def fits(line: Line) -> bool:
        return bool(line.id and line.need)

    def question(self) -> str:
        return f"Dismiss this? {self._line.subject}"

    def perform(self, text: str) -> str:
        if self._line.need == "failed":
            self._box.tag(self._line.id, f"+{DISMISSED}")
        else:
            self._box.mark("archive", self._line.id)
        return "Dismissed"


ACTIONS: dict[str, type[Action]] = {
    action.__name__: action for action in (Reply, Write, Halt, Resume, Give, Dismiss)
}
