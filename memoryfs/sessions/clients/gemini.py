"""How Gemini CLI differs from other clients."""

import json
from types import MappingProxyType

from memoryfs.sessions.clients.client import QUESTION, Client, Moment
from memoryfs.sessions.fields import Fields

# It cuts the middle out of a result of 40,000 characters, counted with what a hook has added.
_UNCUT_CHARACTERS = 30_000


class Gemini(Client):
    """Describes Gemini CLI, which marks neither its subagents' hooks nor its shell's commands."""

    name = "gemini"
    moments = MappingProxyType(
        {
            "SessionStart": Moment.START,
            "BeforeAgent": Moment.PROMPT,
            "BeforeTool": Moment.BEFORE_TOOL,
            "AfterTool": Moment.TOOL,
            "AfterAgent": Moment.STOP,
            "Notification": Moment.PERMISSION,
            "PreCompress": Moment.COMPACT,
            "SessionEnd": Moment.END,
        }
    )
    # It drops what that hook adds after `/clear`, and does not hold a prompt back for it.
    is_briefed_at_start = False
    is_known_by_process = True
    delegating_tool = "invoke_agent"
    sending_advice = (
        "Use no redirection, here-document or $(...). "
        "In mail that is shown to you, &lt; and &gt; are angle brackets."
    )

    def moment(self, payload: Fields) -> Moment | None:
        moment = super().moment(payload)
        if moment is Moment.PERMISSION and payload.text("notification_type") != "ToolPermission":
            return None
        if moment is Moment.COMPACT and payload.text("trigger") != "manual":
            return None  # It comes before every request, whether a compaction follows or not.
        return moment

    def takes_mail(self, moment: Moment, payload: Fields) -> bool:
        # After a tool's error the model gets the error alone. An exit status is no such error.
        return super().takes_mail(moment, payload) and not _has_failed(payload)

    def tool_outputs(self, payload: Fields) -> list[object]:
        # The rest of a response is for the terminal alone.
        output = payload.object("tool_response").get("llmContent")
        is_cut = isinstance(output, str) and len(output) > _UNCUT_CHARACTERS
        return [] if is_cut or _has_failed(payload) else [output]

    def edited_paths(self, payload: Fields) -> list[str]:
        is_edit = payload.text("tool_name") in ("write_file", "replace")
        return [payload.object("tool_input").text("file_path")] if is_edit else []

    def denial(self, reason: str, ends_turn: bool) -> str:
        ending = {"continue": False, "stopReason": reason} if ends_turn else {}
        return json.dumps({"decision": "deny", "reason": reason} | ending)

    def prompt_cause(self, payload: Fields) -> str:
        is_question = payload.object("details").text("type") in ("ask_user", "exit_plan_mode")
        return QUESTION if is_question else super().prompt_cause(payload)


def _has_failed(payload: Fields) -> bool:
    return bool(payload.object("tool_response").get("error"))
