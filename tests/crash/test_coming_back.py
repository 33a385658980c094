"""What heals by itself: a crashed server, a killed index process, a ruined cache, lost events."""

import json
import os
import random
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from tests.crash.make_home import fill
from tests.crash.tools import (
    control,
    crash_supervised,
    descendants,
    everything,
    faults,
    files_in,
    ids,
    request,
    server_pid,
)
from tests.harness import until
from tests.support.tools import outside_mail, status

QUERIES = ("deploy", "tag:todo", "tag:unread", "tag:memory", "friday", "topic:ci-7")


def found(fs):
    return {query: ids(fs, f"bob/search/{query}") for query in QUERIES}


def test_listeners_monitors_and_loops_carry_on_after_a_crash(supervised):
    fs = supervised
    (fs / "dave").mkdir()
    commands = {
        "bob": ("pager", "listen"),
        "carol": ("pager", "listen", "--monitor"),
        "dave": ("message", "loop", "--", "tr", "a-z", "A-Z"),
    }
    running = {
        box: fs.spawn(*argv, env={"MEMORYFS_BOX": box}, stdout=subprocess.PIPE, text=True)
        for box, argv in commands.items()
    }
    for _ in range(2):
        until(lambda: all(status(fs, box)["listening"] for box in commands), 30)
        crash_supervised(fs)
    fs.send("alice", "bob,carol,dave", "still there?")
    for box in ("bob", "carol"):
        assert running[box].stdout.readline().startswith(f"1 unread for {box}")
    (answer,) = until(lambda: ids(fs, "alice/inbox"), 30)
    assert "STILL THERE?" in (fs / "alice/by-id" / answer / "message").read_text()


@pytest.mark.parametrize("step", ["1 pwrite", "2 os.link"])
def test_the_send_command_outlasts_a_crash_and_sends_once(meddler, supervised, step):
    fs = supervised
    with meddler.ordering("die-at", step):
        done = fs.run("message", "--box", "alice", "send", "bob,carol", "once")
    assert meddler.last_words() and done.returncode == 0, done.stderr
    for folder in ("alice/sent", "bob/inbox", "carol/inbox"):
        assert ids(fs, folder) == done.stdout.split()


def test_several_mounts_at_once_give_one_server(fs):
    fs.kill()
    commands = [fs.spawn("memoryfs", "mount", stdout=subprocess.PIPE) for _ in range(4)]
    said = sorted(command.communicate()[0].split()[0] for command in commands)
    assert said == [b"already"] * 3 + [b"mounted"]
    assert Path("/proc/self/mounts").read_text().count(f" {fs.mnt} ") == 1
    assert fs.run("memoryfs", "unmount").stdout == "unmounted\n"
    assert not fs.attached and not server_pid(fs)


def test_a_crash_leaves_no_process_behind(supervised):
    fs = supervised
    id = fs.send("alice", "bob", "needle\n" * 100_000)
    assert ids(fs, "bob/search/needle") == [id]
    workers = descendants(fs.pid)
    crash_supervised(fs)
    assert workers
    until(lambda: not any(map(is_running, workers)))


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_killed_workers_are_replaced(fs):
    sent = []
    for _ in range(2):
        sent.append(fs.send("alice", "bob", "needle\n" * 100_000))
        assert ids(fs, "bob/search/needle") == sent
        workers = [
            pid
            for pid in descendants(fs.pid)
            if b"resource_tracker" not in Path(f"/proc/{pid}/cmdline").read_bytes()
        ]
        assert len(workers) >= 2
        for pid in workers:
            os.kill(pid, signal.SIGKILL)
        until(lambda: not any(map(is_running, workers)))  # noqa: B023


def delete(cache):
    shutil.rmtree(cache)


def truncate(cache):
    for path in cache.rglob("*"):
        if path.is_file():
            os.truncate(path, path.stat().st_size // 2)


def scribble(cache):
    """Each file keeps its first page, so that it opens and the damage shows only in use."""
    dice = random.Random(0)
    for path in cache.rglob("*"):
        if path.is_file():
            data = path.read_bytes()
            path.write_bytes(data[:8192] + dice.randbytes(max(0, len(data) - 8192)))


def scribble_on_the_index(cache):
    scribble(cache / "index")


def scribble_on_rows(cache):
    """Only the pages that hold a message's row; start-up reads none of them."""
    data = bytearray((cache / "catalog.db").read_bytes())
    for start in range(0, len(data), 4096):
        if b'"subject"' in data[start : start + 4096] and b"ci-7" in data[start : start + 4096]:
            data[start : start + 4096] = b"\xff" * 4096
    (cache / "catalog.db").write_bytes(data)


def answered(look):
    try:
        return look()
    except OSError:  # The server found the damage, and is starting again.
        return None


def test_a_ruined_cache_is_rebuilt_to_the_same_tree(fs):
    fs.expect_log("the catalog is damaged")
    fill(fs)
    before = everything(fs), found(fs)
    assert all(before[1][query] for query in QUERIES if query != "friday")
    assert before[1]["friday"] == []  # It was corrected.
    for ruin in (delete, truncate, scribble, scribble_on_the_index, scribble_on_rows):
        fs.unmount()
        ruin(fs.home / "cache")
        fs.mount()
        assert until(lambda: answered(lambda: (everything(fs), found(fs)))) == before, ruin


def test_the_cache_can_be_deleted_under_a_running_server(fs):
    fill(fs)
    found(fs)
    # `rmtree` fails if an index makes or removes a file meanwhile.
    until(lambda: not json.loads((fs / ".status").read_text())["index_backlog"], 60)
    shutil.rmtree(fs.home / "cache")
    id = fs.send("alice", "bob", "deploy again")
    control(fs, "bob", f"tag +todo {id}")
    before = everything(fs), found(fs)
    assert id in before[1]["deploy"] and id in before[1]["tag:todo"]
    assert faults(fs) == []
    fs.unmount()
    fs.mount()
    assert (everything(fs), found(fs)) == before


def test_changes_whose_events_overflowed_are_found(fs):
    most = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
    if most > 100_000:
        pytest.skip("this kernel's queue is too long to fill")
    read, deleted = (fs.send("alice", "bob", word) for word in ("read", "deleted"))
    maildir, pid = fs.home / "boxes/bob", fs.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        noise = fs.home / "boxes/carol/cur/.noise"
        for _ in range(most // 3 + 100):  # Each gives three events.
            os.close(os.open(noise, os.O_CREAT | os.O_WRONLY))
            noise.unlink()
        fs.drop("bob", outside_mail(Subject="dropped"))
        next(maildir.glob(f"new/*{deleted}*")).unlink()
        file = next(maildir.glob(f"new/*{read}*"))
        file.rename(maildir / "cur" / f"{file.name}:2,S")
    finally:
        os.kill(pid, signal.SIGCONT)
    shown = {record["subject"]: record["unread"] for record in fs.records("bob/inbox")}
    assert shown == {"read": False, "dropped": True}
    assert (fs / "bob/doorbell").read_text().startswith("1 unread")


def test_the_maildirs_alone_give_back_mail_flags_and_notes(fs):
    def essentials():
        folders = ("unread", "inbox", "archive", "sent", ".superseded")
        return [ids(fs, f"bob/{name}") for name in folders], files_in(fs / "bob/memory")

    fill(fs)
    before = essentials()
    fs.unmount()
    for folder in ("state", "cache", "logs"):
        shutil.rmtree(fs.home / folder)
    fs.mount()
    assert essentials() == before


def test_a_damaged_state_is_named_and_nothing_is_thrown_away(fs):
    fs.expect_log("state.db")
    id = fs.send("alice", "bob", "kept")
    fs.unmount()
    database = fs.home / "state/state.db"
    sound = database.read_bytes()
    database.write_bytes(b"x" * len(sound))
    done = fs.run("memoryfs", "mount")
    assert done.returncode and "state.db" in done.stderr and len(done.stderr.splitlines()) == 1
    assert database.read_bytes() == b"x" * len(sound)
    database.write_bytes(sound)
    fs.mount()
    assert ids(fs, "bob/inbox") == [id]


def test_marking_corrected_mail_gives_the_same_tree_as_a_rebuild(fs):
    for verbs in (("read", "unread"), ("unread", "read")):
        old = fs.send("alice", "bob", "wrong")
        control(fs, "bob", f"{verbs[0]} {old}")
        fs.send("alice", f"fix:{old}", "right")
        control(fs, "bob", f"{verbs[1]} {old}")
        before = everything(fs)
        request(fs, "reindex")
        assert everything(fs) == before


def pile_up(fs, folder, count):
    """Replace an empty folder of a maildir with one that holds much mail."""
    pile = fs.scratch / "pile"
    pile.mkdir()
    for number in range(count):
        (pile / str(number)).write_text(f"From: list@example.org\nSubject: {number}\n\nhi\n")
    pile.rename(fs.home / "boxes" / folder)
    until(lambda: int((fs / folder.split("/")[0] / "inbox/.count").read_text()) >= count)


def test_much_mail_after_a_reindex_reports_to_nobody(fs):
    pid = fs.pid
    fs.run("memoryfs", "reindex").check_returncode()
    pile_up(fs, "bob/new", 1100)
    assert fs.pid == pid


def test_a_box_that_is_being_reindexed_still_owes_and_gets_a_withdrawal(fs):
    id = fs.send("alice", "bob,carol", "Expect: reply\n\ndrop the table?")
    control(fs, "carol", f"archive {id}")
    pile_up(fs, "bob/cur", 2000)

    def total():
        return json.loads((fs / ".status").read_text())["messages"]

    for during_it in (
        lambda: ids(fs, "alice/waiting") == [id],
        lambda: "bob" in (fs / f"alice/by-id/{id}/receipts").read_text(),
        lambda: (fs / "alice/ctl").write_text(f"withdraw {id}\n"),
    ):
        reindex = fs.spawn("memoryfs", "reindex", stdout=subprocess.DEVNULL)
        while total() > 500 and reindex.poll() is None:
            pass
        assert during_it()
        assert reindex.wait(60) == 0
    assert ids(fs, "bob/.superseded") == [id]
