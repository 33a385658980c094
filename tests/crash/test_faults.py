"""A full, slow or failing disk, folders that others break, and a clock that jumps."""

import contextlib
import os
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from memoryfs.base import limits
from tests.crash.tools import body, control, everything, faults, files_in, holders_of, ids
from tests.harness import until
from tests.support.recall import status
from tests.support.tools import last_error, ls, needs, opened, outside_mail, refused, ring


@pytest.fixture
def small_disk(fs):
    """The home moves to a small disk. Gives a function that fills it, and gives the filler."""
    fs.unmount()
    moved = fs.home.rename(fs.scratch / "moved")
    fs.home.mkdir()
    if fs.run("mount", "-t", "tmpfs", "-o", "size=16m", "small", fs.home).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    fs.expect_log("cannot index.*(disk is full|[Nn]o space left)")

    def fill(leaving=0):
        if fs.running:  # Indexing would take some of the room that is left, or give some back.
            until(lambda: not status(fs)["index_backlog"], 60)
        with contextlib.suppress(OSError), open(fs.home / "filler", "ab", buffering=0) as filler:
            while filler.write(bytes(1 << 16)):
                pass
        os.truncate(fs.home / "filler", (fs.home / "filler").stat().st_size - leaving)
        return fs.home / "filler"

    try:
        fs.run("cp", "-a", f"{moved}/.", fs.home)
        fs.mount()
        yield fill
        (fs.home / "filler").unlink(missing_ok=True)
        fs.verify()
    finally:
        fs.kill()
        fs.run("umount", "--lazy", fs.home)


def test_a_full_disk_refuses_sends_and_keeps_the_rest_working(fs, small_disk):
    earlier = fs.send("alice", "bob", "earlier")
    (fs / "bob/memory/note").write_text("whole")
    assert faults(fs) == []
    filler = small_disk()
    with refused("ENOSPC"):
        fs.send("alice", "bob,carol", "no room")
    assert "no space left" in last_error(fs, "alice")
    with refused("ENOSPC"):
        control(fs, "bob", f"tag +mine {earlier}")
    with refused("ENOSPC"):
        (fs / "bob/memory/note").write_text("replaced")
    assert "earlier" in (fs / "bob/next").read_text()
    assert ids(fs, "bob/unread") == ids(fs, "carol/inbox") == []
    assert files_in(fs / "bob/memory") == {"note": "whole"}
    filler.unlink()
    later = fs.send("alice", "bob", "later")
    assert ids(fs, "bob/inbox") == ids(fs, "alice/sent") == [earlier, later]
    assert ids(fs, "bob/search/later") == [later]


@pytest.mark.parametrize("size", [20_000, 2_000_000])
def test_with_room_for_the_text_alone_it_goes_to_drafts(fs, small_disk, size):
    text = "123456789\n" * (size // 10)
    small_disk(leaving=size * 3 // 2)
    (fs / "alice/outbox/bob").write_text(text)
    assert ids(fs, "bob/inbox") == ids(fs, "alice/sent") == []
    assert list(files_in(fs / "alice/drafts").values()) == [text]
    assert "was not sent: no space left" in (fs / "alice/next").read_text()


@pytest.mark.parametrize("end", ["kill", "unmount"])
def test_on_a_full_disk_the_server_serves_or_says_why_not(fs, small_disk, end):
    id = fs.send("alice", "bob", "kept")
    filler = small_disk()
    getattr(fs, end)()
    small_disk()
    done = fs.run("memoryfs", "mount")
    try:
        if done.returncode:
            assert "full" in done.stderr.lower() or "no space" in done.stderr.lower()
            assert len(done.stderr.splitlines()) == 1
            filler.unlink()
            assert fs.run("memoryfs", "mount").returncode == 0
        assert ids(fs, "bob/inbox") == [id]
    finally:
        fs.run("memoryfs", "unmount")


def test_a_purge_on_a_full_disk_is_done_or_refused(fs, small_disk):
    id = fs.send("alice", "bob", "secretword")
    filler = small_disk(leaving=8192)
    done = fs.run("memoryfs", "purge", "--yes", id)
    if done.returncode:
        assert "full" in done.stderr.lower() or "no space" in done.stderr.lower()
    filler.unlink()
    if "unmount and mount to finish" in done.stderr:
        fs.unmount()
        fs.mount()
    elif done.returncode:
        assert ids(fs, "bob/inbox") == [id]
        return
    assert ids(fs, "bob/inbox") == holders_of(fs, "secretword") == []


def test_a_stuck_disk_delays_only_those_who_wait_for_it(fs, meddler):
    with ThreadPoolExecutor() as pool:
        with meddler.ordering("hold-syncs"):
            waiting = pool.submit(fs.send, "alice", "bob", "durable")
            assert (fs / "bob/doorbell").read_text().startswith("1 unread")
            (fs / "bob/drafts/reply").write_text("quick")
            (fs / "bob/drafts/reply").rename(fs / "bob/outbox/carol")
            assert "quick" in (fs / "carol/next").read_text()
            (fs / "carol/memory/note").write_text("saved")
            (fs / "dave").mkdir()
            assert not waiting.done()
        assert [waiting.result()] == ids(fs, "bob/inbox")


def test_when_the_disk_falls_far_behind_senders_wait(fs, meddler):
    total = limits.UNSYNCED_MESSAGES + 200

    def flood():
        for number in range(total):
            (fs / "alice/outbox/bob").write_text(str(number))

    def count():
        return int((fs / "bob/inbox/.count").read_text())

    fs.send("carol", "alice", "so that no earlier sync is the one that is held")
    with ThreadPoolExecutor() as pool:
        with meddler.ordering("hold-syncs"):
            pool.submit(fs.send, "alice", "carol", "holds up the syncs")
            until(lambda: ids(fs, "carol/inbox"))
            flooding = pool.submit(flood)
            until(lambda: count() >= limits.UNSYNCED_MESSAGES, 30)
            time.sleep(0.2)
            assert count() == limits.UNSYNCED_MESSAGES
        flooding.result()
    assert count() == total


def test_a_failed_sync_gives_no_id_and_a_retry_no_duplicate(fs, meddler):
    fs.expect_log("cannot sync")
    text = "To: bob\nMessage-ID: <once@test>\n\nonce"
    with meddler.ordering("fail-syncs"):
        with refused("EIO"):
            fs.send("alice", "m.eml", text)
        assert len(os.listdir(fs.home / "queue")) == 1
    assert [fs.send("alice", "m.eml", text)] == ids(fs, "bob/inbox")


def test_the_send_command_never_calls_delivered_mail_refused(fs, meddler):
    fs.expect_log("cannot sync")
    with meddler.ordering("fail-syncs"):
        done = fs.run("message", "--box", "alice", "send", "bob", "once")
    assert len(ids(fs, "bob/inbox")) == 1
    assert done.returncode == 2 and "--key" in done.stderr


@pytest.fixture
def unprivileged(fs):
    """The wrapper under which a server, even root's, must obey the modes of files."""
    rights = "-dac_override,-dac_read_search"
    wrapper = ["setpriv", "--bounding-set", rights, "--inh-caps", rights] * (os.geteuid() == 0)
    fs.unmount()
    fs.mount(*wrapper)
    return wrapper


@contextlib.contextmanager
def read_only(maildir):
    try:
        for part in ("new", "cur"):
            (maildir / part).chmod(0o500)
        yield
    finally:
        for folder in maildir.glob("*"):
            folder.chmod(0o700)


@needs("setpriv")
def test_a_read_only_maildir_fails_the_whole_send_and_no_other(fs, unprivileged):
    earlier = fs.send("alice", "carol", "earlier")
    with read_only(fs.home / "boxes/carol"):
        with refused("EACCES"):
            fs.send("alice", "bob,carol", "for both or neither")
        assert ids(fs, "alice/sent") == [earlier] and ring(fs, "bob") is None
        assert list(files_in(fs / "alice/drafts").values()) == ["for both or neither"]
        assert "carol" in last_error(fs, "alice").partition(": ")[2].partition("; kept")[0]
        with refused("EACCES"):
            control(fs, "carol", f"read {earlier}")
        assert body(fs, "carol", earlier) == b"earlier"
        assert [fs.send("alice", "bob", "for bob")] == ids(fs, "bob/inbox")


@needs("setpriv")
def test_a_delivery_that_cannot_be_finished_holds_up_no_other_box(fs, meddler, unprivileged):
    fs.expect_log("carol")
    with meddler.ordering("die-at", "2 os.link"), pytest.raises(OSError):
        fs.send("alice", "bob,carol", "for both")
    fs.kill()
    with read_only(fs.home / "boxes/carol"):
        fs.mount(*unprivileged)
        fs.send("bob", "alice", "mail flows")
        fs.unmount()
    fs.mount()
    assert len(ids(fs, "alice/sent")) == 1
    assert ids(fs, "alice/sent") == ids(fs, "bob/inbox") == ids(fs, "carol/inbox")


@needs("setpriv")
def test_a_purge_that_cannot_delete_takes_no_later_mail_with_it(fs, unprivileged):
    fs.expect_log("carol")
    fs.send("alice", "carol", "doomed")
    with read_only(fs.home / "boxes/carol"):
        assert "carol" in fs.run("memoryfs", "purge", "--yes", "carol").stderr
    (fs / "carol").mkdir(exist_ok=True)
    later = fs.send("alice", "carol", "acknowledged afterwards")
    fs.unmount()
    fs.mount()
    assert later in ids(fs, "carol/inbox")


@needs("setpriv")
def test_a_purge_takes_a_message_out_of_the_queue_too(fs, meddler, unprivileged):
    fs.expect_log("carol")
    with meddler.ordering("die-at", "2 os.link"), pytest.raises(OSError):
        fs.send("alice", "bob,carol", "secretword")
    fs.kill()
    with read_only(fs.home / "boxes/carol"):
        fs.mount(*unprivileged)
    assert fs.run("memoryfs", "purge", "--yes", *ids(fs, "alice/sent")).returncode == 0
    assert holders_of(fs, "secretword") == []


def test_a_vanished_maildir_is_reported_and_its_mail_comes_back_with_it(fs):
    id = fs.send("alice", "bob", "Tags: ci\n\nhello")
    control(fs, "bob", f"read {id}\ntag +mine {id}")
    before = everything(fs)
    away = (fs.home / "boxes/bob").rename(fs.scratch / "away")
    until(lambda: "is gone" in (fs / "bob/errors").read_text())
    assert ids(fs, "bob/inbox") == [] and ids(fs, "alice/sent") == [id]
    away.rename(fs.home / "boxes/bob")
    until(lambda: ids(fs, "bob/inbox"))
    assert everything(fs) == before


def test_a_deleted_maildir_is_made_again(fs):
    for folder in ("", "cur", "new", ".Sent"):
        shutil.rmtree(fs.home / "boxes/bob" / folder)
        id = fs.send("alice", "bob", "hello")
        assert "hello" in (fs / "bob/next").read_text()
        assert ids(fs, "bob/unread") == []
        assert fs.send("bob", f"re:{id}", "thanks") in ids(fs, "bob/sent")
        fs.drop("bob", outside_mail())
        assert until(lambda: ids(fs, "bob/unread"))


def test_another_program_may_move_and_delete_mail(fs):
    marked, moved, deleted = (fs.send("alice", "bob", word) for word in ("one", "two", "three"))
    names, boxes = ls(fs, "bob/inbox"), fs.home / "boxes"
    file = {id: next(boxes.glob(f"bob/new/*{id}*")) for id in (marked, moved, deleted)}
    with opened(fs / "bob/take", os.O_RDWR) as claim:
        assert marked.encode() in os.read(claim, 4096)
        file[marked].rename(boxes / "bob/cur" / f"{file[marked].name}:2,F")
        file[moved].rename(boxes / "carol/new" / file[moved].name)
        file[deleted].unlink()
        os.write(claim, b"ack")
    assert ls(fs, "bob/inbox") == names[:1] and ls(fs, "carol/inbox") == names[1:2]
    assert ids(fs, "bob/unread") == ids(fs, "bob/search/three") == []
    assert [name.partition(":")[2] for name in os.listdir(boxes / "bob/cur")] == ["2,FS"]
    with refused("ENXIO"):
        fs.send("bob", f"re:{deleted}", "too late")


def test_a_clock_that_jumps_back_changes_no_order(fs, meddler):
    note, sent = fs / "bob/memory/note", [fs.send("alice", "bob", "before")]
    note.write_text("0")
    assert ring(fs, "bob")
    for jump, restart in enumerate(("", "crash", "crash and lose the cache"), 1):
        meddler.order("clock", -86400 * jump)
        if restart:
            fs.kill()
            if "cache" in restart:
                shutil.rmtree(fs.home / "cache")
            fs.mount()
            ring(fs, "bob")
        sent.append(fs.send("alice", "bob", f"after {jump}"))
        note.write_text(str(jump))
        assert ring(fs, "bob")
        assert [name[-14:-4] for name in ls(fs, "bob/inbox")] == sent
    history = sorted(files_in(fs / "bob/memory/.history/note").items())
    assert [text for _, text in history] == list("0123")


def test_a_folder_of_notes_that_becomes_a_file_fails_no_send(fs, meddler):
    with meddler.ordering("hold-syncs"):
        (fs / "alice/outbox/carol").write_text("holds up the syncs")
        fs.sh("sleep 0.05; cd bob/memory; mkdir -p a/b; echo x > a/b/x.md; rm -r a; echo y > a")
    assert [fs.send("alice", "bob", "hello")] == ids(fs, "bob/inbox")


@pytest.mark.parametrize("option", [[], ["--append"]])
def test_memory_write_never_calls_a_failed_save_done(fs, small_disk, option):
    text = "123456789\n" * 30_000
    (fs / "bob/memory/note").write_text("short")
    assert faults(fs) == []
    small_disk(leaving=len(text) * 3 // 2)  # room for the writes, but not for the save
    done = fs.run("memory", "write", "--box", "bob", "note", *option, input=text)
    assert done.returncode == 1 and "no space left" in done.stderr


@needs("setpriv")
def test_a_folder_that_cannot_be_synced_fails_only_its_own_mail(fs, unprivileged):
    fs.expect_log("carol")
    (fs.home / "boxes/carol/new").chmod(0o300)  # It takes links, but cannot be opened.
    with refused("EIO"):
        fs.send("alice", "carol", "not yet on disk")
    assert [fs.send("alice", "bob", "hello")] == ids(fs, "bob/inbox")
    assert len(os.listdir(fs.home / "queue")) == 1
    (fs.home / "boxes/carol/new").chmod(0o700)
    until(lambda: not os.listdir(fs.home / "queue"))
