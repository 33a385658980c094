"""The client's side of SessionStart: what the server must not look up or write itself."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from memoryfs.base.refusal import Refusal

from ..client import MailError, places, session
from ..client.first_contact import await_answer
from ..client.reservations import worktree_of
from . import repository
from .client_settings import ADOPTION_RECORD

_SEAT_IGNORED = (
    "memoryfs: MEMORYFS_BOX gives no seat here, since all of Codex's windows share the first "
    "one's variables. Tell the agent to run `message seat NAME`, or start `codex --no-daemon`."
)


@click.command("session-start", hidden=True)
@click.argument("client", type=click.Choice(list(session.ID_VARIABLES)))
def session_start(client: str) -> None:
    """Mount if needed, and print the answer to the hook JSON on standard input."""
    payload = sys.stdin.buffer.read()
    await_answer(places.mount_point(), any_version=True)  # Every server gives a session its box.
    # By its first prompt, a session may have left the folder in which it began.
    first_folder = os.getenv("CLAUDE_PROJECT_DIR") if client == "claude" else None
    folder = os.path.realpath(first_folder or working_folder(payload))
    checkout = repository.describe(folder)
    caller = checkout | {
        "client": client,
        "pid": os.getenv("CLAUDE_PID"),
        "folder": folder,
        "branch": repository.git(folder, "branch", "--show-current"),
        "pane": session.own_variable("TMUX_PANE"),
        "worktree": worktree_of(folder),
        "seat": seat(),
        "agent": session.own_variable("CLAUDE_CODE_AGENT"),
        "groups": session.own_variable("MEMORYFS_SUBSCRIBE"),
        "woken": os.getenv("MEMORYFS_WAKE_FROM"),
        "ids": session.ids(),
    }
    with open(mounted() / ".hook", "r+b") as door:
        door.write(json.dumps(caller).encode() + b"\n" + payload)
        door.flush()
        box, _, answer = door.read().decode().partition("\n")
        if box and client == "claude":
            export_mailbox(f"{places.mount_point()}/{box}")
            if Path(checkout["root"], ADOPTION_RECORD).exists() and (news := memory_news(checkout)):
                answer = json.dumps(json.loads(answer) | {"systemMessage": f"memoryfs: {news}"})
        if answer and os.getenv("MEMORYFS_BOX") and not session.own_variable("MEMORYFS_BOX"):
            answer = json.dumps(json.loads(answer) | {"systemMessage": _SEAT_IGNORED})
        if answer:
            click.echo(answer, nl=False)
            door.write(b"ack")


def memory_news(checkout: dict[str, Any]) -> str:
    """Rescue stray notes of an adopted memory, and return what the user should know about it."""
    from .adoption import Adoption  # Only an adopted repository pays for this import.

    try:
        adoption = Adoption(checkout)
        if not adoption.is_adopted:
            return ""
        return "; ".join(filter(None, [*adoption.rescue(), adoption.fault()]))
    except (Refusal, MailError, OSError, click.ClickException) as error:
        return f"cannot check the adopted memory: {error}"


def seat() -> str:
    """Return the box that `MEMORYFS_BOX` asks this session to use, or an empty string.

    A session started by `message loop` does not get the loop's box, since its hooks would read the
    questions that the loop is to answer.
    """
    name = session.own_variable("MEMORYFS_BOX")
    return "" if name.lower() == os.getenv("AGENT_MAIL_PERSONA") else name


def mounted() -> Path:
    """Start the server if it is not running, and return the mount point."""
    mount = Path(places.mount_point())
    if not os.path.exists(mount / ".status"):
        command = [sys.argv[0], "mount"]
        os.environ["MEMORYFS_IN_SESSION"] = "1"  # Not every client marks its hooks' environment.
        # It may lose the race with another session's hook, so only the outcome counts.
        subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, check=False)
    return mount


def working_folder(payload: bytes) -> str:
    """Return the working folder that the hook's JSON names, or `/` if it names none."""
    with suppress(ValueError, LookupError, TypeError, AttributeError, RuntimeError):
        event: Any = json.loads(payload)
        return str(Path(event.get("cwd") or event["workspace_roots"][0]).resolve())
    return "/"


def export_mailbox(folder: str) -> None:
    """Set `$MAILBOX` for Claude Code's shell commands.

    A failure is ignored, since the session's instruction names the folder too.
    """
    if path := os.getenv("CLAUDE_ENV_FILE"):
        with suppress(OSError), open(path, "a") as file:
            file.write(f"export MAILBOX={shlex.quote(folder)}\n")
