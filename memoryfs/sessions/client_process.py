"""Finds a client's process in `/proc` and reads its status file, but never acts on it."""

import json
import os
from contextlib import suppress

from memoryfs.runtime.proc import UNSEEN, Process, find_process, lineage, shares_pids
from memoryfs.sessions.clients.client import QUESTION

# What may stand between a client and its hooks or MCP servers, as the kernel shortens the names.
_SHELLS = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "busybox"}
_GO_BETWEENS = _SHELLS | {"timeout", "uv", "uvx", "hook.sh", "memoryfs-hook.s"}
_STATES = {"busy": "busy", "idle": "idle", "shell": "idle", "waiting": "blocked"}
_CAUSES = {"permission prompt": "a permission prompt", "input needed": QUESTION}  # by `waitingFor`
_STATUS_BYTES = 64 * 1024
_UNREADABLE = (OSError, ValueError, LookupError, TypeError)


def behind(caller: int, claimed: int) -> Process:
    """Find the client that started the process `caller`.

    `claimed` is the client's pid according to the caller's environment, or 0. If that is one of
    the caller's ancestors it may just be inherited: an MCP server has the pid of the session which
    started its own. So the nearest ancestor wins that is no shell or other go-between.
    """
    above = list(lineage(caller))[1:]
    if claimed and shares_pids(caller) and all(each.pid != claimed for each, _ in above):
        return Process(claimed, find_process(claimed).born)
    clients = (each for each, name in above if each.pid == claimed or name not in _GO_BETWEENS)
    return next(clients, UNSEEN)


class StatusFile:
    """Reads the file in which Claude Code keeps its state, for changes that no hook reports."""

    def __init__(self, pid: int) -> None:
        folder = os.getenv("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        self._path = f"{folder}/sessions/{pid}.json"
        self._seen = 0

    def mark_seen(self) -> None:
        """Ignore what the file says now, because a hook has reported something newer."""
        with suppress(OSError):
            self._seen = os.lstat(self._path).st_mtime_ns

    def says_blocked(self) -> bool:
        """Whether the file says now that the client waits for its user."""
        with suppress(*_UNREADABLE):
            return self._read()[0] == "blocked"
        return False

    def new_state(self) -> tuple[str, str] | None:
        """Return the file's state and a block's cause; None if nothing was written since."""
        with suppress(*_UNREADABLE):
            written = os.lstat(self._path).st_mtime_ns
            if written != self._seen:
                news = self._read()
                self._seen = written
                return news
        return None

    def _read(self) -> tuple[str, str]:
        descriptor = os.open(self._path, os.O_NONBLOCK | os.O_NOFOLLOW)
        with open(descriptor, "rb", buffering=0) as file:
            status = json.loads(file.read(_STATUS_BYTES))
        state = _STATES[status["status"]]
        cause = _CAUSES.get(str(status.get("waitingFor")), "a dialog in its terminal")
        return state, cause if state == "blocked" else ""
