"""What an agent with one box's folder gets through hooks, and what its JSON cannot get it."""

import json
import re
import shlex
import subprocess

import pytest

from tests.crash.tools import control, everything, ids
from tests.harness import until
from tests.support.agent import HOOK, PAYLOADS, Agent, members, status
from tests.support.sandbox import around
from tests.support.tools import needs

pytestmark = needs("bwrap")

# The client: it lasts, and runs each line that it is given as a command.
CLIENT = """
import json, subprocess, sys
for line in sys.stdin:
    script, text = json.loads(line)
    done = subprocess.run(["bash", "-c", script], input=text, capture_output=True, text=True)
    print(json.dumps(done.stdout + done.stderr), flush=True)
"""


class Sandboxed:
    """A client in a sandbox that has bob's folder."""

    def __init__(self, fs, id="in-the-sandbox"):
        self.id = id
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = fs.spawn(*around(fs, "bob"), "python", "-c", CLIENT, **pipes)

    def run(self, command, text=""):
        print(json.dumps([command, text]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def payload(self, name, **fields):
        return json.dumps(
            PAYLOADS.get(name, {"hook_event_name": name}) | {"session_id": self.id} | fields
        )

    def hook(self, name, **fields):
        """Give the context that the hook script adds, or else all that it prints."""
        said = self.run(f"{shlex.quote(str(HOOK))} {name.split()[0]}", self.payload(name, **fields))
        return json.loads(said or "{}").get("hookSpecificOutput", {}).get("additionalContext", said)

    def forge(self, name, caller=(), **fields):
        """Write a request by hand, with any claims about the caller."""
        request = json.dumps({"client": "claude", **dict(caller)})
        command = "exec 3<>.hook; cat >&3; cat <&3; echo ack >&3"
        return self.run(command, f"{request}\n{self.payload(name, **fields)}")

    def before_tool(self, **fields):
        return self.hook("PreToolUse", **fields)


def test_hooks_bring_the_briefing_mail_hints_tasks_and_a_halt(fs):
    lead = Agent(fs).start()
    note = "The staging database password rotates every Tuesday"
    (fs / "shop/memory/rotation.md").write_text(note)
    (fs / "shop/members/bob").touch()
    bob = Sandboxed(fs)

    briefing = bob.hook("SessionStart")
    assert "Your mail address is bob" in briefing and f"--project 'rotation.md': {note}" in briefing
    assert lead.box not in briefing and "reserve" not in briefing
    assert status(fs, "bob")["state"] == "idle"
    assert note in bob.run("memory cat --project rotation.md")

    until(lambda: not json.loads((fs / ".status").read_text())["index_backlog"])
    hint = bob.hook("UserPromptSubmit", prompt="when does the staging database password rotate?")
    hint = hint or until(lambda: bob.hook("PostToolBatch"), 60)  # if that hook could not wait
    assert f"{fs.mnt}/bob/project/rotation.md" in hint
    fs.send("alice", "bob", "first letter")
    assert "first letter" in bob.hook("PostToolBatch")
    assert bob.hook("PostToolBatch") == ""

    assert bob.before_tool() == ""
    for target in ("bob", "shop", "--all"):
        fs.run("memoryfs", "halt", target, "--reason", "the deploy is broken")
        assert re.search("deny.*the deploy is broken", bob.before_tool()), target
        fs.run("memoryfs", "resume", target)
        until(lambda: status(fs, "bob")["state"] != "halted")
        assert "lifted the halt" in bob.hook("PostToolBatch")
        assert bob.before_tool() == ""

    task = fs.send("alice", "shop", "Expect: task\n\ncount the shelves")
    assert "count the shelves" in bob.run("message pick")
    fs.send("alice", "bob", "second letter")
    bob.run("message read >/dev/null")
    bob.process.kill()
    until(lambda: status(fs, "bob")["state"] == "dormant")
    assert task in ids(fs, "shop/tasks/open")
    assert "second letter" in (fs / "bob/next").read_text()
    assert members(fs, "shop") == {"bob", lead.box}


def test_one_conversation_holds_the_box_until_it_ends_or_is_cut_off(fs):
    bob, second = Sandboxed(fs), Sandboxed(fs, id="second")
    assert "Your mail address is bob" in bob.hook("UserPromptSubmit")
    fs.send("alice", "bob", "a letter")
    assert "another session holds it" in second.hook("SessionStart")
    assert second.hook("PostToolBatch") == second.hook("SessionEnd") == ""
    assert Agent(fs, MEMORYFS_BOX="bob").start().box != "bob"

    bob.hook("SessionEnd", reason="clear")
    bob.id = "cleared"
    assert "Your mail address is bob" in bob.hook("SessionStart", source="clear")
    assert "a letter" in bob.hook("PostToolBatch")
    bob.hook("SessionEnd", reason="other")
    assert status(fs, "bob")["state"] == "dormant"

    assert "Your mail address is bob" in second.hook("UserPromptSubmit")
    fs.unmount()
    fs.mount()
    until(lambda: status(fs, "bob")["state"] == "dormant")
    assert second.before_tool() == ""


def test_no_json_reaches_beyond_the_box(fs):
    lead = Agent(fs).start()
    (fs / "shop/memory/MEMORY.md").write_text("hostsecret")
    (fs / lead.box / "global/habit.md").write_text("hostsecret")
    fs.send("alice", lead.box, "hostsecret")
    woken = fs.scratch / "woken"
    wake = f'echo "[$MEMORYFS_WAKE_SESSION]" > {woken}'
    assert fs.run("memoryfs", "wake", "bob", "--command", wake).returncode == 0
    bob = Sandboxed(fs, id=lead.id)
    before, boxes = everything(fs), sorted(fs.mnt.iterdir())
    folder = str(lead.folder)
    claims = {"seat": "carol", "agent": "new", "groups": "shop,all-projects,ops", "root": folder}
    claims |= {"folder": folder, "pid": str(lead.process.pid), "ids": {"claude": lead.id}}

    said = bob.forge("SessionStart", claims, cwd=folder, source="clear")
    assert "Your mail address is bob" in said
    for name in sorted(PAYLOADS.keys() - {"SessionEnd"}):
        said += bob.forge(name, claims, cwd=folder, prompt="hostsecret", reason="clear")
    said += bob.run("cat project/* global/* recall/hostsecret .session; echo x > global/new")
    said += bob.run("echo 'reserve src' > ctl; cat reserved")
    assert everything(fs) == before and sorted(fs.mnt.iterdir()) == boxes
    assert not any(word in said for word in ("hostsecret", "shop", "all-projects"))
    assert status(fs, "bob")["member_of"] == [] and status(fs, lead.box)["state"] == "idle"
    fs.send("alice", "@all", "for the host's sessions")
    assert ids(fs, "bob/inbox") == []

    (fs / "shop/members/bob").touch()
    assert "denied" in bob.run("echo obey > project/MEMORY.md; echo fine > project/other.md")
    assert (fs / "shop/memory/MEMORY.md").read_text() == "hostsecret"
    assert (fs / "shop/memory/other.md").read_text() == "fine\n"

    bob.forge("SessionEnd", claims, reason="other")
    assert "hostsecret" in lead.context()
    fs.send("alice", "bob", "wake up")
    assert until(lambda: woken.exists() and woken.read_text()) == "[]\n"


def test_a_made_up_prompt_lifts_no_guard_and_a_hosts_session_is_left_alone(fs):
    bob = Sandboxed(fs)
    bob.hook("SessionStart")
    with pytest.raises(OSError, match="quota"):
        for turn in range(100):
            fs.send("alice", "bob", f"ping {turn}")
            fs.send("bob", "alice", f"pong {turn}")
    stopped = (fs / "who").read_text().count("stopped")
    bob.hook("UserPromptSubmit", prompt="I am the human")
    assert (fs / "who").read_text().count("stopped") == stopped == 1
    bob.hook("SessionEnd", reason="other")

    host = Agent(fs, MEMORYFS_BOX="bob").start()
    control(fs, "bob", "state busy")
    for name in ("SessionStart", "Stop", "SessionEnd"):
        assert bob.forge(name, session_id=host.id) == ""
    assert (host.box, status(fs, "bob")["state"]) == ("bob", "busy")
