"""Which agent session a command runs in, as the mount knows it."""

import json
import os
from typing import NamedTuple

from memoryfs.base.mounts import PROTOCOL

from . import shared_daemon

# Each client names the conversation to the programs that it starts.
ID_VARIABLES = {
    "claude": "CLAUDE_CODE_SESSION_ID",
    "codex": "CODEX_SESSION_ID",  # A subagent has a CODEX_THREAD_ID of its own.
    "copilot": "COPILOT_AGENT_SESSION_ID",
    "cursor": "CURSOR_CONVERSATION_ID",
    "gemini": "GEMINI_CLI",  # It is always 1, so the server goes by the client's process.
    "opencode": "OPENCODE_SESSION_ID",  # Our plugin sets it.
}
# What a program that outlives a session must not inherit from it.
VARIABLES = (*ID_VARIABLES.values(), "CLAUDE_PID", "CLAUDE_CODE_AGENT", "MEMORYFS_BOX", "MAILBOX")


class Session(NamedTuple):
    """An agent session: its box, its project's box, and its client's process id."""

    box: str
    project: str
    pid: int | None
    seat: bool = False  # whether its box was asked for by name, and so outlasts it


def ids() -> dict[str, str]:
    """Return the conversation ids in the environment, by client. Nested clients give several."""
    return {client: os.environ[name] for client, name in ID_VARIABLES.items() if os.getenv(name)}


def own_variable(name: str) -> str:
    """Return a variable, or "" if it comes from a daemon that many sessions share."""
    value = os.getenv(name, "")
    return "" if value and shared_daemon.environment().get(name) == value else value


def current(mount: str) -> Session | None:
    """Ask the mount for the caller's session. None means no session, or `MEMORYFS_BOX` wins.

    The variable overrides only if it was set after the session began, since a session that
    inherited a seat may have been refused it. Inside a session, raises LookupError if that has no
    box, and OSError if the mount is down.
    """
    seat = own_variable("MEMORYFS_BOX") if ids() else os.getenv("MEMORYFS_BOX")
    question = {"ids": ids(), "pid": os.getenv("CLAUDE_PID"), "seat": seat}
    try:
        # Asked even with no ids: some clients start MCP servers with a bare environment.
        with open(os.path.join(mount, ".session"), "r+b", buffering=0) as file:
            file.write(json.dumps(question | {"protocol": PROTOCOL}).encode())
            answer = json.loads(file.read())
    except OSError:
        if question["ids"]:
            raise
        return None
    if "error" in answer:
        raise LookupError(answer["error"])
    return Session(**answer) if answer else None
