"""How OpenCode differs from other clients."""

from memoryfs.sessions.clients.client import COMMON_MOMENTS, Client, Moment
from memoryfs.sessions.clients.codex import patched_files
from memoryfs.sessions.fields import Fields


class OpenCode(Client):
    """Describes OpenCode, whose events `hooks/opencode.js` reports in Claude Code's format."""

    name = "opencode"
    moments = COMMON_MOMENTS | {
        "PostToolUse": Moment.TOOL,
        "PostCompact": Moment.COMPACT,
        "Interrupt": Moment.ABORT,
        "StopFailure": Moment.ABORT,
    }
    asking_tools = ("question",)

    def edited_paths(self, payload: Fields) -> list[str]:
        tool, arguments = payload.text("tool_name"), payload.object("tool_input")
        if tool == "apply_patch":
            return patched_files(arguments.get("patchText"))
        return [arguments.text("filePath")] if tool in ("write", "edit") else []

    def turn_ending(self, reason: str) -> dict[str, object]:
        return {"continue": False}

    def address_suffix(self, digits: str) -> str:
        return digits[-8:]  # Its ids start with the time.
