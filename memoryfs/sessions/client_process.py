"""What `/proc` and its status file say about a client's process. Nothing here acts on one."""

import json
import os
from contextlib import suppress

from memoryfs.runtime.proc import UNSEEN, Process, find_process, lineage, shares_pids

# What may stand between a client and its hooks or MCP servers, as the kernel shortens the names.
_SHELLS = {"sh", "ash", "bash", "dash", "fish", "ksh", "zsh", "busybox"}
_GO_BETWEENS = _SHELLS | {"timeout", "uv", "uvx", "hook.sh", "memoryfs-hook.s"}
_STATES = {"busy": "busy", "idle": "idle", "shell": "idle", "waiting": "blocked"}


def behind(caller: int, claimed: int) -> Process:
    """The client that started `caller`, whose environment says that it is `claimed` (or 0).

    An ancestor's pid may just be inherited: an MCP server has that of the session which
    started its own. So among ancestors, the nearest that is no shell counts.
    """
    above = list(lineage(caller))[1:]
    if claimed and shares_pids(caller) and all(each.pid != claimed for each, _ in above):
        return Process(claimed, find_process(claimed).born)
    clients = (each for each, name in above if each.pid == claimed or name not in _GO_BETWEENS)
    return next(clients, UNSEEN)


class StatusFile:
    """Claude Code's own word on its state, which covers what no hook tells, such as Escape."""

    def __init__(self, pid: int) -> None:
        folder = os.getenv("CLAUDE_CONFIG_DIR") or os.path.expanduser("~/.claude")
        self._path = f"{folder}/sessions/{pid}.json"
        self._seen = 0

    def pass_over(self) -> None:
        """A hook has spoken, which is newer than what the file says now."""
        with suppress(OSError):
            self._seen = os.lstat(self._path).st_mtime_ns

    def news(self) -> str | None:
        """The state, if the file was written since the last look."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            written = os.lstat(self._path).st_mtime_ns
            if written != self._seen:
                with open(os.open(self._path, os.O_NONBLOCK | os.O_NOFOLLOW), "rb", 0) as file:
                    state = _STATES[json.loads(file.read(1 << 16))["status"]]
                self._seen = written
                return state
        return None
