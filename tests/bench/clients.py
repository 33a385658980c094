"""What sits on top of the tree: the commands, the hook and an answerer."""

import json
import os
import subprocess
import sys
import time
import uuid
from functools import partial
from pathlib import Path

from memoryfs_cli.client import Box
from tests.bench.measure import cpu_percent, medians, ms, timed
from tests.bench.stores import BODY, Store

HOOK = Path(__file__).parents[2] / "plugin/hooks/hook.sh"
ID = r"\w{10}"

# What each must print. `{new}` is an unread message, `{own}` is one that the box sent.
COMMANDS = {
    "message send carol hello": ID,
    "message reply {new} hello": ID,
    "message correct {own} hello": ID,
    "message inbox": BODY,
    "message list": BODY,
    "message read": BODY,
    "message read {new}": BODY,
    "message tree {new}": BODY,
    "message tree": BODY,
    "message search ticket{n}": ID,
    "message mark {new} read": "",
    "message receipts {own}": "carol",
    "message who": "alice",
    "pager status": "unread",
    "pager listen": "1 unread",
    "pager watch": BODY,
    "memory write /memory/plan": "",
    "memory cat /memory/plan": BODY,
    "memory history /memory/plan": ID,
    "memory ls": "inbox",
    "memory search ticket{n}": ID,
}


def time_command(fs, command, expect):
    n = next(fs.numbers)
    new, own = fs.send("carol", "bob", BODY), fs.send("bob", "carol", BODY)
    (fs.scratch / "note").write_text(f"{BODY} {n}\n")
    if "search" in command:
        fs.wait_for_index()
    argv = command.format(new=new, own=own, n=n % 100).split()
    seconds = timed(argv, fs.env | {"MEMORYFS_BOX": "bob"}, expect, stdin=fs.scratch / "note")
    if command.startswith("message mark"):
        assert new not in (fs / "bob/unread/.list").read_text()
    if command.startswith("memory write"):
        assert (fs / "bob/memory/plan").read_text() == f"{BODY} {n}\n"
    fs.control("bob", f"read {new}")
    return seconds


def commands(bench):
    """Each command against a Python that only imports click, on a small and a large box."""
    stores = bench.store(100), bench.store(bench.large)
    for fs in stores:
        (fs / "carol").mkdir(exist_ok=True)
        fs.configure("turn_limit = 0")
        fs.wait_for_index()
    baseline = stores[0].trial(sys.executable, "-c", "import click")
    for command, expect in COMMANDS.items():
        trials = (partial(time_command, fs, command, expect) for fs in stores)
        small, large, floor = medians(max(3, bench.rounds // 3), *trials, baseline)
        what = " ".join(command.split()[:2]) + " ID" * command.endswith("{new}")
        ratio = max(small, large) / floor
        bench.row(f"{what}, time to click", ratio, "x", most=1.4, detail=f"click {ms(floor)}")
        bench.flat(what, small, large)


class Session:
    """A Claude Code session in bob's seat, as far as the hook can tell."""

    def __init__(self, fs):
        self.fs, self.id = fs, str(uuid.uuid4())
        self.env = fs.env | {
            "MEMORYFS_BOX": "bob",
            "CLAUDE_PID": str(os.getpid()),
            "CLAUDE_CODE_SESSION_ID": self.id,
        }
        self.time_hook("SessionStart", "bob", source="startup")

    def time_hook(self, event, expect, **fields):
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.fs.scratch)}
        file = self.fs.scratch / "payload"
        file.write_text(json.dumps(payload | fields))
        return timed(["sh", HOOK, event], self.env, expect, stdin=file)

    def time_silence(self):
        return self.time_hook("PostToolBatch", r"\A\Z")

    def time_delivery(self):
        def delivered(text):
            self.context = json.loads(text)["hookSpecificOutput"]["additionalContext"]
            return BODY in self.context

        self.fs.send("alice", "bob", BODY)
        return self.time_hook("PostToolBatch", delivered)


def hook(bench):
    """The hook that runs after every tool call."""
    sessions = Session(bench.store(100)), Session(bench.store(bench.large))
    small, large = medians(bench.rounds, *(session.time_silence for session in sessions))
    bench.row("hook with no mail", max(small, large) * 1000, "ms", most=5)
    bench.flat("hook with no mail", small, large)
    delivering = medians(bench.rounds, *(session.time_delivery for session in sessions))
    bench.flat("hook with mail", *delivering)
    around = len(sessions[0].context) - len(BODY)
    bench.row("context around a one-line message", around, "chars", most=400)
    for session in sessions:
        session.time_hook("SessionEnd", "", reason="other")


def loop(bench):
    """`message loop -- cat`, asked through the client library."""

    def time_answer():
        started = time.perf_counter()
        (reply,) = alice.ask("bob", BODY, timeout=10)
        seconds = time.perf_counter() - started
        assert BODY in reply["body"]
        time.sleep(0.01)
        return seconds

    with Store() as fs:
        fs.start("alice", "bob")
        alice = Box(str(fs / "alice"))
        argv = ("message", "loop", "--quiet", "--", "cat")
        answerer = fs.spawn(*argv, env={"MEMORYFS_BOX": "bob"}, stdout=subprocess.DEVNULL)
        (seconds,) = medians(3 * bench.rounds, time_answer)
        bench.row("question answered by a loop", seconds * 1000, "ms", most=10)
        time.sleep(0.2)
        bench.row("CPU of an idle loop", cpu_percent(answerer.pid, 2), "%", most=0)
