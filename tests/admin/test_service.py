"""The systemd unit. `systemctl` is a stand-in, so that no test touches a real manager."""

import os
import shlex
import signal

import pytest

from tests.harness import BIN, Mount, until
from tests.support.tools import needs


@pytest.fixture
def user():
    user = Mount()
    user.unit = user.scratch / ".config/systemd/user/memoryfs.service"
    user.calls = user.scratch / "calls"
    systemctl = user.scratch / "systemctl"
    systemctl.write_text('#!/bin/sh\necho "$*" >> ~/calls; echo "$FAULT" >&2; [ -z "$FAULT" ]\n')
    systemctl.chmod(0o755)
    user.env["PATH"] = f"{user.scratch}:{user.env['PATH']}"
    yield user
    user.close()


@needs("systemd-analyze")
@pytest.mark.parametrize("home", ["plain", 'a 100%q "odd" \\ $HOME\nname é'])
def test_systemd_accepts_the_unit(user, home):
    program = user.scratch / "my 100% bin/memoryfs"
    program.parent.mkdir()
    program.symlink_to(BIN / "memoryfs")
    user.run(program, "install-service", env={"MEMORYFS_HOME": user.scratch / home})
    verify = ["systemd-analyze", "--user", "verify", user.unit]
    done = user.run(*verify, env={"XDG_RUNTIME_DIR": user.scratch})
    assert done.returncode == 0 and "memoryfs.service" not in done.stderr, done.stderr
    dump = user.run(*verify, env={"XDG_RUNTIME_DIR": user.scratch, "SYSTEMD_LOG_LEVEL": "debug"})
    assert f"Environment: MEMORYFS_HOME={user.scratch / home}\n" in dump.stdout


def test_install_and_uninstall(user):
    printed = user.run("memoryfs", "install-service", "--print", "--allow-other").stdout
    assert "--foreground --allow-other\n" in printed
    assert not user.unit.exists() and not user.calls.exists()
    assert user.run("memoryfs", "install-service", "--allow-other").returncode == 0
    assert user.unit.read_text() == printed
    assert user.run("memoryfs", "uninstall-service").returncode == 0
    assert not user.unit.exists()
    assert user.run("memoryfs", "uninstall-service").stdout == "no service is installed\n"
    assert user.calls.read_text().splitlines() == [
        "--user enable memoryfs.service",
        "--user restart memoryfs.service",
        "--user disable --now memoryfs.service",
        "--user daemon-reload",
    ]


def test_without_a_manager_it_says_so_and_can_be_undone(user):
    done = user.run("memoryfs", "install-service", env={"FAULT": "Failed to connect to bus"})
    assert done.returncode == 1 and "Failed to connect to bus; where no systemd" in done.stderr
    done = user.run(BIN / "memoryfs", "uninstall-service", env={"PATH": user.scratch / "none"})
    assert "there is no systemctl" in done.stderr and not user.unit.exists()


def test_the_units_commands_take_over_recover_and_stop(user):
    lines = user.run("memoryfs", "install-service", "--print").stdout.splitlines()
    unit = dict(line.split("=", 1) for line in lines if line.startswith("Exec"))

    def start():
        assert user.run(*shlex.split(unit["ExecStartPre"])).returncode == 0
        server = user.spawn(*shlex.split(unit["ExecStart"]))
        until(lambda: os.path.exists(user / "README"))
        assert user.pid == server.pid
        return server

    user.run("memoryfs", "mount")
    start().kill()
    server = start()
    server.send_signal(signal.SIGTERM)
    assert server.wait() == 0 and not user.attached
