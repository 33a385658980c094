"""A scratch home with a real mount, for the tests, the benchmark and the soak."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path

from memoryfs.base.settings import Settings
from memoryfs.daemon.launcher import Server
from memoryfs.search.recall import model_files

BIN = Path(sys.executable).parent
COMMAND_TIMEOUT = 60

# What would tie a command to the agent, the mail or the settings of whoever runs the tests.
INHERITED = re.compile(
    r"(MEMORYFS|CLAUDE|ANTHROPIC|CODEX|COPILOT|CURSOR|GEMINI|AGENT_MAIL|NOTMUCH|XDG_|TMUX).*"
    r"|MAIL(BOX|DIR)?"
)
COMPLAINT = re.compile(r"\b(WARNING|ERROR|CRITICAL)\b")


def until(predicate, timeout=10):
    """Return the first true value of `predicate()`; fail if none comes in time."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := predicate()):
        assert time.monotonic() < deadline, f"still false after {timeout} s: {predicate}"
        time.sleep(pause)
        pause = min(pause * 1.5, 0.03)
    return value


def real_model():
    """The folder of the default model, which `memoryfs model` fetches; None if it is not here."""
    with contextlib.suppress(model_files.NoModel):
        return Path(model_files.locate(Settings().recall_model).tokenizer).parent


def family(pid):
    """A process and all its descendants."""
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return [pid, *(member for child in children for member in family(child))]


def kill_group(process):
    """Kill a child and, if it leads a process group, all that it started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.kill()


class Mount:
    """A user with an empty `$HOME` (`scratch`), whose `~/.memoryfs` is `home`.

    As a context manager it mounts, and afterwards leaves no process, mount or file behind.
    Recall ranks by words, unless `model` gives this user the real model cache.
    """

    def __init__(self, model=False):
        # Not under pytest's tmp_path, whose clean-up would walk into a mount that was left over.
        self.scratch = Path(tempfile.mkdtemp(prefix="memoryfs-")).resolve()
        self.home = self.scratch / ".memoryfs"
        self.mnt = self.home / "mnt"
        self.env = {
            **{name: value for name, value in os.environ.items() if not INHERITED.fullmatch(name)},
            "HOME": str(self.scratch),
            "MEMORYFS_HOME": str(self.home),
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "HF_HUB_CACHE": model_files.hub_cache() if model else str(self.scratch / "models"),
        }
        self.server = None
        self.check_store = True  # A test that leaves the home broken on purpose turns this off.
        self._children = []
        self._expected_logs = []

    def __enter__(self):
        try:
            self.mount()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *_):
        self.close()

    def __truediv__(self, path):
        return self.mnt / path

    # Processes

    def sh(self, script, shell="bash", check=True, input=None):
        """Run a script in the root of the mount and return its output."""
        done = self.run(*shell.split(), "-c", script, input=input, cwd=self.mnt)
        assert not (check and done.returncode), f"{script!r} gave {done.returncode}: {done.stderr}"
        return done.stdout

    def run(self, *argv, input=None, env=None, timeout=COMMAND_TIMEOUT, **popen):
        """Run a command to its end, in text mode unless `text=False`. See `spawn`."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        if input is not None:
            options["stdin"] = subprocess.PIPE
        process = self.spawn(*argv, env=env, **options | popen)
        stdout, stderr = process.communicate(input, timeout)
        return subprocess.CompletedProcess(argv, process.returncode, stdout, stderr)

    def spawn(self, *argv, env=None, **popen):
        """Start a command in `scratch`; it is killed at the end, with its children.

        `env` is laid over `self.env`, and a value of None removes a variable.
        """
        process = self._start(argv, env, **popen)
        self._children.append(process)
        return process

    def _start(self, argv, env=None, **popen):
        variables = {k: str(v) for k, v in (self.env | (env or {})).items() if v is not None}
        defaults = {"cwd": self.scratch, "stdin": subprocess.DEVNULL}
        if "process_group" not in popen:
            defaults["start_new_session"] = True
        return subprocess.Popen([str(word) for word in argv], env=variables, **defaults | popen)

    # Mail

    def send(self, sender, name, text):
        """Write `sender/outbox/name`, wait for the disk and return the id."""
        data = memoryview(text.encode() if isinstance(text, str) else text)
        fd = os.open(self / sender / "outbox" / name, os.O_RDWR | os.O_CREAT | os.O_TRUNC, 0o600)
        try:
            while data:
                data = data[os.write(fd, data) :]
            return os.read(fd, 100).decode().strip()
        finally:
            os.close(fd)

    def records(self, folder):
        """The records of a folder of messages, newest first."""
        return [json.loads(line) for line in (self / folder / ".json").read_bytes().splitlines()]

    def drop(self, box, raw):
        """Deliver as an MTA would and return the file's path. It shows a moment later."""
        maildir = self.home / "boxes" / box
        name = f"{int(time.time())}.{uuid.uuid4().hex}.test"
        (maildir / "tmp" / name).write_bytes(raw)
        os.utime(maildir / "tmp" / name, ns=(time.time_ns(),) * 2)  # The kernel's clock is coarse.
        return (maildir / "tmp" / name).rename(maildir / "new" / name)

    # The server

    def configure(self, toml):
        """Replace `config.toml`. A running server sees that at once, but for a new `domain`."""
        self.home.mkdir(mode=0o700, exist_ok=True)
        (self.home / "config.toml").write_text(toml)
        if self.running and re.search(r"^\s*domain\b", toml, re.MULTILINE):
            self.unmount()
            self.mount()

    @property
    def pid(self):
        return json.loads((self / ".status").read_bytes())["pid"]

    @property
    def running(self):
        """Whether the server that `mount` started is alive."""
        return self.server is not None and self.server.poll() is None

    @property
    def attached(self):
        """Whether the kernel has a mount here, live or dead. Asking never blocks."""
        return f" {self.mnt} " in Path("/proc/self/mounts").read_text()

    def mount(self, *wrapper, env=None, timeout=COMMAND_TIMEOUT):
        """Start the server, under a command such as `strace` if given, and wait for the tree."""
        output = self.scratch / "server.out"
        with output.open("w") as sink:
            argv = [*wrapper, BIN / "memoryfs", "mount", "--foreground"]
            self.server = self._start(argv, env, stdout=sink, stderr=sink)
        until(lambda: os.path.exists(self / ".status") or not self.running, timeout)
        assert self.running, f"the server did not start: {output.read_text()}{self.log()}"

    def unmount(self):
        """Stop the server in good order, whoever started it."""
        if self.running:
            with contextlib.suppress(OSError):
                os.kill(self.pid, signal.SIGTERM)
            self.server.wait(COMMAND_TIMEOUT)
        if self.attached:
            self.run("memoryfs", "unmount")

    def kill(self):
        """Crash the server. The dead mount stays until the next `mount`."""
        if self.server:
            kill_group(self.server)
            self.server.wait()

    def log(self):
        path = self.home / "logs" / "server.log"
        return path.read_text(errors="replace") if path.exists() else ""

    def expect_log(self, regex):
        """Allow the warnings and errors in the server's log that match."""
        self._expected_logs.append(regex)

    # The end of a test

    def verify(self):
        """Fail if the store is inconsistent or the server complained unexpectedly."""
        for child in self._children:
            kill_group(child)
        if self.check_store and self.home.exists():
            if self.attached and not os.path.exists(self / ".status"):
                self.mount()  # After a crash a store only has to be whole once it has recovered.
            if self.running:  # Starting a command would be a fifth of a short test.
                assert Server(str(self.home), str(self.mnt)).request("check") == []
            else:
                done = self.run("memoryfs", "check")
                assert done.returncode == 0, f"the store has faults:\n{done.stdout}{done.stderr}"
        self.unmount()
        complaints = [
            line
            for line in self.log().splitlines()
            if COMPLAINT.search(line) and not any(re.search(r, line) for r in self._expected_logs)
        ]
        assert not complaints, f"the server logged {complaints}:\n{self.log()[-4000:]}"

    def close(self):
        # The server goes first, since a process that waits for it cannot be killed.
        self.kill()
        for child in self._children:
            kill_group(child)
            with contextlib.suppress(OSError), child:  # Closes its pipes and reaps it.
                pass
        if self.attached:
            self.run("memoryfs", "unmount")
        if self.attached:
            self.run("fusermount3", "-uz", self.mnt)
        if not self.attached:
            shutil.rmtree(self.scratch, ignore_errors=True)
