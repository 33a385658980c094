"""How Copilot CLI differs from other clients."""

import json

from memoryfs.sessions.clients.client import API_ERROR, COMMON_MOMENTS, QUESTION, Client, Moment
from memoryfs.sessions.clients.codex import patched_files
from memoryfs.sessions.fields import Fields

_DIALOGS = ("permission_prompt", "elicitation_dialog")


class Copilot(Client):
    """Describes Copilot CLI, whose subagents have conversation ids of their own.

    Its hooks are named as in Claude Code, which makes it send most of that client's fields.
    """

    name = "copilot"
    moments = COMMON_MOMENTS | {
        "PostToolUse": Moment.TOOL,
        "PostToolUseFailure": Moment.TOOL,
        "Notification": Moment.PERMISSION,
        "ErrorOccurred": Moment.ABORT,
        "Interrupt": Moment.ABORT,  # from `hooks/copilot.mjs`
        "PreCompact": Moment.COMPACT,
    }
    is_known_by_process = True
    sending_advice = (
        "Only a plain command runs unasked: "
        "use no pipe, redirection, here-document, variable or $(...)."
    )

    def conversation_id(self, payload: Fields) -> str:
        names = ("parent_agent_id", "session_id", "sessionId")
        return next(filter(None, map(payload.text, names)), "")

    def moment(self, payload: Fields) -> Moment | None:
        moment = super().moment(payload)
        if moment is Moment.PERMISSION and payload.text("notification_type") not in _DIALOGS:
            return None
        if self.hook_name(payload) == "ErrorOccurred" and not self.failure_cause(payload):
            return None
        return moment

    def tool_outputs(self, payload: Fields) -> list[object]:
        return [payload.object("tool_result").get("text_result_for_llm")]

    def edited_paths(self, payload: Fields) -> list[str]:
        if payload.text("tool_name") not in ("Write", "Edit"):
            return []
        # `Edit` is also its name for a patch, and for an editor that can just show a file.
        arguments = payload.object("tool_input")
        if arguments.text("command") == "view":
            return []
        patch = arguments.get("input") or arguments.get("patch") or payload.get("tool_input")
        return patched_files(patch) if isinstance(patch, str) else [arguments.text("path")]

    def denial(self, reason: str, ends_turn: bool) -> str:
        return json.dumps({"permissionDecision": "deny", "permissionDecisionReason": reason})

    def prompt_cause(self, payload: Fields) -> str:
        is_question = payload.text("notification_type") == "elicitation_dialog"
        return QUESTION if is_question else super().prompt_cause(payload)

    def failure_cause(self, payload: Fields) -> str:
        return API_ERROR if payload.text("error_context") == "model_call" else ""

    def context_answer(self, payload: Fields, context: str) -> str:
        return json.dumps({"additionalContext": context})
