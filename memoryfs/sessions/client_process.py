"""Finds a client's process in `/proc` and reads its status file, but never acts on it."""

import json
import os
from contextlib import suppress

from memoryfs.runtime.proc import UNSEEN, Process, find_process, lineage, shares_pids

# What may stand between a client and its hooks or MCP servers, as the kernel shortens the names.
_SHELLS = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "busybox"}
_GO_BETWEENS = _SHELLS | {"timeout", "uv", "uvx", "hook.sh", "memoryfs-hook.s"}
_STATES = {"busy": "busy", "idle": "idle", "shell": "idle", "waiting": "blocked"}
_STATUS_BYTES = 64 * 1024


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

    def new_state(self) -> str | None:
        """Return the state in the file, or None if it was not written since the last look."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            written = os.lstat(self._path).st_mtime_ns
            if written != self._seen:
                descriptor = os.open(self._path, os.O_NONBLOCK | os.O_NOFOLLOW)
                with open(descriptor, "rb", buffering=0) as file:
                    state = _STATES[json.loads(file.read(_STATUS_BYTES))["status"]]
                self._seen = written
                return state
        return None
