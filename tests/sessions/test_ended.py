"""The boxes of ended sessions cost little, lose nothing, and go only when that is asked for."""

import json
import sqlite3
import subprocess
from contextlib import closing

from memoryfs_cli.client import Box
from tests.crash.tools import request
from tests.harness import until
from tests.support.agent import Agent, members
from tests.support.ended import leave_behind, watches
from tests.support.tools import cat, held, ls

OUTSIDE = b"From: x@example.org\nSubject: late\n\nword%d\n"


def ended(fs, text="my findings", **env):
    agent = Agent(fs, **env).start()
    agent.sent = fs.send(agent.box, "alice", text)
    agent.hook("SessionEnd")
    return agent


def wait_for_index(fs):
    until(lambda: not json.loads(cat(fs, ".status"))["index_backlog"], 30)


def everywhere(fs, query):
    return [json.loads(line) for line in cat(fs, f".search/{query}").splitlines()]


def test_a_resting_box_has_no_watch_and_still_shows_all_its_mail(fs):
    Agent(fs).start()
    before = watches(fs)
    quiet, woken, heard = ended(fs, "about zebras"), ended(fs), ended(fs)
    fs.configure(f'[wake.{woken.box}]\ncommand = "touch {fs.scratch}/woken"')
    listener = fs.spawn("cat", fs / heard.box / "doorbell", stdout=subprocess.PIPE)
    until(lambda: watches(fs) == before + 12)
    until(lambda: not (fs.home / "boxes" / quiet.box / ".Memory").exists())
    fs.drop(heard.box, OUTSIDE % 0)
    assert b"1 unread" in listener.communicate(timeout=10)[0]

    fs.unmount()
    fs.drop(quiet.box, OUTSIDE % 1)
    fs.mount()
    assert len(held(fs, f"{quiet.box}/inbox")) == 1
    assert held(fs, f"{quiet.box}/search/zebras") == [quiet.sent]
    until(lambda: watches(fs) <= before + 6)
    fs.drop(woken.box, OUTSIDE % 2)
    until((fs.scratch / "woken").exists)
    fs.drop(quiet.box, OUTSIDE % 3)
    until(lambda: everywhere(fs, "word3"))  # The round finds it, with no look at the box.
    until(lambda: watches(fs) <= before + 6)
    wait_for_index(fs)
    until(lambda: len(ls(fs.home, "cache/index")) == 2)  # alice's, and that of all boxes

    again = Agent(fs, id=quiet.id).start()
    assert again.box == quiet.box
    (fs / again.box / "memory/plan.md").write_text("go on")
    until(lambda: cat(fs, f"{again.box}/unread/.count") == "2\n" or "word3" in again.briefing)
    assert watches(fs) >= before + 6


def test_mail_dropped_at_a_resting_box_keeps_it_from_being_swept(fs):
    agent = Agent(fs).start()
    (fs / agent.box / "drafts/x").write_text("keeps the box at its end")
    before = watches(fs)
    agent.hook("SessionEnd")
    until(lambda: watches(fs) == before - 6)
    (fs.home / "state/boxes" / agent.box / "drafts/x").unlink()
    fs.drop(agent.box, OUTSIDE % 1)
    (fs / ".ctl").write_text("sweep")
    assert len(held(fs, f"{agent.box}/inbox")) == 1


def test_all_boxes_are_searched_at_once_and_the_ids_can_be_read(fs):
    id = fs.send("alice", "bob,carol", "the okapi escaped")
    (fs / "dave").mkdir()
    as_dave = {"MEMORYFS_BOX": "dave"}
    (line,) = fs.run("message", "search", "okapi", "--all-boxes", env=as_dave).stdout.splitlines()
    assert line.split()[:2] == ["bob", id]
    assert "okapi escaped" in fs.run("message", "read", id, env=as_dave).stdout
    assert held(fs, "bob/unread") == [id]
    confined = fs.run("message", "read", id, env={"MEMORYFS_DIR": fs / "dave"})
    assert confined.returncode and "okapi" not in confined.stdout
    assert held(fs, "dave/search/okapi") == []

    wait_for_index(fs)
    (fs / "carol/ctl").write_text(f"tag +zoo {id}")
    assert [hit["id"] for hit in everywhere(fs, "tag:zoo")] == [id]
    fixed = fs.send("alice", f"fix:{id}", "the okapi is back")
    assert [hit["id"] for hit in everywhere(fs, "okapi")] == [fixed]
    bad = fs.run("message", "search", "date:never..ever", "--all-boxes", env=as_dave)
    assert "cannot read this query" in bad.stderr

    kept = fs.send("alice", "bob", "the tapir stays")
    fs.run("memoryfs", "purge", "-y", id).check_returncode()
    assert everywhere(fs, "okapi") == []
    assert [hit["id"] for hit in everywhere(fs, "tapir")] == [kept]
    assert fs.run("grep", "-rla", "okapi", fs.home / "cache").stdout == ""


def test_purging_ended_sessions_asks_and_spares_what_is_needed(fs):
    (fs / "lead").mkdir()
    recent, seat = ended(fs), ended(fs, MEMORYFS_BOX="seat")
    fs.unmount()
    old = leave_behind(fs, "shop", 120)
    fs.configure(f'[wake.{old[0]}]\ncommand = "true"')
    fs.mount()
    Box(str(fs / old[1])).task("lead", "still to do")
    fs.drop(old[2], OUTSIDE % 1)
    assert len(everywhere(fs, "green")) == 120
    assert len(held(fs, "lead/inbox")) == 121
    boxes = set(ls(fs, ""))

    for wrong in (["--ended"], ["--ended", "--older-than", "90"], ["lead", "--older-than", "1d"]):
        assert fs.run("memoryfs", "purge", "-y", *wrong).returncode == 2
    asked = fs.run("memoryfs", "purge", "--ended", "--older-than", "90d", input="n\n")
    assert asked.returncode == 1 and "90d: 117 (" in asked.stdout
    assert set(ls(fs, "")) == boxes
    fs.run("memoryfs", "purge", "--ended", "--older-than", "90d", input="y\n").check_returncode()
    assert boxes - set(ls(fs, "")) == set(old[3:])
    assert len(held(fs, "lead/inbox")) == 121
    with closing(sqlite3.connect(fs.home / "state/state.db")) as state:
        assert state.execute("PRAGMA foreign_key_check").fetchall() == []

    (fs / recent.box / "memory/idea.md").write_text("only here: a quagga")
    assert everywhere(fs, "quagga")
    request(fs, "snapshot")  # as a killed backup leaves it
    done = fs.run("memoryfs", "purge", "--ended", "--older-than", "0s", "--yes")
    assert "1 message and 1 note;" in done.stdout, done.stdout + done.stderr
    assert {old[0], old[1], seat.box, "shop"} <= set(ls(fs, ""))
    assert not {old[2], recent.box} & set(ls(fs, ""))
    assert fs.run("grep", "-rla", "--exclude-dir=mnt", "quagga", fs.home).stdout == ""


def test_ended_members_owe_nothing_and_leave_their_groups_until_they_are_resumed(fs):
    old, recent, woken = (ended(fs, MEMORYFS_SUBSCRIBE="ops") for _ in range(3))
    seated = ended(fs, MEMORYFS_SUBSCRIBE="ops", MEMORYFS_BOX="bob")
    fs.configure(f'[wake.{woken.box}]\ncommand = "true"')
    alice = Box(str(fs / "alice"))
    receipts = alice.receipts(alice.send("ops", "status?", expect_reply=True))
    assert len(receipts) == 5
    assert {each["box"] for each in receipts if each["owes"]} == {woken.box, seated.box}

    fs.unmount()
    with closing(sqlite3.connect(fs.home / "state/state.db")) as state, state:
        others = "SELECT number FROM boxes WHERE name != ?"
        aging = f"UPDATE properties SET value = 1 WHERE key = 'since' AND box IN ({others})"
        state.execute(aging, (recent.box,))
    fs.mount()
    until(lambda: members(fs, "ops") == {recent.box, woken.box, seated.box})
    missed = alice.send("ops", "the freeze is over")
    assert missed in held(fs, f"{recent.box}/inbox") and missed not in held(fs, f"{old.box}/inbox")

    again = Agent(fs, id=old.id).start()
    assert old.box in members(fs, "ops")
    assert "`message list --box ops` shows that" in again.briefing + again.context()
