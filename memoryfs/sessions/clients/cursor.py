"""How Cursor differs from other clients."""

import json
from types import MappingProxyType

from memoryfs.sessions.clients.client import Client, Moment
from memoryfs.sessions.fields import Fields


class Cursor(Client):
    """Describes Cursor, which has its own names for hooks and fields."""

    name = "cursor"
    moments = MappingProxyType(
        {
            "sessionStart": Moment.START,
            "beforeSubmitPrompt": Moment.PROMPT,
            "preToolUse": Moment.BEFORE_TOOL,
            "postToolUse": Moment.TOOL,
            "postToolUseFailure": Moment.TOOL,  # as after any command that does not exit with 0
            "stop": Moment.STOP,
            "sessionEnd": Moment.END,
        }
    )

    def conversation_id(self, payload: Fields) -> str:
        return payload.text("conversation_id")

    def edited_paths(self, payload: Fields) -> list[str]:
        is_edit = payload.text("tool_name") in ("Write", "Delete")
        return [payload.object("tool_input").text("file_path")] if is_edit else []

    def denial(self, reason: str, ends_turn: bool) -> str:
        return json.dumps({"permission": "deny", "user_message": reason, "agent_message": reason})

    def context_answer(self, payload: Fields, context: str) -> str:
        return json.dumps({"additional_context": context})

    def prompt_answer(self, prompt: str) -> str:
        return json.dumps({"followup_message": prompt})
