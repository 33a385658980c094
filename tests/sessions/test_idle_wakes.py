"""The hook that waits in the background, and starts a turn in an idle session."""

import json
import subprocess

from memoryfs.sessions.hook_call import WAKE_PROMPT
from tests.harness import until
from tests.support.agent import HOOK, Agent, status


def listen(agent, entrypoint="cli"):
    env = agent.env | {"CLAUDE_CODE_ENTRYPOINT": entrypoint}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    listener = agent.fs.spawn(HOOK, "Listen", env=env, **pipes)
    with listener.stdin:
        json.dump(agent.payload("Stop"), listener.stdin)
    return listener


def listening(agent):
    listener = listen(agent)
    until(lambda: status(agent.fs, agent.box)["listening"])
    return listener


def outcome(listener):
    with listener.stdout:
        return listener.wait(20), listener.stdout.read().strip()


def test_one_listener_wakes_an_idle_session_with_a_line_that_is_not_the_humans(fs):
    fs.configure("turn_limit = 1")
    agent = Agent(fs).start()
    assert outcome(listen(agent, "sdk-cli")) == (0, "")  # `claude -p` would wait for it.
    first = listening(agent)
    second = listen(agent)
    assert outcome(first) == (0, "")

    agent.hook("UserPromptSubmit")
    fs.send("alice", agent.box, "Priority: interrupt\nstop the deploy")
    assert status(fs, agent.box)["listening"] == 1  # It does not ring in a turn.
    agent.hook("Stop", stop_hook_active=True)
    assert outcome(second) == (2, WAKE_PROMPT)
    assert status(fs, agent.box)["doorbell"] == "quiet"

    both = f"echo hi >alice/outbox/{agent.box}; echo hi >{agent.box}/outbox/alice"
    until(lambda: fs.run("sh", "-c", both, cwd=fs.mnt).returncode)
    assert "stop the deploy" in agent.context("UserPromptSubmit", prompt=WAKE_PROMPT)
    assert fs.run("sh", "-c", both, cwd=fs.mnt).returncode  # The loop guard still holds.


def test_a_listener_outlasts_the_server_but_not_its_session(fs):
    agent = Agent(fs, MEMORYFS_BOX="bob").start()
    listener = listening(agent)
    (fs / "bob/ctl").write_text("stop")
    assert outcome(listener) == (0, "")

    listener = listening(agent)
    fs.unmount()
    fs.mount()
    fs.send("alice", "bob", "the build is red")
    assert outcome(listener) == (2, WAKE_PROMPT)

    listener = listening(agent)
    agent.crash()
    assert outcome(listener) == (0, "")


def test_a_boxs_own_folder_wakes_its_sandbox_and_no_other_session(fs):
    host = Agent(fs).start()
    agent = Agent(fs, MEMORYFS_DIR=fs / "bob").start()
    listener = listening(agent)
    assert not (fs / "bob/.wakes" / host.id).exists() and not (fs / ".wakes" / agent.id).exists()

    fs.send("alice", "bob", "the build is red")

    assert outcome(listener) == (2, WAKE_PROMPT)
