"""`message seat`, with which a session takes a lasting box by name."""

from tests.support.agent import Agent, members, status
from tests.support.tool_calls import before_tool


def seat(agent, name):
    done = agent.fs.run("message", "seat", name, env=agent.env)
    return done.stderr if done.returncode else "taken"


def test_a_session_moves_to_a_seat_and_keeps_it(fs):
    Agent(fs, MEMORYFS_BOX="lead").start()
    agent = Agent(fs, MEMORYFS_BOX="lead", MEMORYFS_SUBSCRIBE="ops").start()
    fs.send("alice", "bob", "waiting at the seat")
    fs.send("alice", agent.box, "for the first address")

    assert "held by a live session" in seat(agent, "lead")
    assert "reserved" in seat(agent, "operator")
    assert "cannot name a box" in seat(agent, "../x")
    assert "unread mail" in seat(agent, "bob")
    assert "for the first address" in agent.context("UserPromptSubmit")
    assert [seat(agent, "Bob"), seat(agent, "bob")] == ["taken", "taken"]

    assert agent.whoami() == "bob"
    assert (members(fs, "shop"), members(fs, "ops")) == ({"lead", "bob"}, {"bob"})
    assert (status(fs, "bob")["state"], status(fs, agent.box)["unread"]) == ("busy", 0)
    fs.send("alice", agent.box, "a late answer")
    shown = agent.context()
    assert "Your mail address is bob" in shown
    assert "waiting at the seat" in shown and "a late answer" in shown

    fs.run("memoryfs", "halt", "bob").check_returncode()
    assert before_tool(agent)["continue"] is False
    assert "halted" in seat(agent, "carol")
    agent.hook("SessionEnd")
    assert Agent(fs, id=agent.id, MEMORYFS_BOX="lead").start().box == "bob"


def test_only_a_session_takes_a_seat_and_only_through_the_root(fs):
    assert "live session" in fs.run("message", "--box", "alice", "seat", "bob").stderr
    agent = Agent(fs).start()
    assert fs.run("sh", "-c", "echo seat bob > ctl", cwd=fs / agent.box).returncode

    assert seat(agent, "reviewer") == "taken"

    assert not (fs / agent.box).exists()
    agent.hook("SessionEnd")
    assert status(fs, "reviewer")["state"] == "dormant"
