"""What memoryfs must know about any client: how to read its hooks, and how to answer them."""

import json
import re
from collections.abc import Mapping
from enum import Enum, auto

from memoryfs.sessions.fields import Fields

# The most that one answer adds to the model's context. Claude Code takes 10,000 UTF-16 units and
# Codex about as many bytes, and a text never has more units than bytes.
CONTEXT_BYTES = 9500
# What a session can be blocked on, besides a permission prompt.
QUESTION = "a question to the user"
API_ERROR = "an API error"


class Moment(Enum):
    """The point in a session at which a hook is called, whatever its client calls that point."""

    START = auto()  # the session starts, resumes or has been compacted
    PROMPT = auto()  # a prompt is about to go to the model
    BEFORE_TOOL = auto()  # a tool is about to run, also in a subagent; the hook may deny it
    TOOL = auto()  # a tool has run
    STOP = auto()  # the model has finished, and the hook may make it go on
    FINAL_STOP = auto()  # a hook has made it go on before, so this time it must stop
    ABORT = auto()  # the turn ended without the model's answer
    PERMISSION = auto()  # the client asks its user to allow something
    ASIDE = auto()  # what a hook prints now would not reach the session's own model
    COMPACT = auto()  # the conversation is about to be summed up, and no START will follow
    END = auto()  # the session ends


# The hooks that Claude Code and Codex call by the same names.
COMMON_MOMENTS = {
    "SessionStart": Moment.START,
    "UserPromptSubmit": Moment.PROMPT,
    "PreToolUse": Moment.BEFORE_TOOL,
    "Stop": Moment.STOP,
    "PermissionRequest": Moment.PERMISSION,
    "SessionEnd": Moment.END,
}


class Client:
    """Describes one program that runs agents. A subclass overrides what its client does otherwise.

    A `payload` is the JSON object that the client gave to its hook.
    """

    name: str  # as hooks and commands report it
    moments: Mapping[str, Moment]  # by the client's name for each hook
    # When an answer has a place for a peer's text where the model won't take it for the user's.
    mail_moments = frozenset({Moment.PROMPT, Moment.TOOL})
    is_briefed_at_start = True  # If not, the briefing comes with the next prompt.
    # Whether the pid in a hook's environment is this client's. If not, it is inherited from a
    # client further up.
    exports_pid = False
    # Whether a command's environment may have another conversation id than the present one.
    has_stale_ids = False
    # Whether a command is known by the client's process above it, since its environment may have
    # no conversation id or a subagent's.
    is_known_by_process = False
    delegating_tool = ""  # the tool that runs a subagent, if the subagent's hooks have no mark
    asking_tools: tuple[str, ...] = ()  # those whose permission prompt is really a question
    # What the briefing says about sending text that is hard to put on a command line.
    sending_advice = (
        "For several lines or code, use your file tool instead: "
        "write outbox/BOX in that folder, or outbox/re:ID to answer."
    )

    def hook_name(self, payload: Fields) -> str:
        """Return the client's name for the hook that it has called."""
        return payload.text("hook_event_name")

    def conversation_id(self, payload: Fields) -> str:
        return payload.text("session_id")

    def moment(self, payload: Fields) -> Moment | None:
        """Return the moment of a hook's call, or None for a hook that memoryfs does not use."""
        moment = self.moments.get(self.hook_name(payload))
        if moment is None:
            return None
        if self.is_in_subagent(payload) and moment not in (Moment.PERMISSION, Moment.BEFORE_TOOL):
            return Moment.ASIDE
        if moment is Moment.STOP and payload.text("status") in ("aborted", "error"):
            return Moment.ABORT
        if moment is Moment.STOP and (payload.get("stop_hook_active") or payload.get("loop_count")):
            return Moment.FINAL_STOP
        return moment

    def is_in_subagent(self, payload: Fields) -> bool:
        return bool(payload.get("agent_id") or payload.get("parent_tool_call_id"))

    def takes_mail(self, moment: Moment, payload: Fields) -> bool:
        """Tell whether mail in the answer to this hook would reach the model."""
        return moment in self.mail_moments

    def tool_outputs(self, payload: Fields) -> list[object]:
        """Return the JSON values that the tools have just given to the model."""
        calls = payload.objects("tool_calls") or [payload]
        return [call.get("tool_response") for call in calls]

    def working_folder(self, payload: Fields) -> str:
        """Return the folder from which a tool's relative paths start."""
        return payload.text("cwd")

    def edited_paths(self, payload: Fields) -> list[str]:
        """Return the files that the tool which is about to run will write, move or delete."""
        return []

    def denial(self, reason: str, ends_turn: bool) -> str:
        """Return the JSON, on one line, that denies a tool call and gives the model the reason.

        `ends_turn` asks to end the turn as well, which not every client allows.
        """
        output = {
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason,
        }
        ending = self.turn_ending(reason) if ends_turn else {}
        return json.dumps({"hookSpecificOutput": output} | ending)

    def turn_ending(self, reason: str) -> dict[str, object]:
        """Return the fields that make a denial end the turn, if the client has any."""
        return {}

    def scheduled_prompts(self, payload: Fields) -> list[str]:
        """Return the prompts that, by this payload, the client will later submit by itself."""
        return []

    def prompt_cause(self, payload: Fields) -> str:
        """Say what a permission hook asks the user. Peers see it, so it has no tool's input."""
        tool = payload.text("tool_name")
        return QUESTION if tool in self.asking_tools else _with_name("a permission prompt", tool)

    def failure_cause(self, payload: Fields) -> str:
        """Say which error has ended the turn; empty if none has."""
        if self.hook_name(payload) == "StopFailure" or payload.text("status") == "error":
            return _with_name(API_ERROR, payload.text("error"))
        return ""

    def awaits_subagent(self, payload: Fields) -> bool:
        """Tell whether, at this stop, a subagent runs whose end will start another turn."""
        kinds = (task.text("type") for task in payload.objects("background_tasks"))
        return any(kind in ("subagent", "workflow") for kind in kinds)

    def context_answer(self, payload: Fields, context: str) -> str:
        """Return the JSON that adds to the model's context. At a stop, the turn then goes on."""
        output = {"hookEventName": self.hook_name(payload), "additionalContext": context}
        return json.dumps({"hookSpecificOutput": output})

    def prompt_answer(self, prompt: str) -> str:
        """Return the JSON that makes a turn go on at a stop, with `prompt` as the user's words."""
        return json.dumps({"decision": "block", "reason": prompt})

    def address_suffix(self, digits: str) -> str:
        """Choose, from the hex digits of a conversation's id, the eight that end its address."""
        return digits[:8]


def _with_name(cause: str, name: str) -> str:
    """Add the name of a tool or an error to a cause, if it is a mere name."""
    return f"{cause} ({name})" if re.fullmatch(r"[\w.-]{1,80}", name, re.ASCII) else cause
