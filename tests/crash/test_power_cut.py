"""A power cut may leave the catalog behind the maildirs or ahead of them, but never useless."""

import os
import shutil
import sqlite3
import time
from contextlib import closing

from tests.crash.tools import as_root, control, everything, faults, ids
from tests.harness import until
from tests.support.agent import Agent
from tests.support.ended import leave_behind
from tests.support.tools import cat, needs


def saved(fs, query):
    """Ask a copy of the catalog's files, which holds what a crash would leave now."""
    copy = fs.scratch / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    copy.mkdir()
    for file in (fs.home / "cache").glob("catalog.db*"):
        shutil.copy(file, copy)
    with closing(sqlite3.connect(copy / "catalog.db")) as catalog:
        return catalog.execute(query).fetchone()[0]


def marked(fs):
    with closing(sqlite3.connect(fs.home / "state/state.db")) as state:
        return state.execute("SELECT count(*) FROM rest_marks").fetchone()[0]


def test_a_catalog_that_lost_its_last_commits_rereads_only_what_changed(fs):
    old = fs.send("alice", "carol", "needle")
    assert ids(fs, "carol/search/needle") == [old]
    fs.unmount()
    fs.mount()
    log = fs.home / "cache/catalog.db-wal"
    synced = log.stat().st_size
    new = [fs.send("alice", "bob", f"needle {number}") for number in range(3)]
    control(fs, "bob", f"archive {new[0]}\ntag +mine {new[1]}")
    assert ids(fs, "bob/search/needle") == new
    until(lambda: saved(fs, "SELECT count(*) FROM tags"))
    before = everything(fs)
    fs.kill()
    os.truncate(log, synced + 5000)  # in the middle of a page
    assert saved(fs, "SELECT count(*) FROM mail") == 2

    # If either were read again, the subject would change or the search would find nothing.
    (file,) = (fs.home / "boxes/carol/new").iterdir()
    raw = file.read_bytes()
    file.write_bytes(raw.replace(b"needle", b"thread"))
    fs.mount()
    assert everything(fs) == before
    assert ids(fs, "carol/search/needle") == [old]
    assert ids(fs, "bob/search/needle") == new
    fs.unmount()
    file.write_bytes(raw)


def test_a_catalog_that_is_ahead_of_the_maildirs_forgets_what_they_lost(fs):
    """No test can put a folder's change time back, so the old signature is made to fit."""
    kept = fs.send("alice", "bob", "kept")
    inbox = "FROM signatures WHERE (box, origin) IN (SELECT box, origin FROM mail WHERE unread)"
    until(lambda: saved(fs, f"SELECT count(*) {inbox}"))
    first = saved(fs, f"SELECT signature {inbox}")
    lost = fs.send("alice", "bob", "lost")
    until(lambda: saved(fs, "SELECT count(*) FROM mail") == 4)
    fs.kill()

    for file in (fs.home / "boxes").rglob(f"*{lost}*"):
        file.unlink()
    new, cur = (os.stat(fs.home / "boxes/bob" / part) for part in ("new", "cur"))
    now = f"{new.st_ino} {new.st_ctime_ns} {cur.st_ino} {cur.st_ctime_ns}"
    assert first.split()[::2] == now.split()[::2]
    with closing(sqlite3.connect(fs.home / "cache/catalog.db")) as catalog, catalog:
        catalog.execute("UPDATE signatures SET signature = ? WHERE signature = ?", (now, first))
    fs.mount()
    assert ids(fs, "bob/inbox") == ids(fs, "alice/sent") == [kept]
    assert faults(fs) == []


def test_a_folder_is_not_trusted_until_it_is_on_disk(fs, meddler):
    signed = "SELECT count(*) FROM signatures JOIN mail USING (box, origin)"
    with meddler.ordering("hold-syncs"):
        (fs / "alice/outbox/bob").write_text("hello")
        until(lambda: saved(fs, "SELECT count(*) FROM mail") == 2)
        time.sleep(1.7)  # longer than signing takes
        assert saved(fs, signed) == 0
    until(lambda: saved(fs, signed) == 2)


@as_root  # Under strace, fusermount3 is not setuid.
@needs("strace")
def test_of_the_resting_boxes_only_those_that_were_touched_are_checked(fs):
    (fs / "lead").mkdir()
    Agent(fs).start()
    fs.unmount()
    asked, sender, untouched = leave_behind(fs, "shop", 3)
    fs.mount()
    until(lambda: marked(fs) == 3)
    fs.unmount()
    fs.mount()
    log = fs.home / "cache/catalog.db-wal"
    synced = log.stat().st_size
    question = fs.send("alice", asked, "Expect: reply\n\nare you there?")
    late = fs.send(sender, "bob", "one more thing")
    until(lambda: marked(fs) == 3, 30)  # They rest again, but the catalog will have lost that.
    fs.send("alice", asked, "unmarked at the cut")
    fs.kill()
    os.truncate(log, synced)
    fs.drop(untouched, b"From: x@example.org\n\nfrom outside\n")

    trace = fs.scratch / "trace"
    fs.mount("strace", "-f", "--seccomp-bpf", "-o", trace, "-e", "trace=%%stat,openat")
    # The indexer lists its folder once recovery is over, and before the round of boxes begins.
    recovery, has_ended, _ = trace.read_text().partition('/cache/index"')
    assert has_ended
    assert f"boxes/{asked}/new" in recovery and f"boxes/{untouched}/" not in recovery
    assert f"{asked} delivered" in cat(fs, f"alice/by-id/{question}/receipts")
    assert [(each["id"], each["from"]) for each in fs.records("bob/inbox")] == [(late, sender)]
    assert len(ids(fs, f"{asked}/inbox")) == 2 and len(ids(fs, f"{untouched}/inbox")) == 1
