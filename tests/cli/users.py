"""The commands as their users run them."""

import json
import os
import pty
import re
import shlex
import termios
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE

from memoryfs_cli.client import Box
from tests.harness import until


class User:
    """Runs command lines as one box, and looks at that box through the library."""

    def __init__(self, fs, name, env=None):
        self.fs, self.name = fs, name
        self.env = {"MEMORYFS_BOX": name} if env is None else env
        self.box = Box(str(fs / name))

    def run(self, line, env=None, **options):
        return self.fs.run(*shlex.split(line), env=self.env | (env or {}), **options)

    def __call__(self, line, **options):
        done = self.run(line, **options)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, line, **options):
        return [json.loads(row) for row in self(f"{line} --json", **options).splitlines()]

    def fails(self, status, line, **options):
        """The one line of an error."""
        done = self.run(line, **options)
        assert (done.returncode, done.stdout) == (status, ""), done.stderr
        assert done.stderr.count("\n") == 1, done.stderr
        return done.stderr

    def start(self, line, env=None, **options):
        options = {"stdout": PIPE, "stderr": PIPE, "text": True} | options
        return self.fs.spawn(*shlex.split(line), env=self.env | (env or {}), **options)

    def listen(self, line, listeners=1, **options):
        """Start a command, and return once it is listening."""
        process = self.start(line, **options)
        # The count alone will not do: a monitor counts twice for a moment after each page.
        until(lambda: is_listening(process) and self.box.status()["listening"] >= listeners)
        return process

    def bodies(self, folder="inbox"):
        return [self.box.message(record["id"])["body"] for record in self.box.records(folder)][::-1]


class Terminal:
    """Runs a command line on a terminal 80 columns wide."""

    def __init__(self, fs):
        self.fs = fs

    def __call__(self, line, **env):
        screen, tty = pty.openpty()
        termios.tcsetwinsize(tty, (24, 80))
        env = {"TERM": "xterm", "NO_COLOR": None, "VISUAL": None} | env
        process = self.fs.spawn(*shlex.split(line), env=env, stdin=tty, stdout=tty, stderr=tty)
        os.close(tty)
        shown = b""
        with suppress(OSError):  # EIO is how a terminal ends.
            while chunk := os.read(screen, 65536):
                shown += chunk
        os.close(screen)
        self.status = process.wait()
        return shown.decode().replace("\r\n", "\n")


def is_listening(process):
    """Whether the process has one of a box's files for listeners open."""
    with suppress(FileNotFoundError):  # It closed a file meanwhile.
        paths = map(os.readlink, Path(f"/proc/{process.pid}/fd").iterdir())
        return any(re.search(r"/mnt/[^/]+/\.?(doorbell|take|job)\b", path) for path in paths)
    return False


def finish(process):
    """The exit status, output and errors of a command that should be about to end."""
    stdout, stderr = process.communicate(timeout=20)
    return process.returncode, stdout, stderr


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
