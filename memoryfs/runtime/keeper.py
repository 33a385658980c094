"""A script that becomes a program, and leaves a keeper beside it in case the server dies.

Usage: keeper.py SERVER_PID LOCK_FD SECONDS PROGRAM [ARGUMENT]...

The keeper holds the lock for as long as the program lives, so that the next server starts no
second run. The program cannot hold it: what it leaves in the background would inherit it.
Every run waits for this script to start, so it imports next to nothing.
"""

import os
import signal
import sys
import time

GRACE_SECONDS = 2  # between SIGTERM and SIGKILL
_POLL_SECONDS = 0.05


class _Process:
    """A process that is watched through /proc, so that a later use of its pid does not matter."""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._stat = os.open(f"/proc/{pid}/stat", os.O_RDONLY)

    def is_alive(self) -> bool:
        try:
            return os.pread(self._stat, 4096, 0).rpartition(b")")[2].split()[0] != b"Z"
        except ProcessLookupError:
            return False


def _become(server_pid: str, lock: str, seconds: str, *argv: str) -> None:
    server, program = _Process(int(server_pid)), _Process(os.getpid())
    if not (child := os.fork()):
        try:
            os.setsid()
            if not os.fork():  # A second fork, so that the program has no child to wait for.
                _keep(server, program, time.monotonic() + float(seconds))
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    os.close(int(lock))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, which is inherited.
        signal.signal(number, signal.SIG_DFL)
    with open("/proc/self/environ", "rb") as file:  # Python adds to os.environ.
        environment = dict(each.split(b"=", 1) for each in file.read().split(b"\0") if each)
    os.execve(argv[0], argv, environment)


def _keep(server: _Process, program: _Process, deadline: float) -> None:
    """Wait for the program's end. Without a server, also take its output and hold its timeout."""
    output = os.open("/proc/self/fd/1", os.O_RDONLY | os.O_NONBLOCK)
    os.closerange(0, 3)
    while server.is_alive() and program.is_alive():
        time.sleep(_POLL_SECONDS)
    _drain(output, program, deadline)
    if program.is_alive():
        os.killpg(program.pid, signal.SIGTERM)
        _drain(output, program, time.monotonic() + GRACE_SECONDS)
        os.killpg(program.pid, signal.SIGKILL)


def _drain(output: int, program: _Process, deadline: float) -> None:
    while program.is_alive() and time.monotonic() < deadline:
        time.sleep(_POLL_SECONDS)
        try:
            os.read(output, 1 << 16)
        except BlockingIOError:
            continue


if __name__ == "__main__":
    try:
        _become(*sys.argv[1:])
    except OSError as error:
        sys.exit(f"could not start: {error}")
