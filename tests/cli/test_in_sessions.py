"""The commands inside an agent's session."""

import json
import uuid
from pathlib import Path

import pytest

from tests.cli.users import User, finish
from tests.harness import until

HOOK = Path(__file__).parents[2] / "plugin/hooks/hook.sh"


class Agent(User):
    """A Claude Code session, whose client is a process that only sleeps."""

    def __init__(self, fs, started=True):
        self.id, self.client = str(uuid.uuid4()), fs.spawn("sleep", "120")
        self.folder = fs.scratch / "shop"
        self.folder.mkdir(exist_ok=True)
        env = {"CLAUDE_CODE_SESSION_ID": self.id, "CLAUDE_PID": self.client.pid}
        super().__init__(fs, f"shop-{self.id[:8]}", env)
        if started:
            self.hook("SessionStart", source="startup")

    def hook(self, event, **fields):
        payload = {"hook_event_name": event, "session_id": self.id, "cwd": str(self.folder)}
        self(f"sh {HOOK} {event}", input=json.dumps(payload | fields), cwd=self.folder)


@pytest.fixture
def agent(fs):
    return Agent(fs)


def test_a_session_uses_its_own_box_and_its_projects_notes(fs, agent):
    assert agent("memory path") == f"{agent.box.path}\n"
    agent("memory write --project plan.md 'for tomorrow'")
    assert Agent(fs)("memory --project cat plan.md") == "for tomorrow\n"
    agent.fails(1, "memory cat --own plan.md")


def test_a_session_without_a_box_never_gets_the_humans(fs):
    agent = Agent(fs, started=False)
    agent.fails(2, "message inbox", env={"LOGNAME": "alice"})


def test_a_monitor_waits_for_its_box_and_listeners_end_with_the_session(fs, alice):
    agent = Agent(fs, started=False)
    monitor = agent.start("pager listen --monitor")
    agent.hook("SessionStart", source="startup")
    alice.box.send(agent.name, "hello", priority="interrupt")
    assert monitor.stdout.readline().startswith("1 unread")
    listener = agent.listen("pager listen", listeners=2)
    agent.client.kill()
    assert (finish(monitor)[0], finish(listener)[0]) == (0, 1)


def test_a_wait_ends_when_the_other_does_and_later_senders_are_warned(alice, agent):
    asker = alice.start(f"message ask {agent.name} ready? --timeout 0")
    until(agent.box.read)
    agent.hook("SessionEnd", reason="other")
    status, _, error = finish(asker)
    assert (status, f"{agent.name} has ended" in error) == (3, True)
    assert f"{agent.name} is dormant" in alice.run(f"message send {agent.name} hello").stderr
