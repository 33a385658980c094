"""What the scenarios need of a real client, and the part of it that is the same for all."""

import fcntl
import json
import platform
import shlex
import subprocess
import time

from tests.harness import until

MACHINE = {"x86_64": "x64", "aarch64": "arm64"}[platform.machine()]
KEY = "a-dummy-key-for-the-mock"
PATIENCE = 60


class Driver:
    """A user who has one client. Several drivers can share a home, a project and the mock.

    A subclass sets the attributes and writes the methods down to `delegate`.
    """

    name: str  # of the client in memoryfs, and of its command
    package: str  # on npm, with the version
    program: str  # a pattern for its executable, in node_modules
    # What it cannot do: "idle wake" or "ending a turn".
    lacks = frozenset()
    waiver = ()  # the options with which it runs any tool unasked
    ready = ""  # what its screen shows once it takes a prompt

    def configure(self):
        """Write its settings for the mock, and return the variables that it needs."""
        raise NotImplementedError

    def headless(self, prompt):
        """The arguments that run one turn and exit."""
        raise NotImplementedError

    def interactive(self):
        """The arguments that open it in a terminal."""
        return []

    def shell(self, command):
        """The model's step that runs a command."""
        raise NotImplementedError

    def write(self, path, text):
        """The model's step that makes a file with the editing tool."""
        raise NotImplementedError

    def delegate(self, child):
        """The model's steps that have a subagent play the script `child`, and wait for it."""
        raise NotImplementedError

    @classmethod
    def install(cls, cache):
        """Fetch the client unless it is cached, and give its executable."""
        folder = cache.mkdir(cls.package.rpartition("/")[2].replace("@", "-"))
        pattern = f"node_modules/{cls.program}"
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # Several workers may want it at once.
            if not any(folder.glob(pattern)):
                install = ["npm", "install", "--ignore-scripts", "--no-audit", "--prefix", folder]
                subprocess.run([*install, cls.package], check=True)
        return next(folder.glob(pattern))

    def __init__(self, fs, program, enter, api):
        self.fs, self.executable, self.api, self.script = fs, program, api, api.script
        self.project = fs.scratch / "Web Shop"
        for folder in (self.project, fs.scratch / "bin"):
            folder.mkdir(exist_ok=True)
        (fs.scratch / "bin" / self.name).symlink_to(program)
        variables = {
            "HOME": fs.scratch,
            "TMPDIR": fs.scratch,
            "PATH": f"{fs.scratch}/bin:{fs.env['PATH']}",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        } | self.configure()
        self.prefix = [*enter, "env", "-i", *(f"{k}={v}" for k, v in variables.items())]

    def save(self, path, content):
        """Write a file in the user's home: a text as it is, and anything else as JSON."""
        file = self.fs.scratch / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(content if isinstance(content, str) else json.dumps(content))

    def connect(self):
        """Do what the manual says."""
        done = self.fs.run(*self.prefix, "memoryfs", "install-hook", "--client", self.name)
        assert done.returncode == 0, done.stdout + done.stderr
        return self

    def close(self):
        self.tmux("kill-server")

    # Headless sessions

    def run(self, *arguments, seat="", status=0, variables=()):
        """Run the client to its end. A `status` of None accepts any."""
        command = [*self.prefix, f"MEMORYFS_BOX={seat}", *variables, self.name, *arguments]
        done = self.fs.run(*command, cwd=self.project, timeout=2 * PATIENCE)
        assert status in (None, done.returncode), done.stdout + done.stderr
        return done.stdout

    def play(self, *steps, about="", unasked=False, **options):
        """Run a session whose model takes these steps; give its requests.

        `about` is put into the prompt. Only with `unasked` may it do more than our rules allow.
        """
        script = self.script(*steps)
        arguments = self.headless(f"{about} {script.prompt}".strip())
        output = self.run(*arguments, *(self.waiver if unasked else ()), **options)
        assert script.requests, output
        return script.requests

    # Interactive sessions

    def tmux(self, *arguments):
        command = [*self.prefix, "tmux", "-S", self.fs.scratch / f"tmux-{self.name}", *arguments]
        return self.fs.run(*command, cwd=self.project).stdout

    def launch(self, *options):
        """Open the client in a terminal, and wait until it takes a prompt."""
        command = shlex.join([self.name, *self.interactive(), *options])
        self.tmux("new-session", "-d", "-x", 200, "-y", 50, command)
        self.until(lambda: self.ready in self.screen())

    def type(self, text):
        self.tmux("send-keys", "-l", text)
        self.until(lambda: text in self.screen())
        time.sleep(0.5)  # Some clients take an Enter that follows at once for part of a paste.
        self.tmux("send-keys", "Enter")

    def tell(self, box, *steps):
        """As `play`, in the interactive session."""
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
