"""A server that is alive and does not answer: nobody waits for ever, and it is replaced."""

import contextlib
import os
import signal
import subprocess

import pytest

from memoryfs.daemon.probe import NoAnswer, process_state
from memoryfs.daemon.watchdog import SILENT_SECONDS, WORKING_SECONDS, Silence
from tests.crash.tools import ids, server_pid
from tests.harness import Mount, until

# In the server: once the file `stall` exists, the next `statvfs` blocks the loop for good.
STALLING = """
import os, time
statvfs = os.statvfs
def stalling(path):
    if path.endswith(".memoryfs") and os.path.exists(stall := f"{path}/stall"):
        os.unlink(stall)
        time.sleep(1000)
    return statvfs(path)
os.statvfs = stalling
"""


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: process_state(pid) == "T")
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def run(fs, command):
    """The command must end well before the supervisor would come to its help."""
    return fs.run(*command.split(), timeout=SILENT_SECONDS / 2, stderr=subprocess.STDOUT)


def stall(fs):
    (fs.home / "stall").touch()
    fs.spawn("stat", "--file-system", fs.mnt, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    until(lambda: not (fs.home / "stall").exists())


def ready_to_stall(fs):
    (fs.scratch / "sitecustomize.py").write_text(STALLING)
    return {"PYTHONPATH": fs.scratch}


def test_commands_name_a_stopped_server_and_unmount_ends_it(supervised):
    fs = supervised
    id, pid = fs.send("alice", "bob", "kept"), fs.pid
    fs.run("memoryfs", "install-hook", "--client", "claude").check_returncode()
    with stopped(pid):
        for verb, status in {
            "status": 2,
            "mount": 2,
            "doctor": 1,
            "reindex": 1,
            "unmount": 0,
        }.items():
            done = run(fs, f"memoryfs {verb}")
            assert done.returncode == status, verb
            assert f"(pid {pid}) was stopped by a signal" in done.stdout, verb
        assert not fs.attached
    fs.mount()
    assert ids(fs, "bob/inbox") == [id]


def test_commands_name_a_stuck_server_and_unmount_kills_it(fs):
    fs.unmount()
    fs.mount(env=ready_to_stall(fs))
    stall(fs)
    commands = (
        "memoryfs status",
        "memoryfs doctor",
        "memoryfs session-start claude",
        "message ask bob there? --timeout 1",
    )
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for process in [fs.spawn(*command.split(), **output) for command in commands]:
        assert "has not answered" in process.communicate(timeout=SILENT_SECONDS)[0]
        assert process.returncode
    assert "has not answered for 3 s; it was killed" in run(fs, "memoryfs unmount").stdout
    assert not fs.attached


def test_a_silent_server_is_replaced_by_the_supervisor_and_ended_for_systemd(supervised):
    """One that is still starting is left alone. All three share one test, and so one wait."""
    fs, service, starting = supervised, Mount(), Mount()
    fs.expect_log("did not answer for 30 s")

    def is_replaced():
        with contextlib.suppress(NoAnswer):
            return server_pid(fs) not in (None, pid)

    with contextlib.closing(service), contextlib.closing(starting), stopped(pid := fs.pid):
        as_systemd = "sh", "-c", 'SYSTEMD_EXEC_PID=$$ exec "$@"', "sh"
        starting.home.mkdir()
        os.mkfifo(starting.home / "config.toml")  # Reading it holds up the start.
        slow = starting.spawn(*as_systemd, "memoryfs", "mount", "--foreground")
        service.mount(*as_systemd, env=ready_to_stall(service))
        stall(service)
        assert service.server.wait(2 * SILENT_SECONDS) == -signal.SIGKILL
        until(is_replaced, SILENT_SECONDS)
        with pytest.raises(subprocess.TimeoutExpired):
            slow.wait(2)
    assert fs.send("alice", "bob", "back") in ids(fs, "bob/inbox")
    assert "did not answer for 30 s" in fs.log()


@pytest.mark.parametrize(
    ("states", "borne"),
    [
        ("T", SILENT_SECONDS),
        ("S", SILENT_SECONDS),
        ("R", WORKING_SECONDS),
        ("D", WORKING_SECONDS),
        ("SSSSD", WORKING_SECONDS),
    ],
)
def test_a_server_that_works_is_given_longer(states, borne):
    silence = Silence()
    for second in range(borne):
        assert not silence.is_too_long
        silence.add_second(states[second % len(states)])
    assert silence.is_too_long
