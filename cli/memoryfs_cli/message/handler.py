"""Running a loop's handler, which may do anything, on one message."""

import os
import select
import shutil
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from memoryfs.base import linux

from ..client import NotFound, Refused
from ..client.files import utf8

LONGEST_OUTPUT = 8 << 20
SHOWN_ON_ERROR = 4096
GRACE_SECONDS = 2


class Outcome(NamedTuple):
    """The status and body of the reply that one run of a handler produced."""

    status: str
    body: bytes


class Handler:
    """The user's program that `message loop` runs on each message."""

    def __init__(self, argv: Sequence[str], timeout: float | None, quiet: bool) -> None:
        if not shutil.which(argv[0]):
            raise NotFound(f"cannot start {argv[0]}: it is not an executable file or on PATH")
        self.argv = argv
        self.timeout = timeout
        self.quiet = quiet

    def run(self, text: str, variables: Mapping[str, str]) -> Outcome:
        """Run the program with `text` as its input, then kill what is left of its process group."""
        output = bytearray()
        with self._start(text, variables) as process:
            assert process.stdout
            try:
                fault = self._collect(process.pid, process.stdout.fileno(), output)
                if fault:
                    process.stdout.close()
                    os.killpg(process.pid, signal.SIGTERM)
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(GRACE_SECONDS)
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
        if fault := fault or _fault(process.returncode, output):
            return Outcome("error", f"The handler {fault}.\n\n".encode() + output[-SHOWN_ON_ERROR:])
        return Outcome("done", bytes(output))

    def _start(self, text: str, variables: Mapping[str, str]) -> subprocess.Popen[bytes]:
        # A file rather than a pipe, so that a handler that never reads holds nothing up.
        with open(linux.memfd_create("question"), "w+b") as question:
            question.write(text.encode())
            question.seek(0)
            try:
                return subprocess.Popen(
                    self.argv,
                    stdin=question,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL if self.quiet else None,
                    env=os.environb | {utf8(name): utf8(text) for name, text in variables.items()},
                    start_new_session=True,  # Also out of reach of the terminal's Ctrl-C.
                )
            except OSError as error:
                advice = "check the file and its #! line"
                raise Refused(f"cannot start {self.argv[0]}: {error.strerror}; {advice}") from error

    def _collect(self, pid: int, pipe: int, output: bytearray) -> str | None:
        """Gather output until the handler exits, or say why it has to be ended.

        The end of the pipe is no guide, since a child left behind may hold it open.
        """
        deadline = time.monotonic() + (self.timeout or 1e9)
        exited = linux.pidfd_open(pid)
        watched = [pipe, exited]
        try:
            while (left := deadline - time.monotonic()) > 0:
                ready = select.select(watched, [], [], left)[0]
                if pipe in ready:
                    chunk = os.read(pipe, 1 << 16)
                    output += chunk
                    if not chunk:
                        watched.remove(pipe)
                    if len(output) > LONGEST_OUTPUT:
                        return f"printed more than {LONGEST_OUTPUT >> 20} MiB"
                elif ready:
                    return None
            return f"timed out after {self.timeout:g} s"
        finally:
            os.close(exited)


def _fault(status: int, output: bytearray) -> str | None:
    """Say how a handler that has exited failed, or return None if it succeeded."""
    if status < 0:
        return f"was killed by signal {-status}"
    if status > 0:
        return f"exited with status {status}"
    return None if output.decode("utf-8-sig", "replace").strip() else "printed nothing"
