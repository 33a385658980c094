"""Finding out whether a mount is there and its server answers, without hanging on it."""

import errno
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

from memoryfs.base.mounts import mounted_at
from memoryfs.base.refusal import Refusal

PATIENCE_SECONDS = 3
_PRINT_FILE = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"


class NoAnswer(Refusal):
    """The tree is mounted, and its server is alive but silent."""

    def __init__(self, mount: str, stopped_pid: int = 0) -> None:
        self.symptom = f"the server at {mount} has not answered for {PATIENCE_SECONDS} s"
        if stopped_pid:
            self.symptom = f"the server at {mount} (pid {stopped_pid}) was stopped by a signal"
        advice = "run `memoryfs unmount && memoryfs mount`"
        super().__init__(errno.ETIMEDOUT, f"{self.symptom}; {advice}")


def is_mounted(mount: str) -> bool:
    """Whether the kernel has a memoryfs here, live or dead. The server is not asked."""
    return mounted_at(mount) is not None


def status(mount: str) -> dict[str, Any] | None:
    """Read the tree's `.status`. Gives None if no live tree is there, and raises `NoAnswer`."""
    if not is_mounted(mount):
        return None
    # A subprocess reads, since no process can exit while a server holds one of its requests.
    reader = subprocess.Popen(
        [sys.executable, "-IS", "-c", _PRINT_FILE, f"{mount}/.status"],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    try:
        text, _ = reader.communicate(timeout=PATIENCE_SECONDS)
    except subprocess.TimeoutExpired:
        reader.kill()
        raise NoAnswer(mount) from None
    found: dict[str, Any] | None = None if reader.returncode else json.loads(text)
    return found


def process_state(pid: int) -> str:
    """Return the letter that `ps` shows for a process's state; empty if it is gone."""
    try:
        return chr(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2][0])
    except OSError:
        return ""


def is_stopped(pid: int) -> bool:
    """Whether a signal such as SIGSTOP has suspended the process."""
    return process_state(pid) == "T"
