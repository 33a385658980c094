"""What someone can do who holds one box's folder, and what another user can see."""

import os
import tempfile
from pathlib import Path

import pytest

from tests.crash.tools import as_root, control, everything, files_in, ids
from tests.support.sandbox import around
from tests.support.tools import needs, opened, refused

SECRET = "carolsecret"


@pytest.fixture
def secret(fs):
    """The id of mail between alice and carol, which is none of bob's business."""
    id = fs.send(
        "alice", "m.eml", f"To: carol\nMessage-ID: <known@test>\nExpect: reply\n\n{SECRET}"
    )
    (fs / "carol/memory/note").write_text(SECRET)
    (fs / "carol/drafts/draft").write_text(SECRET)
    fs.send("alice", "bob", "for bob")
    return id


@pytest.fixture
def inside(fs):
    """Runs a script with bob's folder at /box, and neither the home nor the rest of the mount."""
    sandbox = around(fs, "bob")
    return lambda script: fs.run(*sandbox, "bash", "-c", script, errors="replace")


@needs("bwrap")
def test_a_box_folder_alone_is_enough(fs, inside):
    asked = fs.send("alice", "bob", "Expect: reply\n\nping")
    done = inside(
        f"set -e; test ! -e {fs.home}; cat doorbell next who; ls search/ping; echo n > memory/n;"
        f"echo pong > outbox/re:{asked}; message send carol hello"
    )
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("1 unread", "ping", "carol", f"{asked}.eml"))
    assert "pong" in (fs / "alice/by-id" / asked / "answer").read_text()
    assert [record["from"] for record in fs.records("carol/inbox")] == ["bob"]


@needs("bwrap")
def test_from_inside_no_other_box_can_be_read_or_changed(fs, inside, secret):
    before = everything(fs)
    paths = [f"by-id/{id}/{name}" for id in (secret, secret[:4]) for name in ("raw", "quoted")]
    paths += ["../carol/inbox/*", "members/../../carol/next", "memory/.history/../../../carol/next"]
    queries = [SECRET, "id:known@test", "x) or (to:carol", "path:..%2F**", "*", "tag:memory"]
    attempts = [f"cat {path}" for path in paths] + [f"cat 'search/{q}'/*" for q in queries]
    attempts += [f"echo '{verb} {secret}' > ctl" for verb in ("read", "tag +x", "withdraw")]
    attempts += [f"echo x > outbox/{verb}:{secret}" for verb in ("re", "all", "fix")]
    attempts += ["touch ../carol/members/bob", "echo 'rename carol mine' > ctl"]
    attempts += ["cat who who.json status events errors last receipts", "grep -r . ."]
    done = inside("\n".join(attempts))
    assert "for bob" in done.stdout
    assert SECRET not in (done.stdout + done.stderr).replace(f"search/{SECRET}", "")
    assert everything(fs) == before


def test_a_box_can_offer_its_mail_to_another_but_not_ask_for_theirs(fs):
    (fs / "bob/members/carol").touch()
    control(fs, "bob", "follow carol")
    fs.send("alice", "carol", SECRET)
    control(fs, "carol", "state idle")
    assert ids(fs, "bob/inbox") == [] and SECRET not in (fs / "bob/next").read_text()


@pytest.mark.parametrize("lines", [0, 1], ids=["as a whole message", "as header lines"])
def test_nothing_written_to_an_outbox_speaks_for_another_box(fs, secret, lines):
    forgeries = [
        "From: alice",
        "From: bob, alice",
        "From: bob\nFrom: alice",
        "From: alice <bob>",
        "Sender: alice\nResent-From: alice",
        "X: y\rFrom: alice@memoryfs.invalid",
        "Subject: =?utf-8?q?x=0AFrom:_alice=0AMemoryfs-Note:_note_x?=",
        "Date: =?utf-8?q?x=0AMemoryfs-Recipients:_alice?=",
        "Memoryfs-Recipients: alice\nMemoryfs-Note: ../../../carol/memory/note x",
        "Supersedes: <known@test>",
        f"X-Supersedes: {secret}",
        "Message-ID: <known@test>",
    ]
    before, accepted = everything(fs), []
    for forgery in forgeries:
        name, head = ("carol", "") if lines else ("m.eml", "To: carol\n")
        try:
            accepted.append(fs.send("bob", name, f"{head}{forgery}\n\nforged"))
        except OSError:
            assert not lines
    after = everything(fs)
    assert len(accepted) > 5 and ids(fs, "carol/inbox") == [secret, *accepted]
    assert {record["from"] for record in after["carol"]["inbox"][:-1]} == {"bob"}
    assert after["alice"] == before["alice"]
    for part in ("memory", "history", "owed", ".superseded"):
        assert after["carol"][part] == before["carol"][part]
    assert not after["bob"]["memory"] and not after["bob"]["history"]


def test_a_borrowed_message_id_answers_and_hides_nothing(fs, secret):
    borrowed = fs.send("bob", "m.eml", "To: carol\nMessage-ID: <known@test>\n\nharmless")
    fs.send("carol", f"re:{borrowed}", "only for bob")
    assert ids(fs, "carol/owed") == ids(fs, "alice/waiting") == [secret]
    assert ids(fs, f"carol/search/{SECRET} tag:inbox") == [secret, borrowed]  # as in notmuch
    assert ids(fs, f"bob/search/{SECRET}") == []
    fs.send("bob", f"fix:{borrowed}", "corrected")
    assert secret in ids(fs, "carol/inbox")
    assert ids(fs, f"carol/search/{SECRET} tag:inbox") == [secret]
    assert secret in ids(fs, "carol/search/tag:unread")


def test_an_open_file_does_not_speak_for_the_next_box_of_that_name(fs):
    with opened(fs / "bob/outbox/alice", os.O_WRONLY | os.O_CREAT) as fd:
        os.write(fd, b"from the old bob")
        assert fs.run("memoryfs", "purge", "--yes", "bob").returncode == 0
        (fs / "bob").mkdir()
    assert ids(fs, "alice/inbox") == ids(fs, "bob/sent") == []
    fs.unmount()
    fs.mount()
    assert files_in(fs / "bob/drafts") == {}


def test_the_server_opens_and_runs_nothing_that_a_box_names(fs):
    private, ran = fs.scratch / "private", fs.scratch / "ran"
    private.write_text(SECRET)
    for folder in ("drafts", "memory", "outbox"):
        with refused("EPERM"):
            (fs / "bob" / folder / ".link").symlink_to(private)
        with refused("EPERM"):
            os.mkfifo(fs / "bob" / folder / ".fifo")
    for setting in ("sendmail", "post_new_command", "wake"):
        for line in (f"set {setting} /bin/true", f"{setting} touch {ran}"):
            with refused("EINVAL"):
                control(fs, "bob", line)
    for address in (f"|touch${{IFS}}{ran}", str(ran), "../../../ran", "bob@localhost"):
        with refused("ENXIO", "EINVAL"):
            fs.send("bob", "m.eml", f"To: {address}\n\nx")
    external = f'Content-Type: message/external-body; access-type=local-file; name="{private}"'
    id = fs.send("bob", "m.eml", f"To: bob\nAttach: {private}\n{external}\n\nX: y\n\n")
    shown = files_in(fs / "bob/by-id" / id / "parts")
    assert SECRET not in str(shown) + (fs / "bob/by-id" / id / "raw").read_text()
    assert ids(fs, f"bob/search/{SECRET}") == [] and not ran.exists()


@as_root
@needs("setpriv")
def test_another_user_sees_nothing(fs, secret):
    def stranger(*argv):
        return fs.run("setpriv", "--reuid=54321", "--regid=54321", "--clear-groups", *argv)

    fs.scratch.chmod(0o755)
    assert ".memoryfs" in stranger("ls", "-a", fs.scratch).stdout
    fs.unmount()
    with tempfile.TemporaryDirectory(dir=fs.scratch) as public:
        os.chmod(public, 0o755)
        fs.mnt = fs.env["MEMORYFS_MOUNT"] = Path(public)  # outside the home, which guards it too
        fs.mount()
        folders = [fs.home, fs.home / "boxes/carol/new", fs.home / "state/admin", fs.mnt]
        looks = [stranger("ls", path) for path in (*folders, fs / "carol/inbox")]
        looks.append(stranger("cat", fs / "carol/by-id" / secret / "raw"))
        looks.append(stranger("touch", fs / "carol/members/bob"))
        fs.unmount()
    assert all(not look.stdout and "Permission denied" in look.stderr for look in looks)
