"""The permission rules that let an agent use mail without being asked.

A client does not look at what an allowed command does, so none may read a file outside the mount
or start a program. `message.sending` keeps to that for the options that name a file.
"""

import json
import os
import shutil
import subprocess
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from ..client.places import mount_point

# Left out are the verbs that run another program: `message loop`, `memory edit`, bare `pager`.
HARMLESS_VERBS = {
    "message": "send reply correct withdraw ask wait inbox list read tree search mark receipts"
    " task tasks pick give unhold reserve release about who rename seat subscription group --help",
    "pager": "listen watch status stop off snooze resume --help",
    "memory": "ls cat tree path search recall write rm history --help",
}


def is_ours(command: str) -> bool:
    """Say whether this name on PATH is our command, by running it: it may be a shim for ours."""
    with suppress(OSError, subprocess.SubprocessError):
        done = subprocess.run([command, "--version"], input=b"", capture_output=True, timeout=10)
        return done.stdout.endswith(f", version {version('memoryfs')}\n".encode())
    return False


def allowed_commands() -> list[str]:
    """List our commands, less those whose name runs another program, which a rule would allow.

    Debian's `pager` is `less`, so `pager status .env` would print that file.
    """
    return [name for name in HARMLESS_VERBS if not shutil.which(name) or is_ours(name)]


def allowed_folder() -> str:
    """Give the folder that an agent's file tools may use: the mount, or a sandbox's one box."""
    box = os.getenv("MEMORYFS_DIR")
    return os.path.abspath(box) if box else mount_point()


def bash_rules(commands: list[str]) -> list[str]:
    """List Claude Code's rules for the harmless verbs of these commands."""
    return [f"Bash({name} {verb} *)" for name in commands for verb in HARMLESS_VERBS[name].split()]


def claude_rules(mount: str) -> dict[str, Any]:
    """Give the part of Claude Code's settings that allows the mount, the verbs and MCP."""
    # The client checks a path both as given and with its symlinks resolved.
    paths = list(dict.fromkeys([mount, os.path.realpath(mount)]))
    rules = [f"{tool}(/{path}/**)" for path in paths for tool in ("Read", "Edit")]
    rules += [*bash_rules(allowed_commands()), "mcp__plugin_memoryfs_mail"]
    return {"permissions": {"allow": rules}, "sandbox": {"filesystem": {"allowWrite": paths}}}


def codex_rules() -> str:
    """Give the text of a rules file that lets the verbs out of Codex's sandbox.

    The mount cannot be one of its writable roots: it makes a `.git` in each, and when that
    is refused, it runs no command at all.
    """
    lines = []
    for name in allowed_commands():
        pattern = json.dumps([name, HARMLESS_VERBS[name].split()])
        lines.append(f'prefix_rule(pattern={pattern}, decision="allow")\n')
        # Without this the rule also covers any path that ends in the name, such as `./message`.
        lines.append(f'host_executable(name="{name}", paths=[])\n')
    return "".join(lines)
