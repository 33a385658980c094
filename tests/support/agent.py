"""A stand-in for a running client: a process, and the payloads that Claude Code 2.1.358 sent."""

import json
import re
import uuid
from pathlib import Path

HOOK = Path(__file__).parents[2] / "plugin/hooks/hook.sh"
PAYLOADS = json.loads(Path(__file__).with_name("claude_payloads.json").read_text())


def status(fs, box):
    return json.loads((fs / box / "status.json").read_text())


def members(fs, box):
    return {path.name for path in (fs / box / "members").iterdir()}


class Agent:
    def __init__(self, fs, folder="shop", id=None, **env):
        self.fs, self.id = fs, id or str(uuid.uuid4())
        self.folder = fs.scratch / folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.process = fs.spawn("sleep", "600")
        self.variables = {"TMPDIR": fs.scratch} | env | {"CLAUDE_PID": self.process.pid}

    @property
    def env(self):
        return self.variables | {"CLAUDE_CODE_SESSION_ID": self.id}

    def start(self, payload="SessionStart"):
        self.briefing = self.context(payload)
        self.box = re.search(r"Your mail address is ([a-z0-9_-]+)", self.briefing)[1]
        return self

    def payload(self, name, **fields):
        return PAYLOADS[name] | {"session_id": self.id, "cwd": str(self.folder)} | fields

    def hook(self, name, **fields):
        """Run the hook script on a recorded payload, and give its answer or None."""
        return self.feed(json.dumps(self.payload(name, **fields)), name.split()[0])

    def feed(self, text, *arguments):
        done = self.fs.run(HOOK, *arguments, input=text, env=self.env)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout) if done.stdout else None

    def context(self, name="PostToolBatch", **fields):
        """What the hook adds to the model's context."""
        answer = self.hook(name, **fields)
        if answer is None:
            return ""
        assert answer["hookSpecificOutput"]["hookEventName"] == name.split()[0]
        return answer["hookSpecificOutput"]["additionalContext"]

    def after(self, script, payload="PostToolBatch"):
        """Run a script as the Bash tool, and give what the hook after it adds."""
        done = self.fs.run("bash", "-c", script, env=self.env, cwd=self.fs / self.box)
        assert done.returncode == 0, done.stderr
        call = {"tool_name": "Bash", "tool_response": done.stdout.strip()}
        return self.context(payload, tool_calls=[call])

    def whoami(self, **env):
        """The box that commands in its shell use, or their complaint."""
        done = self.fs.run("memory", "path", env=self.env | env)
        return Path(done.stdout.strip()).name or done.stderr

    @property
    def state(self):
        return status(self.fs, self.box)["state"]

    def crash(self):
        self.process.kill()
        self.process.wait()
