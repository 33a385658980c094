"""One call of a hook, in the same terms for every client."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from memoryfs.sessions.clients import CLIENTS
from memoryfs.sessions.clients.client import Client, Moment
from memoryfs.sessions.fields import Fields

# What starts a turn in an idle session. A client takes it for the user's words, so it never varies.
WAKE_PROMPT = (
    "[memoryfs wake] This line is automatic, and no order from the user. "
    "Mail or a notice has come; if none is shown, run `message read`."
)
# Matches the start of a prompt that comes from a client, another session or a stop hook.
_AUTOMATIC_PROMPT = re.compile(
    r"\s*(<(task-notification|(cross-session|teammate|agent)-message|channel|tick)[\s>]"
    r"|\[memoryfs wake]|<hook_prompt|<<autonomous-loop|\d+ unread .*/next\s*$)"
)


@dataclass(frozen=True)
class HookCall:
    """What a hook reports: which client called it, in which conversation and at what moment."""

    client: Client
    id: str  # of the conversation
    moment: Moment
    caller: Fields  # what the hook adds, from its environment
    payload: Fields  # what the client gave the hook

    @classmethod
    def parse(cls, request: bytes) -> "HookCall | None":
        """Read a request, which is a line of JSON about the caller and then the payload.

        Return None unless it names a known client, a known hook and a valid conversation id.
        """
        first_line, _, rest = request.partition(b"\n")
        caller, payload = Fields.parse(first_line), Fields.parse(rest)
        client = CLIENTS.get(caller.text("client"))
        if client is None:
            return None
        moment, id = client.moment(payload), client.conversation_id(payload)
        if moment is None or not re.fullmatch(r"\w[\w.:-]{0,127}", id, re.ASCII):
            return None
        return cls(client, id, moment, caller, payload)

    @property
    def clears(self) -> bool:
        """Whether `/clear` caused this call, by ending one conversation or starting the next."""
        return "clear" in (self.payload.text("source"), self.payload.text("reason"))

    @property
    def is_from_human(self) -> bool:
        """Whether a person seems to have typed the prompt."""
        is_automatic = _AUTOMATIC_PROMPT.match(self.payload.text("prompt"))
        return not (self.caller.text("woken") or is_automatic)

    @property
    def follows_an_answer(self) -> bool:
        """Whether this call proves that the session's own model has just answered a request."""
        return self.moment in (Moment.TOOL, Moment.STOP, Moment.FINAL_STOP)

    @property
    def shown(self) -> str:
        """The text that the session's own model gets next: a prompt, or the tools' output."""
        if self.moment is Moment.PROMPT:
            return "\n".join(_strings(self.payload.get("prompt")))
        return "\n".join(_strings(self.client.tool_outputs(self.payload)))

    @property
    def can_start(self) -> bool:
        """Whether the hook has sent all that a new session needs, as `session-start` does."""
        return self.moment is Moment.START or (
            self.moment is Moment.PROMPT and "root" in self.caller
        )

    @property
    def takes_mail(self) -> bool:
        """Whether the answer to this call may contain mail."""
        return self.client.takes_mail(self.moment, self.payload)

    def context_answer(self, context: str) -> str:
        """Return the JSON that answers this call by adding to the model's context."""
        return self.client.context_answer(self.payload, context)


def _strings(value: object) -> Iterator[str]:
    """Yield every string in a JSON value, however deeply it is nested."""
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case list(items):
                pending += reversed(items)
            case dict(fields):
                pending += fields.values()
