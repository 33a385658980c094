"""Boxes: making, renaming and removing them, groups, `who`, `status` and `events`."""

import json
import os
import re
import stat

from tests.harness import until
from tests.support.tools import (
    cat,
    ctl,
    drafts,
    held,
    join,
    ls,
    name_of,
    opened,
    output,
    reader,
    record,
    refused,
    status,
    who,
)

TIME = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?Z"


def test_layout(fs):
    assert ls(fs, ".") == ["README", "alice", "bob", "carol", "who"]
    files = {"README", "who", "status", "doorbell", "events", "errors", "reserved"}
    folders = {"outbox", "drafts", "unread", "inbox", "archive", "sent", "by-thread", "by-tag"}
    folders |= {"owed", "waiting", "held", "tasks", "search", "recall", "members", "memory"}
    assert set(ls(fs, "bob")) == files | folders
    assert {name for name in ls(fs, "bob") if (fs / "bob" / name).is_dir()} == folders
    for name in ("next", "take", "last", "ctl", "by-id", ".superseded", "inbox/.list"):
        assert (fs / "bob" / name).exists(), name
    assert "/" not in os.readlink(fs / "bob/doorbell")
    assert 10 < len(cat(fs, "README").splitlines()) < 60
    assert "outbox" in cat(fs, "bob/README")
    assert cat(fs, "bob/who") == cat(fs, "who")

    assert stat.S_IMODE(fs.home.stat().st_mode) == 0o700
    assert {"cur", "new", "tmp"} <= set(os.listdir(fs.home / "boxes/bob"))
    fs.send("alice", "bob", "hello")
    summary = json.loads(cat(fs, ".status"))
    assert (summary["mount"], summary["boxes"]) == (str(fs.mnt), 3)
    assert summary["messages"] >= 1


def test_what_the_tree_does_not_offer_is_refused(fs):
    id = fs.send("alice", "bob", "hello")
    before = cat(fs, f"bob/by-id/{id}/message")
    message = f"bob/inbox/{name_of(fs, 'bob', id)}"
    for command in (
        "touch stray",
        "touch bob/stray",
        "mkdir bob/stray",
        "mkdir bob/outbox/stray",
        "rmdir bob/archive",
        "rm bob/status",
        "mv bob/inbox bob/elsewhere",
        "echo x > bob/inbox/forged.eml",
        "echo x > who",
        "echo x > bob/status",
        "ln -s /etc/hostname bob/outbox/alice",
        "mkfifo bob/outbox/alice",
        f"echo x >> {message}",
        f"truncate -s 0 {message}",
    ):
        assert fs.run("sh", "-c", command, cwd=fs.mnt).returncode, command
    assert cat(fs, message) == before
    assert held(fs, "alice/inbox") == []


def test_a_bug_in_a_handler_fails_one_request_and_no_more(fs):
    fs.unmount()
    (fs.scratch / "sitecustomize.py").write_text(
        "import pyfuse3; pyfuse3.StatvfsData = lambda: 1/0"
    )
    fs.mount(env={"PYTHONPATH": fs.scratch})
    with refused("EIO"):
        os.statvfs(fs.mnt)
    assert "ZeroDivisionError" in fs.log()
    fs.expect_log("statfs")
    assert fs.send("alice", "bob", "still here") in cat(fs, "bob/next")


def test_box_names(fs):
    for name in ("7", "a_b-c", "x" * 64):
        (fs / name).mkdir()
        assert held(fs, f"{name}/inbox") == []
    for name in ("Dave", "-x", "_x", ".x", "a.b", "a b", "a,b", "a@b", "é", "x" * 65, "a\n"):
        with refused("EINVAL", "ENAMETOOLONG"):
            (fs / name).mkdir()
        with refused("EINVAL", "ENAMETOOLONG"):
            (fs / "bob").rename(fs / name)
    for name in ("who", "bob"):
        with refused("EEXIST"):
            (fs / name).mkdir()
    assert "a.b" in cat(fs, ".errors")
    assert len(who(fs)) == 6


def test_rmdir_removes_only_a_box_that_holds_nothing(fs):
    fs.send("alice", "bob", "hello")
    (fs / "dave").mkdir()
    (fs / "dave/drafts/plan").write_text("half a thought")
    for box in ("alice", "bob", "dave"):
        with refused("ENOTEMPTY"):
            (fs / box).rmdir()
    (fs / "carol").rmdir()
    assert "carol" not in ls(fs, ".") + list(who(fs))
    with refused("ENXIO"):
        fs.send("alice", "carol", "anybody?")
    (fs / "carol").mkdir()
    id = fs.send("alice", "carol", "welcome back")
    assert held(fs, "carol/inbox") == [id]


def test_rm_rf_destroys_no_mail(fs):
    received = [fs.send("alice", "bob", f"Tags: keep\n\nnumber {n}") for n in range(3)]
    sent = fs.send("bob", "alice", "mine")
    join(fs, "bob", "carol")
    (fs / "bob/drafts/plan").write_text("plan")
    fs.sh("rm -rf bob", check=False)
    assert held(fs, "bob/archive") == received
    assert held(fs, "bob/sent") == [sent]
    for folder in ("inbox", "unread", "drafts", "by-tag", "members"):
        assert ls(fs, f"bob/{folder}") == [], folder


def test_a_rename_takes_everything_along_and_the_old_name_forwards(fs):
    join(fs, "ops", "bob")
    join(fs, "bob", "carol")
    old = fs.send("alice", "bob", "Tags: ci\n\nbefore")
    question = fs.send("bob", "alice", "Expect: reply\n\nwhich branch?")
    ctl(fs, "bob", f"archive {old}\nabout the builder")
    (fs / "bob/drafts/plan").write_text("plan")
    fs.sh("mv bob builder")

    for _ in ("at once", "after a restart"):
        assert "bob" not in ls(fs, ".") + list(who(fs))
        assert os.readlink(fs / "bob") == "builder"
        assert held(fs, "builder/archive") == held(fs, "builder/by-tag/ci") == [old]
        assert held(fs, "builder/waiting") == [question]
        assert drafts(fs, "builder") == [b"plan"]
        assert ls(fs, "ops/members") == ["builder"]
        assert ls(fs, "builder/members") == ["carol"]
        assert status(fs, "builder")["about"] == "the builder"
        fs.unmount()
        fs.mount()

    new = [fs.send("alice", name, "after") for name in ("bob", "ops", "bob,builder")]
    new.append(fs.send("alice", f"re:{question}", "main"))
    assert held(fs, "builder/inbox") == new
    assert held(fs, "builder/waiting") == held(fs, "alice/owed") == []
    correction = fs.send("builder", f"fix:{question}", "which tag?")
    assert held(fs, "alice/.superseded") == [question]
    assert record(fs, "alice", correction)["from"] == "builder"


def test_a_former_name_is_never_given_to_another_box(fs):
    (fs / "bob").rename(fs / "builder")
    (fs / "builder").rename(fs / "tester")
    for name in ("bob", "builder"):
        with refused("EEXIST"):
            (fs / name).mkdir()
        with refused("EEXIST", "ENOTDIR"):
            (fs / "carol").rename(fs / name)
        with refused("EEXIST"), opened(fs / ".ctl", os.O_WRONLY) as fd:
            os.write(fd, f"rename carol {name}".encode())
    with refused("EEXIST", "ENOTEMPTY"):
        (fs / "carol").rename(fs / "alice")
    id = fs.send("alice", "bob", "two names ago")
    fs.sh("echo 'rename tester bob' > .ctl")
    assert ls(fs, ".") == ["README", "alice", "bob", "carol", "who"]
    assert held(fs, "bob/inbox") == held(fs, "tester/inbox") == [id]


def test_a_rename_tells_listeners_and_spares_whoever_is_inside(fs):
    listeners = [reader(fs, f"bob/{name}") for name in ("doorbell", "take", "job")]
    fs.sh(
        "cd bob; exec 3> outbox/alice; mv ../bob ../builder; echo one >&3; echo two > outbox/alice"
    )
    for listener in listeners:
        assert output(listener) == "renamed: this box is now builder\n"
    assert [mail["from"] for mail in fs.records("alice/inbox")] == ["builder"] * 2


def test_a_group_reaches_each_member_once_through_nesting_and_cycles(fs):
    join(fs, "backend", "bob", "carol")
    join(fs, "ops", "alice", "bob", "backend")
    join(fs, "backend", "ops")
    id = fs.send("alice", "ops,bob", "deploy at noon")
    for box in ("ops", "backend", "bob", "carol"):
        assert held(fs, f"{box}/inbox") == [id], box
    assert held(fs, "alice/inbox") == []
    assert sorted(status(fs, "bob")["member_of"]) == ["backend", "ops"]
    assert (fs / "ops/members/bob").read_bytes() == b""

    (fs / "backend/members/carol").unlink()
    fs.send("alice", "ops", "postponed")
    assert held(fs, "carol/inbox") == [id]
    with refused("ENXIO", "ENOENT"):
        (fs / "ops/members/nobody").touch()
    assert "nobody" in cat(fs, "ops/errors")
    assert ls(fs, "ops/members") == ["alice", "backend", "bob"]


def test_a_sender_can_tell_that_its_reader_has_stalled(fs):
    id = fs.send("alice", "bob", "are you there?")
    ctl(fs, "bob", "about builds the parser\nstate busy")
    reader(fs, "carol/doorbell")
    rows = {line.split()[0]: " ".join(line.split()) for line in cat(fs, "who").splitlines()}
    assert re.fullmatch(r"bob busy 1 unread oldest \d+s - builds the parser", rows["bob"])
    assert rows["carol"] == "carol unknown 0 unread - listening"
    assert re.fullmatch(TIME, who(fs)["bob"]["oldest_unread"])
    assert (who(fs)["carol"]["oldest_unread"], who(fs)["carol"]["listening"]) == (None, 1)
    assert re.fullmatch(rf"{id} bob delivered {TIME}\n", cat(fs, f"alice/by-id/{id}/receipts"))


def test_status_says_whether_it_would_ring_and_marks_nothing(fs):
    def lines():
        pairs = (line.partition(":") for line in cat(fs, "bob/status").splitlines())
        return {key: value.strip() for key, _, value in pairs}

    assert {"state", "unread", "doorbell", "why", "listening", "member-of", "about"} <= set(lines())
    assert (lines()["state"], lines()["doorbell"]) == ("unknown", "quiet")
    join(fs, "ops", "bob")
    fs.send("alice", "bob", "Priority: interrupt\n\nstop")
    for _ in range(2):
        assert (lines()["doorbell"], lines()["member-of"]) == ("ringing", "ops")
        assert (status(fs, "bob")["unread"], status(fs, "bob")["interrupts"]) == (1, 1)
    ctl(fs, "bob", "state snoozed")
    assert lines()["doorbell"] == "quiet"
    assert "snoozed" in lines()["why"]
    ctl(fs, "bob", "state auto")
    assert (lines()["state"], lines()["doorbell"]) == ("unknown", "ringing")


def test_events_only_grow_and_tail_follows_them(fs):
    first = fs.send("alice", "bob", "one")
    before = cat(fs, "bob/events")
    assert first in before
    assert first in cat(fs, "alice/events")
    seen = fs.scratch / "seen"
    with seen.open("w") as sink:
        fs.spawn("tail", "-f", "-s", "0.05", fs / "bob/events", stdout=sink)
    until(lambda: first in seen.read_text())

    second = fs.send("alice", "bob", "two")
    ctl(fs, "bob", f"read {second}")
    after = cat(fs, "bob/events")
    assert after.startswith(before)
    assert sum(second in line for line in after.splitlines()) == 2
    assert (fs / "bob/events").stat().st_size == len(after.encode())
    until(lambda: seen.read_text() == after)
    assert first not in cat(fs, "carol/events")
