"""`memoryfs restart`, and this version's commands and hooks on the first release's server."""

import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from memoryfs.base.mounts import mounted_at
from tests.crash.tools import as_root, server_pid
from tests.harness import Mount, until
from tests.support.agent import Agent
from tests.support.tools import bodies, status

FIRST_RELEASE = "f638ecb"
# A stand-in for systemd, which runs the unit's two commands and knows its main process.
SYSTEMCTL = """#!/bin/sh
case $2 in
show) cat ~/main-pid ;;
restart)
    memoryfs unmount
    memoryfs mount --foreground >/dev/null 2>&1 &
    echo $! >~/main-pid ;;
esac
"""


@pytest.fixture
def user():
    with closing(Mount()) as user:
        yield user
        user.verify()


@pytest.fixture
def released(user):
    """The variables with which a command is that of the first release."""
    folder = user.scratch / "released"
    folder.mkdir()
    export = ["git", "-C", Path(__file__).parents[2], "archive", FIRST_RELEASE, "memoryfs", "cli"]
    done = subprocess.run(export, capture_output=True)
    if done.returncode:
        pytest.skip(f"needs the commit {FIRST_RELEASE}; run `git fetch --unshallow`")
    subprocess.run(["tar", "-x", "-C", folder], input=done.stdout, check=True)
    return {"PYTHONPATH": f"{folder}:{folder}/cli"}


def test_an_upgrade_under_a_running_session_monitor_and_loop(user, released):
    user.run("memoryfs", "mount", env=released).check_returncode()
    assert (user.home / "format").read_text() == "1\n"
    for box in ("alice", "upper"):
        (user / box).mkdir()
    agent, pages = Agent(user).start(), user.scratch / "pages"
    with pages.open("w") as output:
        monitor = user.spawn(
            "pager", "listen", "--monitor", env=agent.env | released, stdout=output
        )
    loop = user.spawn("message", "--box", "upper", "loop", "--", "tr", "a-z", "A-Z", env=released)
    until(lambda: status(user, agent.box)["listening"] and status(user, "upper")["listening"], 30)

    for line, env in (
        ("message --box alice send upper hello", {}),
        ("message list", {"MEMORYFS_DIR": user / "alice"}),
        ("memory recall anything", agent.env),
        ("memoryfs halt --all", {}),
        ("memoryfs backup mail.tar.gz", {}),
        ("memoryfs status", {}),
        ("memoryfs mount", {}),
    ):
        done = user.run(*line.split(), env=env)
        assert "run `memoryfs restart`" in done.stderr and done.stderr.count("\n") == 1, line
        assert (done.returncode == 0) == (line == "memoryfs mount")
    assert "run `memoryfs restart`" in user.run("memoryfs", "doctor").stdout
    assert user.records("alice/sent") == [] and not list(user.home.glob("halt-*"))
    assert (user.home / "format").read_text() == "1\n"

    user.send("alice", agent.box, "before the restart")
    for event in ("PreToolUse", "StopFailure"):  # The old server knows neither.
        payload = f'{{"session_id": "{agent.id}", "hook_event_name": "{event}"}}'
        assert agent.feed(payload, event) is None
    assert "before the restart" in agent.context()
    agent.hook("Stop")

    old_pid = user.pid
    done = user.run("memoryfs", "restart")
    assert done.stdout == f"restarted at {user.mnt}\n" and "bind mounts" in done.stderr
    assert user.pid != old_pid and (user.home / "format").read_text() == "2\n"

    assert agent.whoami() == agent.box and agent.state == "idle"
    paged = pages.read_text()
    user.send("alice", agent.box, "after the restart")
    until(lambda: pages.read_text() != paged, 30)
    assert "after the restart" in agent.context("UserPromptSubmit")
    user.send("alice", "upper", "Expect: reply\n\nstill there?\n")
    until(lambda: user.records("alice/inbox"), 30)
    assert "STILL THERE?" in bodies(user, "alice")[0]
    assert monitor.poll() is None and loop.poll() is None
    user.run("memoryfs", "halt", "--all").check_returncode()
    assert "halted" in str(agent.feed(f'{{"session_id": "{agent.id}"}}', "PreToolUse"))


@as_root
def test_restart_keeps_the_options_and_the_place_and_spares_a_server_it_cannot_replace(user):
    user.mnt = user.scratch / "tree"
    elsewhere = {"MEMORYFS_MOUNT": user.mnt}
    user.run("memoryfs", "mount", "--allow-other", env=elsewhere).check_returncode()
    pid = user.pid
    (user.home / "config.toml").write_text("turn_limit = many")
    user.expect_log("keeping the earlier settings")
    assert "config.toml" in user.run("memoryfs", "restart").stderr and user.pid == pid
    (user.home / "config.toml").unlink()

    user.run("memoryfs", "restart").check_returncode()

    assert user.pid != pid and mounted_at(str(user.mnt)).allows_others
    user.env |= elsewhere


def test_restart_leaves_a_server_of_systemd_to_systemd(user):
    def main_pid():
        return int((user.scratch / "main-pid").read_text())

    (user.scratch / "systemctl").write_text(SYSTEMCTL)
    (user.scratch / "systemctl").chmod(0o755)
    user.env["PATH"] = f"{user.scratch}:{user.env['PATH']}"
    user.run("memoryfs", "install-service").check_returncode()
    first = until(lambda: server_pid(user), 30)

    user.run("memoryfs", "restart").check_returncode()
    assert user.pid == main_pid() != first and not mounted_at(str(user.mnt)).allows_others

    user.run("memoryfs", "unmount")
    assert user.run("memoryfs", "restart").stdout == f"mounted at {user.mnt}\n"
    assert user.pid != main_pid()


def test_two_restarts_at_once_both_succeed(user):
    user.run("memoryfs", "mount").check_returncode()
    both = [user.spawn("memoryfs", "restart") for _ in range(2)]
    assert [each.wait(60) for each in both] == [0, 0] and user.pid
