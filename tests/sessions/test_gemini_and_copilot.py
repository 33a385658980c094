"""Hooks of Gemini CLI and Copilot CLI, in cases that are hard to bring about in the clients."""

import json

from tests.support.agent import Agent

GEMINI_HOOKS = {"BeforeAgent": "UserPromptSubmit", "BeforeTool": "PreToolUse"}


def hook(agent, client, name, **fields):
    """What the hook prints, as text."""
    payload = {"session_id": agent.id, "hook_event_name": name, "cwd": str(agent.folder)} | fields
    answer = agent.feed(json.dumps(payload), GEMINI_HOOKS.get(name, name), client)
    return json.dumps(answer) if answer else ""


def test_geminis_mail_waits_while_a_subagent_may_be_running(fs):
    agent = Agent(fs, MEMORYFS_BOX="bob")

    def gemini(name, tool="read_file", **fields):
        return hook(agent, "gemini", name, tool_name=tool, **fields)

    assert gemini("SessionStart") == ""
    assert "Your mail address is bob" in gemini("BeforeAgent", prompt="go")
    gemini("BeforeTool", "invoke_agent")
    gemini("BeforeTool", "invoke_agent")
    fs.send("alice", "bob", "the build is red")
    assert gemini("AfterTool") == gemini("AfterTool", "invoke_agent") == ""
    assert gemini("AfterTool", "invoke_agent", tool_response={"error": {"type": "failed"}}) == ""
    assert "the build is red" in gemini("AfterTool")

    gemini("BeforeTool", "invoke_agent")
    fs.unmount()
    fs.mount()
    fs.send("alice", "bob", "the tests hang")
    assert gemini("AfterTool") == ""
    gemini("AfterAgent")
    assert "the tests hang" in gemini("BeforeAgent", prompt="go on")


def test_what_a_newer_client_adds_is_ignored(fs):
    for client, seat in (("gemini", "bob"), ("copilot", "carol")):
        agent = Agent(fs, MEMORYFS_BOX=seat)
        hook(agent, client, "SessionStart", novelty=[1])
        fs.send("alice", seat, "the build is red")

        assert hook(agent, client, "Novelty") == ""
        assert hook(agent, client, "Notification", notification_type="novelty") == ""
        assert hook(agent, client, "ErrorOccurred", error_context="novelty") == ""
        assert hook(agent, client, "PreToolUse", tool_name="Edit", tool_input=7) == ""

        status = json.loads((fs / seat / "status.json").read_text())
        assert (status["state"], status["unread"]) == ("idle", 1)


def test_a_halt_and_a_reservation_reach_a_subagent_of_copilots_subagent(fs):
    holder, agent = Agent(fs).start(), Agent(fs, MEMORYFS_BOX="bob")
    (fs / holder.box / "ctl").write_text("reserve cart.py\n")
    hook(agent, "copilot", "SessionStart")
    nested = {"session_id": "c", "agent_id": "c", "parent_agent_id": "b", "tool_name": "Edit"}
    patch = "*** Begin Patch\n*** Update File: cart.py\n*** End Patch"

    for edit in ({"path": "cart.py"}, patch):
        assert holder.box in hook(agent, "copilot", "PreToolUse", tool_input=edit, **nested)
    assert hook(agent, "copilot", "PreToolUse", tool_input={"path": "free.py"}, **nested) == ""

    del agent.variables["MEMORYFS_BOX"]
    fs.run("memoryfs", "halt", "bob").check_returncode()
    assert "halted" in hook(agent, "copilot", "PreToolUse", **nested)
