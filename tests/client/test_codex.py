"""What is particular to Codex: its daemon and its subagents."""

import pytest

from memoryfs.sessions.hook_call import WAKE_PROMPT
from tests.client.test_every_client import address

pytestmark = [pytest.mark.timeout(240), pytest.mark.parametrize("client", ["codex"], indirect=True)]


def test_no_window_gets_the_first_ones_seat_and_each_can_take_its_own(client, fs):
    fs.send("alice", "bob", "for the first window")
    fs.send("alice", "carol", "for the second window")
    client.launch(seat="bob")  # It starts the daemon, and has no session until its first prompt.
    client.launch(seat="carol")
    child = client.script(client.shell("message send alice 'by its subagent'"))
    script = client.script(
        client.shell("message send alice 'before'"),
        client.shell("message seat carol"),
        *client.delegate(child),
    )

    client.type(script.prompt)

    client.until(lambda: len(script.requests) == 5)
    first, _, seated, *_, last = script.requests
    assert address(first).startswith("web-shop-")
    assert "message seat" in first.text and "gives no seat here" in client.screen()
    assert "Your mail address is carol" in seated.text and "for the second window" in seated.text
    assert "for the first window" not in last.text
    assert [each["from"] for each in fs.records("alice/inbox")] == ["carol", address(first)]
    assert len(fs.records("bob/unread")) == 1


def test_without_the_daemon_a_window_has_its_seat_and_a_wake_is_not_the_humans_prompt(client, fs):
    fs.configure("turn_limit = 1")
    script = client.script()
    client.launch("--no-daemon", seat="bob")
    client.type(script.prompt)
    client.until(lambda: script.requests and client.state("bob") == "idle")
    client.tmux("send-keys", "-l", "half a thought")
    fs.send("alice", "bob", "the build is red")
    client.until(lambda: "the build is red" in script.requests[-1].text)
    both = "echo hi >alice/outbox/bob; echo hi >bob/outbox/alice"
    client.until(lambda: fs.run("sh", "-c", both, cwd=fs.mnt).returncode)

    fs.send("carol", "bob", "the deploy failed")

    client.until(lambda: "the deploy failed" in script.requests[-1].text)
    assert WAKE_PROMPT in script.requests[-1].said
    assert "the build is red" not in script.requests[-1].said
    assert fs.run("sh", "-c", both, cwd=fs.mnt).returncode  # The loop guard still holds.
    assert "half a thought" in client.screen()
    client.tmux("kill-server")
    client.until(lambda: not any(box["listening"] for box in client.boxes()))
