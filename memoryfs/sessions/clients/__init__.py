"""The agents' clients, with one file for each that says how it differs from the others.

To add a client, subclass `client.Client` in a new file and list it in `CLIENTS`.
"""

from memoryfs.sessions.clients.claude import Claude
from memoryfs.sessions.clients.client import Client
from memoryfs.sessions.clients.codex import Codex
from memoryfs.sessions.clients.copilot import Copilot
from memoryfs.sessions.clients.cursor import Cursor
from memoryfs.sessions.clients.gemini import Gemini
from memoryfs.sessions.clients.opencode import OpenCode
from memoryfs.sessions.fields import Fields

CLIENTS: dict[str, Client] = {
    client.name: client for client in (Claude(), Codex(), Copilot(), Cursor(), Gemini(), OpenCode())
}


def conversation_ids(caller: Fields) -> dict[str, str]:
    """Return the conversation ids in a caller's environment, by the name of their client."""
    ids = caller.object("ids")
    return {name: ids.text(name) for name in CLIENTS if ids.text(name)}
