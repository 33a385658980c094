"""Each client's hook JSON, read into one kind of event, and the shapes of its answers."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any


class Moment(Enum):
    START = auto()
    PROMPT = auto()
    TOOL = auto()  # a tool has run
    STOP = auto()
    FINAL_STOP = auto()  # a stop that must not be held
    ABORT = auto()  # the turn ended without the model's answer
    PERMISSION = auto()
    ASIDE = auto()  # what a hook prints now would not reach the session's own model
    END = auto()


_COMMON = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "Stop": Moment.STOP,
    "PermissionRequest": Moment.PERMISSION,
    "SessionEnd": Moment.END,
}
MOMENTS = {
    "claude": _COMMON
    | {"PostToolBatch": Moment.TOOL, "StopFailure": Moment.ABORT}
    | {"SubagentStop": Moment.ASIDE, "TaskCompleted": Moment.ASIDE},
    "codex": _COMMON | {"PostToolUse": Moment.TOOL, "Interrupt": Moment.ABORT},
    "cursor": {
        "sessionStart": Moment.START,
        "beforeSubmitPrompt": Moment.PROMPT,
        "postToolUse": Moment.TOOL,
        "stop": Moment.STOP,
        "sessionEnd": Moment.END,
    },
}

# Claude Code takes 10,000 UTF-16 units and Codex about as many bytes; no unit is under a byte.
CONTEXT_BYTES = 9500
# How the prompts begin that a client, another session or a held stop submits.
_not_the_humans = re.compile(
    r"\s*(<(task-notification|(cross-session|teammate|agent)-message|channel|tick)[\s>]"
    r"|<hook_prompt|<<autonomous-loop|\d+ unread .*/next\s*$)"
)
_SCHEDULING_TOOLS = ("CronCreate", "ScheduleWakeup")


class Fields(dict[str, Any]):
    """A JSON object from anyone who holds the mount. A value of the wrong type is absent."""

    @classmethod
    def parse(cls, text: bytes) -> "Fields":
        try:
            value = json.loads(text.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            return cls()
        return cls(value) if isinstance(value, dict) else cls()

    def text(self, key: str) -> str:
        value = self.get(key)
        return value[:4096].encode(errors="replace").decode() if isinstance(value, str) else ""

    def objects(self, key: str) -> list["Fields"]:
        """The objects in the list under `key`, or the one that is there."""
        value = self.get(key)
        items = value if isinstance(value, list) else [value]
        return [Fields(item) for item in items if isinstance(item, dict)]

    @property
    def pid(self) -> int:
        return int(self.text("pid")) if re.fullmatch("[0-9]{1,8}", self.text("pid")) else 0

    @property
    def ids(self) -> dict[str, str]:
        """The conversations that the caller's environment names, by client."""
        named = Fields(self["ids"]) if isinstance(self.get("ids"), dict) else Fields()
        return {client: named.text(client) for client in MOMENTS if named.text(client)}


@dataclass(frozen=True)
class HookCall:
    client: str
    id: str
    moment: Moment
    caller: Fields  # what the hook adds, from its environment
    payload: Fields  # what the client gave the hook

    @classmethod
    def parse(cls, request: bytes) -> "HookCall | None":
        """Read a line of JSON about the caller and then the payload. None if it means nothing."""
        caller, payload = map(Fields.parse, request.partition(b"\n")[::2])
        client = caller.text("client")
        moment = MOMENTS.get(client, {}).get(payload.text("hook_event_name"))
        id = payload.text("conversation_id" if client == "cursor" else "session_id")
        if not (moment and re.fullmatch(r"\w[\w.:-]{0,127}", id, re.ASCII)):
            return None
        in_subagent = payload.get("agent_id") or payload.get("parent_tool_call_id")
        if in_subagent and moment is not Moment.PERMISSION:
            moment = Moment.ASIDE
        if moment is Moment.STOP and payload.text("status") in ("aborted", "error"):
            moment = Moment.ABORT
        if moment is Moment.STOP and (payload.get("stop_hook_active") or payload.get("loop_count")):
            moment = Moment.FINAL_STOP
        return cls(client, id, moment, caller, payload)

    @property
    def clears(self) -> bool:
        """Whether this is the end or the start that `/clear` makes."""
        return "clear" in (self.payload.text("source"), self.payload.text("reason"))

    @property
    def is_humans(self) -> bool:
        return not (self.caller.text("woken") or _not_the_humans.match(self.payload.text("prompt")))

    @property
    def scheduled_prompts(self) -> list[str]:
        """The prompts that the client will later submit by itself, as far as this event tells."""
        calls = self.payload.objects("tool_calls")
        jobs = self.payload.objects("session_crons")
        for call in calls:
            if call.text("tool_name") in _SCHEDULING_TOOLS:
                jobs += call.objects("tool_input")
        return [job.text("prompt") for job in jobs if job.text("prompt")]

    @property
    def follows_an_answer(self) -> bool:
        """Whether the session's own model has answered a request since the last such event."""
        return self.moment in (Moment.TOOL, Moment.STOP, Moment.FINAL_STOP)

    @property
    def shown(self) -> str:
        """The text that the session's own model gets next: a prompt, or the tools' output."""
        if self.moment is Moment.PROMPT:
            return "\n".join(_strings(self.payload.get("prompt")))
        calls = self.payload.objects("tool_calls") or [self.payload]
        return "\n".join(_strings([call.get("tool_response") for call in calls]))

    @property
    def can_start(self) -> bool:
        """Whether the hook has sent all that a new session needs, as `session-start` does."""
        return self.moment is Moment.START or (
            self.moment is Moment.PROMPT and "root" in self.caller
        )

    @property
    def takes_mail(self) -> bool:
        """Whether an answer has a place for a peer's text that is not taken for the user's."""
        if self.moment is Moment.STOP:
            return self.client == "claude"
        return self.moment is Moment.TOOL or self.client != "cursor"

    def adding(self, context: str) -> str:
        """The answer that adds to the model's context. At a stop, it also holds the turn."""
        if self.client == "cursor":
            return json.dumps({"additional_context": context})
        output = {"hookEventName": self.payload["hook_event_name"], "additionalContext": context}
        return json.dumps({"hookSpecificOutput": output})

    def prompting(self, line: str) -> str:
        """The answer to a stop that goes on with `line` as the user's own words."""
        if self.client == "cursor":
            return json.dumps({"followup_message": line})
        return json.dumps({"decision": "block", "reason": line})


def _strings(value: object) -> Iterator[str]:
    pending = [value]
    while pending:
        match pending.pop():
            case str(text):
                yield text
            case list(items):
                pending += reversed(items)
            case dict(fields):
                pending += fields.values()
