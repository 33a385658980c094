"""What is particular to Codex: its daemon and its subagents."""

import pytest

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
