"""What is particular to OpenCode: the events of its terminal, as our plugin reports them."""

import pytest

from tests.client.mock_api import refuse
from tests.client.test_every_client import address


@pytest.mark.timeout(300)
@pytest.mark.parametrize("client", ["opencode"], indirect=True)
def test_a_seat_follows_one_window_through_errors_compaction_and_a_new_conversation(client, fs):
    client.prefix.append("MEMORYFS_BOX=bob")
    client.launch()
    client.tell("bob", client.write(fs / "bob/outbox/alice", "by file\n"))
    assert [each["subject"] for each in fs.records("alice/inbox")] == ["by file"]

    client.type(client.script(client.write(fs.scratch / "outside", "x")).prompt)
    client.until(lambda: client.state("bob") == "blocked" and "Allow once" in client.screen())
    client.tmux("send-keys", "Escape")
    client.until(lambda: client.state("bob") == "idle")

    fs.send("alice", "bob", "Priority: low\n\nthe build is red")
    failing = client.script(refuse())
    client.type(failing.prompt)
    client.until(lambda: client.state("bob") == "blocked" and fs.records("bob/unread"))
    assert "the build is red" in failing.requests[0].text
    client.tell("bob")
    assert fs.records("bob/unread") == []

    client.type("/compact")
    client.until(lambda: "Compaction" in client.screen())
    briefings = client.tell("bob")[0].text.rpartition("task-")[2].count("Your mail address is bob")
    assert briefings == 1

    client.type("/new")
    client.until(lambda: client.ready in client.screen())
    (first,) = client.tell("bob")
    assert address(first) == "bob" and "by file" not in first.text
    client.until(lambda: [box["listening"] for box in client.boxes() if box["listening"]] == [1])

    client.type("/exit")
    client.until(lambda: client.state("bob") == "dormant")
    client.until(lambda: not any(box["listening"] for box in client.boxes()))
