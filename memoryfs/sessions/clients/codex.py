"""How Codex differs from other clients."""

import re

from memoryfs.sessions.clients.client import COMMON_MOMENTS, Client, Moment
from memoryfs.sessions.fields import Fields

# Matches a line of a patch that names a file. A line of content starts with +, - or a space.
_PATCHED_FILE = re.compile(r"^\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.{1,4096})", re.M)


def patched_files(patch: object) -> list[str]:
    """Return the paths that the text given to `apply_patch` names."""
    return [path.strip() for path in _PATCHED_FILE.findall(patch)] if isinstance(patch, str) else []


class Codex(Client):
    """Describes Codex, whose commands run in a sandbox."""

    name = "codex"
    moments = COMMON_MOMENTS | {"PostToolUse": Moment.TOOL, "Interrupt": Moment.ABORT}
    sending_advice = (
        "Only a plain command gets past the sandbox: "
        "use no pipe, redirection, here-document, variable or $(...). "
        "If the user gives you a seat, run `message seat NAME`."
    )

    def edited_paths(self, payload: Fields) -> list[str]:
        is_patch = payload.text("tool_name") == "apply_patch"
        return patched_files(payload.object("tool_input").get("command")) if is_patch else []

    def address_suffix(self, digits: str) -> str:
        # Its ids start with the time, so sessions that start together share their first digits.
        return digits[-8:]
