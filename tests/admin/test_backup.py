"""`memoryfs backup` and `restore`."""

import gzip
import io
import json
import os
import pty
import random
import shutil
import tarfile
import threading
from contextlib import closing, suppress
from itertools import count

import pytest

from memoryfs.base.home import Home
from memoryfs.base.progress import unwatched
from memoryfs.base.refusal import Refusal
from memoryfs.daemon.backup import archive
from memoryfs.maildirs.drop import drop
from tests.crash.make_home import described, fill
from tests.crash.tools import everything, holders_of, ids, request
from tests.harness import Mount, until
from tests.support.agent import Agent
from tests.support.tasks import pick, post, standing
from tests.support.tools import cat, ctl, join, outside_mail, status


def succeed(user, *words):
    done = user.run("memoryfs", *words)
    assert done.returncode == 0, done.stderr
    return done


def complaint(user, *words):
    done = user.run("memoryfs", *words)
    assert done.returncode == 1 and done.stderr.count("\n") == 1, done.stderr
    return done.stderr


@pytest.fixture
def elsewhere():
    """Another user, who has no home yet."""
    with closing(Mount()) as user:
        yield user
        user.verify()


def test_a_restored_home_shows_the_same_and_has_no_live_session(fs, elsewhere):
    fill(fs)
    (fs / "bob/drafts/odd \\ name\né").write_text("kept")
    task = post(fs)
    assert pick(fs, "bob") == task
    held = fs.send("alice", "bob", "Hold-Until: 1h\n\nlater\n")
    succeed(fs, "halt", "alice")
    before = described(fs)
    agent = Agent(fs).start()
    (fs / "far").mkdir()
    fs.send("far", agent.box, "for the session")
    fs.configure('sendmail = "sh -c \'exit 75\'"\nrelay_domains = ["far.test"]\n')
    fs.send("far", "dana@far.test", "waiting")
    until(lambda: "delayed" in cat(fs, "far/next"))
    for part in ("cur", "new"):
        (fs.scratch / "Maildir" / part).mkdir(parents=True)
    (fs.scratch / "Maildir/new/letter").write_bytes(outside_mail())
    succeed(fs, "attach", "work", "Maildir")

    file = fs.scratch / "mail.tar.gz"
    terminal, its_end = pty.openpty()
    fs.run("memoryfs", "backup", file, stderr=its_end).check_returncode()
    os.close(its_end)
    shown = b""
    with suppress(OSError):  # EIO is how a terminal ends.
        while chunk := os.read(terminal, 1 << 16):
            shown += chunk
    os.close(terminal)
    assert b"100%" in shown
    assert file.stat().st_mode & 0o777 == 0o600 and not list(fs.home.glob("snapshot*"))
    unpacking = "mkdir x; cd x; tar -xf ../mail.tar.gz && sha256sum -c --quiet SHA256SUMS && ls"
    unpacked = fs.run("sh", "-c", unpacking)
    assert unpacked.returncode == 0 and not {"cache", "mnt", "logs"} & {*unpacked.stdout.split()}
    succeed(fs, "detach", "work")
    shutil.rmtree(fs.scratch / "Maildir")

    assert "no longer attached as work" in succeed(elsewhere, "restore", file).stderr
    assert elsewhere.home.stat().st_mode & 0o777 == 0o700
    elsewhere.mount()
    after = described(elsewhere)
    for part in before:
        assert {key: after[part][key] for key in before[part]} == before[part]
    assert standing(elsewhere, task) == ("taken", "bob") and ids(elsewhere, "alice/held") == [held]
    assert status(elsewhere, "alice")["state"] == "halted"
    assert agent.process.poll() is None and status(elsewhere, agent.box)["state"] == "dormant"
    assert "for the session" in cat(elsewhere, f"{agent.box}/next")
    assert "when the backup was made" in cat(elsewhere, "far/take")
    assert ids(elsewhere, "work/inbox") == []
    assert "overwrites nothing" in complaint(elsewhere, "restore", file)


def test_a_backup_under_traffic_is_of_one_instant(fs, elsewhere):
    join(fs, "crew", "bob", "carol")
    (fs / "name-0").mkdir()
    fs.send("alice", "name-0", "in a box that keeps moving")
    for number in range(300):
        fs.drop("carol", outside_mail(Subject=f"old {number}"))
    stopping, has_dropped, sent = threading.Event(), threading.Event(), []

    def talk():
        for number in count():
            sent.append(fs.send("alice", "crew", f"number {number}"))
            ctl(fs, "bob", f"tag +seen {sent[-1]}\narchive {sent[-1]}\n")
            (fs / "alice/memory/count").write_text(f"{number}")
            (fs / "alice/drafts/count").write_text(f"{number}")
            (fs / f"name-{number}").rename(fs / f"name-{number + 1}")
            if stopping.is_set():
                return

    def deliver():
        while not stopping.wait(0.01):
            drop(Home(str(fs.home)), "crew", outside_mail())
            has_dropped.set()

    threads = [threading.Thread(target=each) for each in (talk, deliver)]
    for thread in threads:
        thread.start()
    try:
        until(lambda: len(sent) > 3 and has_dropped.is_set())
        earlier = len(sent)
        succeed(fs, "backup", "mail.tar.gz")
        later = len(sent) + 1  # The send that is under way may be in the backup.
        until(lambda: len(sent) > later)
        assert all(thread.is_alive() for thread in threads)
    finally:
        stopping.set()
        for thread in threads:
            thread.join()

    succeed(elsewhere, "restore", fs.scratch / "mail.tar.gz")
    elsewhere.mount()
    got = ids(elsewhere, "alice/sent")[1:]
    assert earlier <= len(got) < len(sent) and got == sent[: len(got)]
    archived, to_crew = ids(elsewhere, "bob/archive"), set(ids(elsewhere, "crew/inbox"))
    assert set(got) < to_crew == {*archived, *ids(elsewhere, "bob/inbox")}
    carols = set(ids(elsewhere, "carol/inbox"))
    assert to_crew < carols and len(carols - to_crew) == 300
    (moving,) = [name for name in os.listdir(elsewhere.mnt) if name.startswith("name-")]
    assert len(ids(elsewhere, f"{moving}/inbox")) == 1
    steps = [
        len(got),
        len(ids(elsewhere, "bob/by-tag/seen")),
        len(archived),
        int(cat(elsewhere, "alice/memory/count")) + 1,
        int(moving.removeprefix("name-")),
    ]
    assert steps == sorted(steps, reverse=True) and steps[0] - steps[-1] <= 1


def test_a_backup_harms_no_file_and_keeps_nothing_from_a_purge(fs, elsewhere):
    secret = fs.send("alice", "bob", "a-secret-word")
    request(fs, "snapshot")  # as a killed backup leaves it
    request(fs, "purge", secret)
    assert holders_of(fs, "a-secret-word") == []

    (fs.scratch / "thesis").write_text("years of work")
    assert "is not a backup" in complaint(fs, "backup", "thesis")
    assert "is inside" in complaint(fs, "backup", fs / "alice/drafts/mail.tar.gz")
    assert "not a memoryfs home" in complaint(elsewhere, "backup", "mail.tar.gz")
    succeed(fs, "backup", "mail.tar.gz")
    first = (fs.scratch / "mail.tar.gz").read_bytes()
    fs.send("alice", "bob", random.Random(1).randbytes(200_000).hex())
    request(fs, "check")
    failed = fs.run("sh", "-c", "ulimit -f 100; memoryfs backup mail.tar.gz")
    assert failed.returncode == 1 and "File too large" in failed.stderr
    assert (fs.scratch / "mail.tar.gz").read_bytes() == first
    assert not [*fs.scratch.glob(".memoryfs-partial*"), *fs.home.glob("snapshot*")]

    before = everything(fs)
    fs.unmount()
    succeed(fs, "backup", "mail.tar.gz")
    elsewhere.home.mkdir()
    succeed(elsewhere, "restore", fs.scratch / "mail.tar.gz")
    elsewhere.mount()
    assert everything(elsewhere) == before


def repacked(whole, change):
    """The archive with its list of members and contents changed, and a valid gzip sum."""
    with tarfile.open(fileobj=io.BytesIO(whole)) as tar:
        members = [(each, tar.extractfile(each).read() if each.isreg() else b"") for each in tar]
    output = io.BytesIO()
    with tarfile.open(fileobj=output, mode="w:gz") as tar:
        for each, content in change(members):
            each.size = len(content)
            tar.addfile(each, io.BytesIO(content))
    return output.getvalue()


def test_a_faulty_archive_is_refused_before_anything_is_written(fs, elsewhere):
    fs.send("alice", "bob", "the original")
    succeed(fs, "backup", "mail.tar.gz")
    assert "is whole" in succeed(fs, "restore", "--check", "mail.tar.gz").stdout
    whole, file = (fs.scratch / "mail.tar.gz").read_bytes(), fs.scratch / "faulty"

    def adding(name, type=tarfile.REGTYPE, link=""):
        member = tarfile.TarInfo(name)
        member.type, member.linkname = type, link
        return repacked(whole, lambda members: [*members[:-1], (member, b""), members[-1]])

    def labelled(**versions):
        label = json.dumps(versions).encode()
        return repacked(whole, lambda members: [(members[0][0], label), *members[1:]])

    def altered(members):
        return [(each, content.replace(b"original", b"imitated")) for each, content in members]

    outside = f"{elsewhere.scratch}/out"
    misplaced = ("../out", outside, "/out", "boxes/../../out", "boxes/..", "mnt/x", "cache")
    faulty = {
        "not a memoryfs backup": [b"", gzip.compress(b"text"), repacked(whole, lambda m: m[1:])],
        "damaged": [whole[:-1], whole[: len(whole) // 2], whole[:-8] + bytes(8)],
        "do not match": [repacked(whole, altered), adding("boxes/more")],
        "is missing": [repacked(whole, lambda members: members[:-1])],
        "upgrade memoryfs": [labelled(archive=2), labelled(format=99), labelled(state=999)],
        "no place in a home": [adding(name) for name in misplaced],
        "neither a file nor": [
            adding("boxes/link", tarfile.SYMTYPE, outside),
            adding("boxes/link", tarfile.LNKTYPE, "../out"),
            adding("boxes/pipe", tarfile.FIFOTYPE),
        ],
    }
    untouched = elsewhere.scratch.stat().st_mtime_ns
    for cause, contents in faulty.items():
        for content in contents:
            file.write_bytes(content)
            with pytest.raises(Refusal, match=cause):
                archive.read(file, unwatched)
        assert cause in complaint(elsewhere, "restore", file)
    assert elsewhere.scratch.stat().st_mtime_ns == untouched

    chance = random.Random(16)
    for _ in range(100):
        flipped = bytearray(whole)
        flipped[chance.randrange(10, len(whole))] ^= 1 << chance.randrange(8)
        file.write_bytes(flipped)
        with suppress(Refusal):
            archive.read(file, unwatched)
            assert gzip.decompress(flipped) == gzip.decompress(whole)


def test_a_pipe_is_refused_in_both_directions(fs, elsewhere):
    assert "standard output" in complaint(fs, "backup", "-")
    assert not (fs.scratch / "-").exists()
    done = elsewhere.run("memoryfs", "restore", "/dev/stdin", input="anything")
    assert done.returncode == 1 and "not a regular file" in done.stderr
