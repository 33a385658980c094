"""A small process that starts the server again after a crash, or when it hangs."""

import signal
import subprocess
import sys
import time

from memoryfs.daemon import watchdog
from memoryfs.daemon.exit_status import CANNOT_START
from memoryfs.daemon.launcher import clear_dead_mount, server_command

_MOST_FAILED_STARTS = 3
_STEADY_SECONDS = 5  # A server that lived this long had started well.
_PAUSE_STEP = 0.02
_LONGEST_PAUSE = 0.5


def supervise(home: str, mount: str, lock: str, *options: str) -> int:
    """Keep a server running until it stops in good order or cannot start. Return the status."""
    failed_starts, pause = 0, 0.0
    while failed_starts < _MOST_FAILED_STARTS:
        started = time.monotonic()
        command = server_command("memoryfs", home, mount, lock, *options)
        server = subprocess.Popen(command, pass_fds=[int(lock)])
        signal.signal(signal.SIGTERM, lambda *_: _stop(server))  # noqa: B023
        watchdog.watch(server.pid, home, mount)
        status = server.wait()
        if status in (0, CANNOT_START):
            return status
        was_mounted = clear_dead_mount(mount)
        is_steady = time.monotonic() - started > _STEADY_SECONDS
        was_killed = status == -signal.SIGKILL
        failed_starts = 0 if was_killed or was_mounted or is_steady else failed_starts + 1
        pause = 0 if is_steady else min(_LONGEST_PAUSE, pause + _PAUSE_STEP)
        time.sleep(pause)
    return 1


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.terminate()  # The lock is the server's too, so `unmount` still waits for it.
    server.send_signal(signal.SIGCONT)
    sys.exit(0)


if __name__ == "__main__":
    sys.exit(supervise(*sys.argv[1:]))
