"""Recognises Codex's daemon, which runs every window's session with the first one's variables."""

import os
from contextlib import suppress


def environment() -> dict[str, str]:
    """Return the variables of that daemon if it has started this process, however indirectly."""
    pid = os.getppid()
    with suppress(OSError):
        while pid > 1:
            arguments = _words(pid, "cmdline")
            if arguments[1:2] == ["app-server"] and "--listen" in arguments:
                return dict(word.partition("=")[::2] for word in _words(pid, "environ"))
            pid = int(_words(pid, "stat")[0].rpartition(")")[2].split()[1])
    return {}


def _words(pid: int, name: str) -> list[str]:
    with open(f"/proc/{pid}/{name}", "rb") as file:
        return os.fsdecode(file.read()).split("\0")
