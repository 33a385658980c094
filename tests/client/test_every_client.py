"""One set of scenarios for every real client, judged by what reached its model."""

import os
import re

import pytest

from memoryfs_cli.client import Box, Reservations
from tests.client.drivers import DRIVERS
from tests.harness import until
from tests.support.agent import Agent
from tests.support.recall import status

REASON = 'the "deploy" is $(broken) \\ 🐛'

pytestmark = pytest.mark.timeout(240)


def clients(needing=None):
    """Run a test with each client, but for those that lack what it needs."""
    names = [name for name, driver in DRIVERS.items() if needing not in driver.lacks]
    return pytest.mark.parametrize("client", names, indirect=True)


def everything(request):
    return f"{request.system}\n{request.text}"


def address(request):
    return re.search(r"Your mail address is ([a-z0-9_-]+)", everything(request))[1]


def mail(fs, to, text):
    """Send mail whose body is in no header, so that it can be counted."""
    return fs.send("alice", to, f"Subject: news\n\n{text}")


def before(action, step):
    """A step of the model, before which something else happens."""

    def act():
        action()
        return step

    return act


@clients()
def test_a_session_is_briefed_and_gets_hints_and_mail_under_our_rules_alone(client, fs):
    peer = Agent(fs, client.project.name).start()
    (fs / "web-shop/memory/db.md").write_text("# Storage\nWe chose SQLite over Postgres for ops.\n")
    until(lambda: not status(fs)["index_backlog"])

    def arrives(text):
        return lambda: mail(fs, fs.records("carol/inbox")[0]["from"], text)

    first, _, after_success, after_failure, last = client.play(
        client.shell("message send carol 'it'\"'\"'s me'"),
        before(arrives("the build is red"), client.shell("message who")),
        before(arrives("the tests hang"), client.shell("message read 0123456789")),
        client.shell("memory write --project plan.md 'ship on Friday'"),
        about="SQLite or Postgres, for ops?",
    )

    box = address(first)
    assert re.fullmatch("web-shop-[0-9a-f]{8}", box)
    assert f"{peer.box} (idle)" in everything(first)
    assert [(each["from"], each["subject"]) for each in fs.records("carol/inbox")] == [
        (box, "it's me")
    ]
    assert re.search("From: alice.*the build is red", after_success.text, re.S)
    assert "the tests hang" in after_failure.text
    assert [last.text.count(text) for text in ("the build is red", "the tests hang")] == [1, 1]
    assert re.search(r"notes that may be related.*\n.*/db\.md: ", everything(last))
    assert (fs / "web-shop/memory/plan.md").read_text() == "ship on Friday\n"
    assert fs.records(f"{box}/unread") == []
    client.until(lambda: client.state(box) == "dormant")


@clients()
def test_mail_is_never_lost_to_a_subagent(client, fs):
    mail(fs, "bob", "from before the start")
    child = client.script(
        before(lambda: mail(fs, "bob", "while it works"), client.shell("message who")),
        before(lambda: mail(fs, "bob", "that it reads"), client.shell("message read")),
    )

    first, *_, last = client.play(*client.delegate(child), seat="bob", unasked=True)

    assert address(first) == "bob"
    assert "from before the start" in first.text
    assert len(child.requests) >= 3
    assert "while it works" not in child.requests[1].text
    assert "while it works" in last.text and "that it reads" in last.text
    assert fs.records("bob/unread") == []


@clients()
def test_a_reserved_file_is_denied_and_with_the_server_down_only_a_halt_denies(client, fs):
    holder = Agent(fs, client.project.name).start()
    Reservations(Box(str(fs / holder.box))).reserve("cart.py", why="rewriting the cart")

    def halt():
        fs.run("memoryfs", "halt", "web-shop", "--reason", REASON).check_returncode()

    requests = client.play(
        client.write(client.project / "cart.py", "x"),
        client.write(client.project / "free.py", "x"),
        before(fs.kill, client.shell("touch unhindered")),
        before(halt, client.shell("touch halted")),
        client.write(client.project / "later.py", "x"),
        unasked=True,
        status=None,
    )

    _, why = requests[1].results[0]
    assert holder.box in why and "rewriting the cart" in why
    assert sorted(os.listdir(client.project)) == ["free.py", "unhindered"]
    if "ending a turn" in client.lacks:
        assert [REASON in text for _, text in requests[-1].results[3:]] == [True, True]
    else:
        assert len(requests) == 4


@clients(needing="idle wake")
def test_mail_wakes_an_idle_session(client, fs):
    script = client.script()
    client.launch()
    client.type(script.prompt)
    box = address(client.until(lambda: script.requests)[0])
    client.until(lambda: client.state(box) == "idle")

    for text in ("the build is red", "the tests hang"):
        mail(fs, box, text)
        client.until(lambda text=text: text in script.requests[-1].text)
        client.until(lambda: client.state(box) == "idle" and not fs.records(f"{box}/unread"))
