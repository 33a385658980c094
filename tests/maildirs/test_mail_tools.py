"""mblaze and NeoMutt on the store while it is mounted, and maildirs that are attached."""

import os
import pty
import re
import subprocess
from contextlib import suppress

import pytest

from tests.harness import until
from tests.support.tools import body, cat, ctl, found, held, needs, output, outside_mail, status

pytestmark = needs("mlist", "mflag", "mdeliver")


def tool(fs, script, **env):
    """Run a script in the user's own folder, with bob's maildir as $BOB."""
    env |= {"BOB": fs.home / "boxes/bob", "MBLAZE": fs.scratch, "MBLAZE_PAGER": ""}
    done = fs.run("bash", "-eo", "pipefail", "-c", script, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout


def subjects(fs, options, maildir="$BOB"):
    return tool(fs, f"mlist {options} {maildir} | mhdr -d -h subject | sort").splitlines()


def neomutt(fs, maildir, keys):
    """Press the keys, save and quit. Gives the screen as it was at first."""
    (fs.scratch / "muttrc").write_text(
        "set folder=~ mbox_type=Maildir sort=subject delete=yes move=no\n"
        "set index_format='%Z %F: %s'\n"
    )

    def tmux(*words):
        return fs.run("tmux", "-S", fs.scratch / "tmux", *words).stdout

    tmux("new-session", "-d", "neomutt", "-n", "-F", "muttrc", "-f", maildir)
    try:
        screen = until(lambda: "Msgs:" in (seen := tmux("capture-pane", "-p")) and seen)
        tmux("send-keys", *keys, "q")
        until(lambda: not tmux("list-sessions"))
    finally:
        tmux("kill-server")
    return screen


@pytest.fixture
def maildir(fs):
    """Someone's own maildir, with mail that is new, old, and read and flagged."""
    path = fs.scratch / "Maildir"
    tool(fs, "mmkdir Maildir Maildir/.Lists")
    for name in "new/1.a.host", "cur/2.b.host,S=99:2,", "cur/3.c.host:2,FRSa", ".Lists/new/4.d":
        (path / name).write_bytes(outside_mail(Subject=f"number {name.split('/')[-1][0]}"))
    (path / "dovecot-uidlist").write_text("3 V1 N4\n")
    return path


def snapshot(folder):
    return {
        str(path.relative_to(folder)): path.is_file()
        and (path.read_bytes(), path.stat().st_mtime_ns, path.stat().st_ino, path.stat().st_mode)
        for path in folder.rglob("*")
    }


def test_mblaze_reads_mail_threads_and_attachments(fs):
    (fs.scratch / "log.bin").write_bytes(bytes(range(256)))
    id = tool(fs, "message --box alice send bob 'naïve ✓' -s Grüße --attach log.bin").strip()
    fs.send("bob", f"re:{id}", "thanks")
    assert "naïve ✓" in tool(fs, "mshow $(mlist $BOB)")
    tool(fs, "mshow -O $(mlist $BOB) log.bin | cmp - log.bin")
    thread = tool(fs, "mlist $BOB $BOB/.Sent | mthread | mscan -f '%i%s'")
    assert thread.splitlines() == ["Grüße", " Re: Grüße"]


def test_flags_go_both_ways_with_mblaze(fs):
    one, two = (fs.send("alice", "bob,carol", subject) for subject in ("one", "two"))
    ctl(fs, "bob", f"read {one}")
    assert (subjects(fs, "-S"), subjects(fs, "-s")) == (["one"], ["two"])

    tool(fs, "seen=$(mlist -S $BOB); minc $BOB; mlist -s $BOB | mflag -S -F; mflag -s $seen")
    assert held(fs, "bob/unread") == [one]
    assert held(fs, "carol/unread") == [one, two]
    assert " bob read " in cat(fs, f"alice/by-id/{two}/receipts")

    ctl(fs, "bob", f"archive {two}")
    assert subjects(fs, "-X A -F -S") == ["two"]
    tool(fs, "mlist -X A $BOB | mflag -x A; mlist -s $BOB | mflag -X A")
    assert (held(fs, "bob/inbox"), held(fs, "bob/archive")) == ([two], [one])


def test_mdeliver_rings(fs):
    listener = fs.spawn("cat", fs / "bob/doorbell", stdout=subprocess.PIPE, text=True)
    (fs.scratch / "mail").write_bytes(outside_mail("by mdeliver\n"))
    tool(fs, "mdeliver $BOB < mail")
    assert output(listener).startswith("1 unread")
    assert "by mdeliver" in cat(fs, "bob/next")


@needs("neomutt", "tmux")
def test_flags_go_both_ways_with_neomutt(fs):
    a, b, c, d = (fs.send("alice", "bob", f"{letter} größe") for letter in "abcd")
    ctl(fs, "bob", f"read {b}\narchive {c}")
    # Read a, make b unread, flag c; d is left alone.
    keys = ["1", "Enter", "Enter", "q", "2", "Enter", "N", "3", "Enter", "F"]
    screen = neomutt(fs, fs.home / "boxes/bob", keys)
    assert re.findall(r"(?m)^(.).* alice\S*: (.) größe", screen) == [
        *zip("N  N", "abcd", strict=True)
    ]
    assert held(fs, "bob/unread") == [b, d]
    assert (held(fs, "bob/inbox"), held(fs, "bob/archive")) == ([a, b, d], [c])
    assert subjects(fs, "-F") == ["c größe"]


@needs("neomutt", "tmux")
def test_deleting_in_neomutt_removes_the_mail_from_that_box_only(fs):
    id = fs.send("alice", "bob,carol", "unwanted")
    neomutt(fs, fs.home / "boxes/bob", ["d"])
    assert held(fs, "bob/inbox") == found(fs, "bob", "unwanted") == []
    assert body(fs, "carol", id) == "unwanted"


def test_attach_changes_only_the_flags_that_are_set(fs, maildir):
    before = snapshot(maildir)
    assert tool(fs, "memoryfs attach work Maildir") == "attached Maildir as work: 3 messages\n"
    ids = {record["subject"][-1]: record["id"] for record in fs.records("work/inbox")}
    assert set(held(fs, "work/unread")) == {ids["1"], ids["2"]}
    assert len(found(fs, "work", "number")) == 3
    fs.send("work", "alice", "sent from it")
    from_alice = fs.send("alice", "work", "sent to it")
    ctl(fs, "work", f"tag +todo {ids['1']}")
    fs.sh("echo note > work/memory/note; grep -r number work/inbox; memoryfs reindex")
    fs.unmount()
    fs.mount()
    assert snapshot(maildir) == before

    ctl(fs, "work", f"read {ids['1']} {ids['2']}\nunread {ids['3']}")
    tool(fs, "memoryfs detach work")
    renamed = {
        "new/1.a.host": "cur/1.a.host:2,S",
        "cur/2.b.host,S=99:2,": "cur/2.b.host,S=99:2,S",
        "cur/3.c.host:2,FRSa": "cur/3.c.host:2,FRa",
    }
    assert snapshot(maildir) == {renamed.get(name, name): file for name, file in before.items()}
    assert held(fs, "work/inbox") == [from_alice]


def test_an_attached_maildir_shows_what_other_tools_do_mounted_or_not(fs, maildir):
    tool(fs, "memoryfs attach work Maildir; minc Maildir | mflag -S")
    assert status(fs, "work")["unread"] == 1
    fs.unmount()
    tool(fs, "mlist Maildir | mflag -s; rm Maildir/cur/2.*")
    fs.mount()
    assert sorted(each["subject"] for each in fs.records("work/unread")) == ["number 1", "number 3"]
    tool(fs, "memoryfs detach work")
    assert not (fs / "work").exists()


@pytest.mark.parametrize("target", ["work", "id"])
def test_purge_leaves_an_attached_maildir_alone(fs, maildir, target):
    tool(fs, "memoryfs attach work Maildir")
    before = snapshot(maildir)
    fs.run("memoryfs", "purge", "--yes", held(fs, "work/inbox")[0] if target == "id" else target)
    assert snapshot(maildir) == before


def test_attach_refuses_what_it_cannot_show(fs, maildir):
    tool(fs, "memoryfs attach work Maildir")
    for words, cause in {
        ("attach", "other", maildir): "detach that first",
        ("attach", "work", maildir / ".Lists"): "detach that first",
        ("attach", "other", fs.scratch): "not a maildir",
        ("attach", "other", fs.home / "boxes/bob"): "is inside",
        ("attach", "no/name", maildir / ".Lists"): "name",
        ("detach", "bob"): "no maildir is attached",
    }.items():
        done = fs.run("memoryfs", *words)
        assert (done.returncode, done.stderr.count("\n")) == (1, 1), done.stderr
        assert cause in done.stderr
    assert not (fs / "other").exists()


def test_attach_shows_progress_on_a_terminal(fs, maildir):
    for number in range(3000):
        (maildir / f"cur/{number}.many:2,S").write_bytes(outside_mail())
    ours, theirs = pty.openpty()
    attach = fs.spawn("memoryfs", "attach", "work", maildir, stdout=theirs, stderr=theirs)
    os.close(theirs)
    shown = b""
    with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
        while True:
            shown += terminal.read(4096)
    assert attach.wait() == 0
    percents = [int(each) for each in re.findall(rb"(\d+)%", shown)]
    assert percents == sorted(percents) and percents[-1] == 100 and len(set(percents)) > 2
    assert b"3003 messages" in shown


def test_pager_listens_to_the_maildir_in_mail(fs, maildir):
    tool(fs, "memoryfs attach work Maildir; minc Maildir; mlist Maildir | mflag -S")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    listener = fs.spawn("pager", "listen", "--list", env={"MAIL": f"{maildir}/"}, **pipes)
    until(lambda: status(fs, "work")["listening"])
    (fs.scratch / "mail").write_bytes(outside_mail(Subject="just in"))
    tool(fs, "mdeliver Maildir < mail")
    assert re.fullmatch(r"1 unread for work.*\n.*just in\n", output(listener))
    assert subjects(fs, "-N", "Maildir") == ["just in"]
