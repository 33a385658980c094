"""Questions and answers, receipts, corrections and withdrawals."""

import json
import os
import re

from tests.support.tools import (
    body,
    cat,
    ctl,
    drain,
    found,
    given,
    headers,
    held,
    join,
    ls,
    now_or_never,
    opened,
    output,
    reader,
    record,
    refused,
    ring,
    status,
)

ASK = "Expect: reply\n\nwhich branch?"


def test_a_question_stays_open_until_everyone_replied_or_archived(fs):
    id = fs.send("alice", "bob,carol", ASK)
    fs.send("alice", "bob", "no question")
    cat(fs, "bob/next")
    fs.send("bob", "alice", "about something else")
    fs.kill()
    fs.mount()
    assert held(fs, "bob/owed") == held(fs, "carol/owed") == held(fs, "alice/waiting") == [id]
    assert held(fs, "alice/owed") == held(fs, "bob/waiting") == []

    fs.send("bob", f"re:{id}", "main")
    assert (held(fs, "bob/owed"), held(fs, "alice/waiting")) == ([], [id])
    receipts = map(json.loads, cat(fs, f"alice/by-id/{id}/receipts.json").splitlines())
    assert {receipt["box"]: receipt["owes"] for receipt in receipts} == {
        "bob": False,
        "carol": True,
    }
    ctl(fs, "carol", f"archive {id}")
    assert held(fs, "carol/owed") == held(fs, "alice/waiting") == []


def test_a_group_owes_nothing_itself(fs):
    join(fs, "ops", "alice", "bob")
    id = fs.send("alice", "ops", ASK)
    assert (held(fs, "ops/owed"), held(fs, "bob/owed")) == ([], [id])
    fs.send("bob", f"re:{id}", "main")
    assert held(fs, "alice/waiting") == []


def test_answer_waits_for_a_reply(fs):
    id = fs.send("alice", "bob", ASK)
    asker = reader(fs, f"alice/by-id/{id}/answer")
    other = fs.send("bob", "alice", "about something else")
    assert now_or_never(fs, f"alice/by-id/{id}/answer") is None
    reply = fs.send("bob", f"re:{id}", "main, of course")
    text = output(asker)
    assert given(text) == [reply]
    assert "main, of course" in text
    assert held(fs, "alice/unread") == [other]
    assert "main, of course" in now_or_never(fs, f"alice/by-id/{id}/answer")


def test_answer_follows_corrections_and_fails_once_withdrawn(fs):
    first = fs.send("alice", "bob", ASK)
    asker = reader(fs, f"alice/by-id/{first}/answer")
    second = fs.send("alice", f"fix:{first}", "which tag?")
    assert held(fs, "bob/owed") == held(fs, "alice/waiting") == [second]
    reply = fs.send("bob", f"re:{second}", "v2")
    assert given(output(asker)) == [reply]

    id = fs.send("alice", "bob", ASK)
    asker = reader(fs, f"alice/by-id/{id}/answer")
    ctl(fs, "alice", f"withdraw {id}")
    assert "canceled" in asker.communicate(timeout=10)[1]
    with refused("ECANCELED"):
        cat(fs, f"alice/by-id/{id}/answer")
    assert held(fs, "bob/owed") == held(fs, "alice/waiting") == []


def test_receipts_are_not_mail(fs):
    def receipts():
        lines = cat(fs, f"alice/by-id/{id}/receipts").splitlines()
        assert all(re.fullmatch(rf"{id} \w+ \w+ \d{{4}}-\S+Z", line) for line in lines)
        return sorted(line.split()[1:3] for line in lines)

    id = fs.send("alice", "bob,carol", "hello")
    assert receipts() == [["bob", "delivered"], ["carol", "delivered"]]
    assert cat(fs, "alice/receipts") == ""
    cat(fs, "bob/next")
    assert receipts() == [["bob", "read"], ["carol", "delivered"]]
    assert (ring(fs, "alice"), cat(fs, "alice/next"), ls(fs, "alice/inbox")) == (None, "", [])
    with opened(fs / "alice/receipts", os.O_RDWR) as unacknowledged:
        assert drain(unacknowledged).startswith(f"{id} bob read ")
    assert cat(fs, "alice/receipts").startswith(f"{id} bob read ")
    assert cat(fs, "alice/receipts") == ""


def test_changed_waits_for_anything_and_rings_nothing(fs):
    id = fs.send("alice", "bob", "hello")
    for happen in (lambda: cat(fs, "bob/next"), lambda: fs.send("bob", f"re:{id}", "hi")):
        watcher = reader(fs, "alice/changed")
        assert status(fs, "alice")["listening"] == 0
        happen()
        assert output(watcher).count("\n") == 1
    with opened(fs / "carol/changed") as fd:
        fs.send("alice", "carol", "between the open and the read")
        assert drain(fd)
    assert ring(fs, "alice")


def test_a_correction_replaces_the_message_everywhere(fs):
    wrong = fs.send("alice", "bob", "Subject: Deploy\nCc: carol\nTopic: t\nTags: ci\n\nuse staging")
    assert found(fs, "bob", "staging") == [wrong]
    assert "staging" in cat(fs, f"bob/by-id/{wrong}/message")
    cat(fs, "bob/next")
    right = fs.send("alice", f"fix:{wrong}", "use production\n")
    for box in ("alice", "bob", "carol"):
        assert wrong not in fs.sh(f"find {box} -name '*.eml' -printf '%f '")
        assert held(fs, f"{box}/.superseded") == [wrong]
        assert (found(fs, box, "staging"), found(fs, box, "production")) == ([], [right])
        assert record(fs, box, wrong)["superseded_by"] == right
    assert right in cat(fs, f"bob/by-id/{wrong}/message")
    assert body(fs, "bob", wrong).strip() == "use staging"
    shown = headers(fs, "bob", right)
    assert (shown["Subject"], shown["Topic"], shown["Supersedes"]) == ("Deploy", "t", wrong)
    assert held(fs, "bob/unread") == held(fs, "carol/unread") == [right]
    assert [status(fs, box)["unread"] for box in ("bob", "carol")] == [1, 1]
    assert [status(fs, box)["interrupts"] for box in ("bob", "carol")] == [1, 0]

    newest = fs.send("alice", f"fix:{wrong}", "wait for Monday")
    assert record(fs, "bob", newest)["supersedes"] == right
    assert held(fs, "bob/inbox") == held(fs, "alice/sent") == [newest]
    assert status(fs, "bob")["interrupts"] == 1


def test_a_correction_goes_to_those_who_got_the_original(fs):
    join(fs, "ops", "bob")
    wrong = fs.send("alice", "ops", "use staging")
    fs.sh("rm ops/members/bob; touch ops/members/carol")
    right = fs.send("alice", f"fix:{wrong}", "use production")
    assert held(fs, "bob/inbox") == held(fs, "ops/inbox") == [right]
    assert held(fs, "carol/inbox") == []


def test_a_withdrawal_always_arrives(fs):
    id = fs.send("alice", "bob,carol", "Subject: Cleanup\n\ndrop the table")
    ctl(fs, "carol", f"archive {id}")
    with refused("EACCES"):
        ctl(fs, "bob", f"withdraw {id}")
    ctl(fs, "alice", f"withdraw {id}")
    for box in ("bob", "carol"):
        (withdrawal,) = fs.records(f"{box}/unread")
        assert (withdrawal["status"], withdrawal["supersedes"]) == ("withdrawn", id)
        assert "drop the table" not in body(fs, box, withdrawal["id"])
        assert held(fs, f"{box}/.superseded") == [id]
    assert "1 interrupt" in ring(fs, "carol")


def test_only_the_sender_can_supersede(fs):
    id = fs.send("alice", "x.eml", "To: bob\nMessage-ID: <order@example.org>\n\nship it")
    (fs / "carol/outbox/.x").write_text("To: bob\nSupersedes: <order@example.org>\n\ndo not")
    fs.sh("mv carol/outbox/.x carol/outbox/x.eml", check=False)
    assert id in held(fs, "bob/unread")
    assert held(fs, "bob/.superseded") == held(fs, "alice/.superseded") == []
