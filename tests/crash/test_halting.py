"""The server is killed before each change that a reservation, a halt or a resume makes."""

import json
import os

import pytest

from tests.crash.test_every_step import MOST_STEPS, attempt, either
from tests.crash.tools import control, faults
from tests.support.agent import Agent, members, status
from tests.support.tool_calls import before_tool, edit, reason


class Reserving:
    """Two paths are reserved together, or not at all."""

    least_steps = 1

    def __init__(self, fs):
        self.fs, self.holder, self.other = fs, Agent(fs).start(), Agent(fs).start()

    def prepare(self):
        control(self.fs, self.holder.box, "release")

    def act(self):
        control(self.fs, self.holder.box, "reserve a b")

    def check(self, acknowledged):
        records = map(json.loads, (self.fs / "shop/reserved.json").read_text().splitlines())
        happened = either([record["path"] for record in records], [], ["a", "b"])
        assert happened == bool(edit(self.other, "b")) == acknowledged


class Halting:
    """A session that starts in a halted project is halted, however far its start has come."""

    least_steps = 4

    def __init__(self, fs):
        self.fs = fs
        Agent(fs).start()
        fs.run("memoryfs", "halt", "shop").check_returncode()

    def prepare(self):
        self.agent = Agent(self.fs)

    def act(self):
        caller = {"client": "claude", "pid": str(self.agent.process.pid)}
        caller["root"] = str(self.agent.folder)
        request = f"{json.dumps(caller)}\n{json.dumps(self.agent.payload('SessionStart'))}"
        try:
            with open(self.fs / ".hook", "r+b", buffering=0) as door:
                door.write(request.encode())
                door.read()
        finally:
            assert "halted" in reason(before_tool(self.agent))

    def check(self, acknowledged):
        assert "halted" in reason(before_tool(self.agent))
        assert self.agent.start().state == "halted"
        assert self.agent.box in members(self.fs, "shop")


class Resuming:
    """A session that a halt stopped gets exactly one notice after the resume."""

    least_steps = 3

    def __init__(self, fs):
        self.fs, self.agent = fs, Agent(fs).start()

    def prepare(self):
        self.agent.context("UserPromptSubmit")
        self.agent.context()
        self.fs.run("memoryfs", "halt", "--all").check_returncode()
        assert before_tool(self.agent) and self.agent.state == "halted"
        assert self.agent.box in members(self.fs, "shop")
        assert status(self.fs, self.agent.box)["notices"] == 0

    def act(self):
        self.fs.run("memoryfs", "resume", "--all").check_returncode()
        os.listdir(self.fs / self.agent.box / "inbox")  # This look comes after the server's work.

    def check(self, acknowledged):
        assert before_tool(self.agent) is None
        assert self.agent.state == "idle"
        assert status(self.fs, self.agent.box)["notices"] == 1


@pytest.mark.parametrize("kind", [Reserving, Halting, Resuming], ids=lambda kind: kind.__name__)
def test_a_crash_at_any_step(fs, meddler, kind):
    case = kind(fs)
    for step in range(1, MOST_STEPS):
        case.prepare()
        with meddler.ordering("die-at", step):
            acknowledged = attempt(fs, case)
            fs.kill()
        change = meddler.last_words()
        print(f"step {step}: killed before {change}")
        fs.mount()
        case.check(acknowledged)
        if not change:
            break
    assert not change, "the operation has more steps than were tried"
    assert step > kind.least_steps
    assert faults(fs) == []
