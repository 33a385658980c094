"""The real Claude Code, in a network namespace where it can reach only the mock."""

import json
import os
import platform
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.client.mock_api import MockApi
from tests.harness import until

VERSION = "2.1.358"
REPOSITORY = Path(__file__).parents[2]
KEY = "a-dummy-key-for-the-mock"
PATIENCE = 60

# Runs in the new namespace, hands out a socket that listens there, and holds the namespace open.
KEEPER = """
import socket, subprocess
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
parent, listener = socket.socket(fileno=0), socket.create_server(("127.0.0.1", 0))
socket.send_fds(parent, [b"."], [listener.fileno()])
parent.recv(1)
"""


@pytest.fixture(scope="session")
def program(pytestconfig):
    folder = pytestconfig.cache.mkdir(f"claude-code-{VERSION}")
    machine = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
    path = folder / f"node_modules/@anthropic-ai/claude-code-linux-{machine}/claude"
    if not path.exists():
        install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder]
        subprocess.run([*install, f"@anthropic-ai/claude-code@{VERSION}"], check=True)
    return path


@pytest.fixture(scope="session")
def namespace():
    """The command that enters it, and the mock inside."""
    ours, theirs = socket.socketpair()
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", KEEPER]
    env = {"PATH": f"{os.environ['PATH']}:/usr/sbin:/sbin"}
    with subprocess.Popen(command, stdin=theirs, env=env) as keeper, ours:
        theirs.close()
        _, fds, _, _ = socket.recv_fds(ours, 1, 1)
        assert fds, "cannot make a network namespace: this needs unshare, ip and user namespaces"
        with MockApi(socket.socket(fileno=fds[0])) as api:
            yield ["nsenter", "-t", keeper.pid, "--user", "--net", "--preserve-credentials"], api
            api.shutdown()


@pytest.fixture
def unplugged(fs, program, namespace):
    """A user who has Claude Code, and has not told it about memoryfs yet."""
    client = Claude(fs, program, *namespace)
    yield client
    client.tmux("kill-server")


@pytest.fixture
def claude(unplugged):
    """The same user, after following the manual."""
    unplugged.run("plugin", "marketplace", "add", REPOSITORY)
    unplugged.run("plugin", "install", "memoryfs@memoryfs")
    unplugged.fs.run("memoryfs", "install-hook").check_returncode()
    return unplugged


class Claude:
    def __init__(self, fs, program, enter, api):
        self.fs, self.script = fs, api.script
        self.project = fs.scratch / "Web Shop"
        for folder in (self.project, fs.scratch / "bin", fs.scratch / ".claude"):
            folder.mkdir()
        (fs.scratch / "bin/claude").symlink_to(program)
        variables = {
            "HOME": fs.scratch,
            "TMPDIR": fs.scratch,
            "PATH": f"{fs.scratch}/bin:{fs.env['PATH']}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "ANTHROPIC_API_KEY": KEY,
            "ANTHROPIC_BASE_URL": api.url,
            "DISABLE_AUTOUPDATER": 1,
        }
        self.prefix = [*enter, "env", "-i", *(f"{k}={v}" for k, v in variables.items())]
        first_run_answers = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": [KEY[-20:]]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        (fs.scratch / ".claude.json").write_text(json.dumps(first_run_answers))
        # The mode that asks for every permission which no rule gives.
        settings = {"permissions": {"defaultMode": "default"}}
        (fs.scratch / ".claude/settings.json").write_text(json.dumps(settings))

    def run(self, *arguments, seat="", status=0):
        command = [*self.prefix, f"MEMORYFS_BOX={seat}", "claude", *arguments]
        done = self.fs.run(*command, cwd=self.project)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout

    def ask(self, *steps, options=(), seat="", denied=0):
        """Run a headless session whose model takes these steps; give its requests."""
        script = self.script(*steps)
        output = self.run("-p", script.prompt, "--output-format=json", *options, seat=seat)
        assert len(json.loads(output)["permission_denials"]) == denied, output
        return script.requests

    def tmux(self, *arguments):
        command = [*self.prefix, "tmux", "-S", self.fs.scratch / "tmux", *arguments]
        return self.fs.run(*command, cwd=self.project).stdout

    def open(self, *options):
        """Start an interactive session, and give its box once its monitor listens."""
        self.tmux("new-session", "-d", "-x", 200, "-y", 50, shlex.join(["claude", *options]))
        return self.until(lambda: [box["box"] for box in self.boxes() if box["listening"]])[0]

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.until(lambda: text in self.screen())
        self.tmux("send-keys", "Enter")

    def tell(self, box, *steps):
        """As `ask`, in the interactive session."""
        script = self.script(*steps)
        self.type(script.prompt)
        self.until(lambda: len(script.requests) > len(steps) and self.state(box) == "idle")
        return script.requests

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def boxes(self):
        return [json.loads(line) for line in (self.fs / "who.json").read_text().splitlines()]

    def state(self, box):
        return json.loads((self.fs / box / "status.json").read_text())["state"]

    def until(self, predicate):
        try:
            return until(predicate, PATIENCE)
        except AssertionError as error:
            raise AssertionError(f"{self.boxes()}\n{self.screen()}") from error
