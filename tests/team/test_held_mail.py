"""Held mail, through the files of a real mount."""

import os
import shutil
import time
from datetime import UTC, datetime

from tests.crash.tools import holders_of, request
from tests.harness import until
from tests.support.agent import Agent
from tests.support.tasks import notices, owing, pick, post, standing
from tests.support.tools import (
    arrive,
    bodies,
    cat,
    ctl,
    drafts,
    given,
    held,
    join,
    last_error,
    outside_mail,
    record,
    refused,
)


def test_mail_waits_for_its_time_or_for_the_next_mount(fs):
    join(fs, "crew", "bob")
    later = fs.send("alice", "crew", "Hold-Until: 1h 30m\nExpect: reply\n\nlater\n")
    assert held(fs, "alice/held") == held(fs, "alice/waiting") == [later]
    assert held(fs, "alice/sent") == held(fs, "bob/inbox") == [] and owing(fs, later) == ["crew"]
    due = datetime.fromisoformat(record(fs, "alice", later)["hold_until"]).timestamp()
    assert 5300 < due - time.time() <= 5400

    at = datetime.fromtimestamp(time.time() + 0.5, UTC).isoformat()
    reminder = fs.send("alice", "alice", f"hold-until: {at}\r\n\r\nlook again\r\n")
    assert given(cat(fs, "alice/take")) == [reminder]
    assert record(fs, "alice", reminder)["time"] >= record(fs, "alice", reminder)["hold_until"]

    missed = fs.send("alice", "carol", "Hold-Until: 1s\n\nmissed\n")
    fs.kill()
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert given(cat(fs, "carol/take")) == [missed] and held(fs, "alice/held") == [later]

    join(fs, "crew", "carol")
    ctl(fs, "alice", f"unhold {later}\n")
    assert held(fs, "bob/owed") == held(fs, "carol/owed") == [later]
    assert held(fs, "alice/held") == [] and later in held(fs, "alice/sent")
    with refused("EINVAL"):
        ctl(fs, "alice", f"unhold {later}\n")
    fs.kill()
    fs.mount()
    assert held(fs, "carol/inbox") == [missed, later] and held(fs, "alice/held") == []


def test_mail_waits_for_answers_and_can_show_them(fs):
    join(fs, "crew", "bob")
    first = post(fs)
    question = fs.send("alice", "carol", "Expect: reply\n\nwhich?\n")
    second = post(fs, head=f"Hold-For: {first}, {question[:7]}\n")
    third = post(fs, "carol", head=f"Hold-For: {second}\n")
    assert [each["state"] for each in fs.records("crew/tasks")] == ["held", "open"]
    assert record(fs, "alice", second)["hold_for"] == [first, question]

    first = fs.send("alice", f"fix:{first}", "other work\n")
    assert pick(fs, "bob") == first
    fs.send("bob", f"fail:{first}", "broken\n")
    until(lambda: f"{second} stays held" in notices(fs, "alice"))
    ctl(fs, "alice", f"give {first} bob\n")
    fs.send("bob", f"re:{first}", "the schema is in\n")
    fs.send("carol", f"progress:{question}", "thinking\n")
    assert pick(fs, "bob") is None
    fs.send("carol", f"re:{question}", "the blue one\n")
    until(lambda: standing(fs, second) == ("open", None))
    text = cat(fs, "bob/pick")
    assert given(text) == [second] and text.endswith(cat(fs, f"bob/by-id/{second}/after"))
    assert "the schema is in" in text and "the blue one" in text
    assert "broken" not in text and "thinking" not in text

    ctl(fs, "alice", f"withdraw {second}\n")
    until(lambda: f"{third} stays held, since {second} was withdrawn" in notices(fs, "alice"))
    ctl(fs, "alice", f"unhold {third}\n")
    assert standing(fs, third) == ("taken", "carol") and held(fs, "carol/owed") == [third]

    reply = fs.send("carol", f"re:{third}", "Hold-Until: 1d\n\ndone\n")
    assert held(fs, "carol/owed") == [third]
    ctl(fs, "carol", f"unhold {reply}\n")
    assert standing(fs, third) == ("done", "carol") and held(fs, "alice/waiting") == []


def test_held_mail_can_be_retried_corrected_cancelled_and_purged(fs):
    keyed = "To: bob\nMessage-ID: <once@test>\nHold-Until: 1h\n\nfirst text\n"
    id = fs.send("alice", "m.eml", keyed)
    assert fs.send("alice", "m.eml", keyed) == id and held(fs, "alice/held") == [id]
    newer = fs.send("alice", f"fix:{id}", "second text\n")
    assert held(fs, "alice/held") == [newer] and held(fs, "bob/inbox") == []
    os.rename(fs / "bob", fs / "rob")
    ctl(fs, "alice", f"unhold {id}\n")
    assert bodies(fs, "rob") == ["second text\n"] and fs.send("alice", "m.eml", keyed) == id

    cancelled = post(fs, "carol", head="Hold-Until: 1h\n")
    ctl(fs, "alice", f"withdraw {cancelled}\n")
    purged = fs.send("alice", "carol", "Hold-Until: 1h\n\nsecretword\n")
    request(fs, "purge", purged)
    assert not holders_of(fs, "secretword")
    assert held(fs, "alice/held") == held(fs, "carol/tasks") == held(fs, "carol/inbox") == []
    os.rmdir(fs / "carol")

    agent = Agent(fs).start()
    kept = fs.send("alice", agent.box, "Hold-Until: 1h\n\nstill there\n")
    agent.crash()
    (fs / ".ctl").write_text("sweep\n")
    ctl(fs, "alice", f"unhold {kept}\n")
    assert held(fs, f"{agent.box}/inbox") == [kept]


def test_bad_holds_are_refused_and_those_from_outside_mean_nothing(fs):
    plain = fs.send("alice", "bob", "no question")
    theirs = fs.send("bob", "alice", "Expect: reply\n\nbob's question")
    bad = {
        "Hold-Until: soon": "Hold-Until takes",
        "Hold-Until: 20": "Hold-Until takes",
        "Hold-Until: -5m": "Hold-Until takes",
        "Hold-Until: 2030-02-30T10:00": "Hold-Until takes",
        "Hold-Until: 2001-01-01T10:00Z": "in the past",
        "Hold-Until: 400d": "366 days",
        "Hold-Until:": "is empty",
        "Hold-For: zzzzzzzzzz": "holds no message",
        f"Hold-For: {plain}": "not a question or task",
        f"Hold-For: {theirs}": "not a question or task",
        f"Hold-For: {','.join(map(str, range(101)))}": "100 ids",
    }
    for line, cause in bad.items():
        with refused("EINVAL", "E2BIG", "ENXIO"):
            fs.send("alice", "bob", f"{line}\n\ntext\n")
        assert cause in last_error(fs, "alice")
    assert len(drafts(fs, "alice")) == len(bad) and held(fs, "bob/inbox") == [plain]
    outside = arrive(fs, "carol", outside_mail(Hold_Until="1h", Memoryfs_Hold=f"0 {plain}"))
    assert "hold_for" not in record(fs, "carol", outside)


def test_held_mail_leaves_for_another_host_only_when_it_is_due(fs):
    sendmail, sent = fs.scratch / "sendmail", fs.scratch / "sent"
    sendmail.write_text(f"#!/bin/sh\ncat >> {sent}\n")
    sendmail.chmod(0o700)
    fs.configure(f'domain = "near.test"\nsendmail = "{sendmail}"\nrelay_domains = ["far.test"]\n')
    id = fs.send("alice", "ops@far.test", "Hold-Until: 1h\n\nheld text\n")
    fs.send("alice", "ops@far.test", "plain text\n")
    until(lambda: sent.exists() and not os.listdir(fs.home / "outgoing"))
    assert "held text" not in sent.read_text()
    ctl(fs, "alice", f"unhold {id}\n")
    until(lambda: "held text" in sent.read_text())
