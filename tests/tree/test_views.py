"""Messages as files, and the folders that show them: marks, tags, threads and search."""

import base64
import os
import re
import shutil
import stat
import time
from datetime import datetime

from tests.support.tools import (
    arrive,
    cat,
    ctl,
    found,
    given,
    held,
    id_of,
    last_error,
    ls,
    name_of,
    opened,
    outside_mail,
    record,
    refused,
)


def where(fs, box, id):
    return {view for view in ("unread", "inbox", "archive") if id in held(fs, f"{box}/{view}")}


def test_a_message_is_one_plain_file_under_one_name(fs):
    started = time.time()
    id = fs.send("alice", "bob,carol", "Subject: The Build/is red!\nTags: ci\nExpect: reply\n\né\n")
    (name,) = ls(fs, "bob/inbox")
    assert re.fullmatch(rf"\d{{4}}.*alice.*the.build.is.red.*-{id}\.eml", name, re.IGNORECASE)
    (thread,) = ls(fs, "bob/by-thread")
    views = ["inbox", "unread", "owed", "by-tag/ci", f"by-thread/{thread}", "search/build"]
    folders = [f"bob/{view}" for view in views] + ["carol/inbox", "alice/sent", "alice/waiting"]
    paths = [fs / folder / name for folder in folders]
    text = cat(fs, f"bob/by-id/{id}/message")
    delivered = datetime.fromisoformat(record(fs, "bob", id)["time"]).timestamp()
    assert started - 1 <= delivered <= time.time()
    for path in paths:
        info = path.lstat()
        assert os.listdir(path.parent) == [name]
        assert path.read_text() == text
        assert stat.S_ISREG(info.st_mode)
        assert not info.st_mode & 0o222
        assert info.st_size == len(text.encode())
        assert abs(info.st_mtime - delivered) < 1
    assert len({path.stat().st_ino for path in paths}) == len(paths)

    stored = list(fs.home.glob("boxes/[bc]*/[nc]*/*"))
    assert len(stored) == 2
    assert stored[0].samefile(stored[1])
    assert stored[0].read_bytes() == (fs / f"bob/by-id/{id}/raw").read_bytes()
    with opened(paths[0]) as fd:
        assert os.pread(fd, 4, 6) == text.encode()[6:10]


def test_listings(fs):
    ids = [fs.send(("carol", "alice")[n % 2], "bob", f"job {300 - n}") for n in range(300)]
    assert held(fs, "bob/inbox") == ids
    assert [id_of(name) for name in fs.sh("ls bob/inbox").split()] == ids
    assert [line[:10] for line in fs.sh("head -20 bob/inbox/.list").splitlines()] == ids[:-21:-1]

    urgent = fs.send("alice", "bob", "Priority: interrupt\nExpect: reply\n\nnow  please")
    low = fs.send("alice", "bob", "Priority: low\n\nlater")
    ctl(fs, "bob", f"archive {low}")
    for folder, fields in (
        ("bob/inbox", [urgent, "N!?", "alice", "now  please"]),
        ("bob/archive", [low, "Al-", "alice", "later"]),
        ("alice/sent", [low, "Sl-", "alice", "later"]),
    ):
        id, when, *rest = cat(fs, f"{folder}/.list").splitlines()[0].split("  ", 4)
        assert datetime.fromisoformat(when)
        assert [id, *rest[:2], rest[2].split()] == [*fields[:3], fields[3].split()]


def test_a_listing_keeps_its_place_while_the_folder_changes(fs):
    ids = [fs.send("alice", "bob", f"job {n}") for n in range(400)]
    with opened(fs / "bob/inbox/.list") as fd:
        text = os.read(fd, 100)
        fs.send("alice", "bob", "newer")
        text += b"".join(iter(lambda: os.read(fd, 999), b""))
    assert [line[:10] for line in text.decode().splitlines()] == ids[::-1]

    seen = []
    for entry in os.scandir(fs / "bob/unread"):
        seen.append(id_of(entry.name))
        os.unlink(entry)
    assert sorted(seen) == sorted(held(fs, "bob/inbox"))
    assert held(fs, "bob/unread") == []


def test_a_peers_text_stays_text(fs):
    evil = "a\n0123456789  forged row\r\x1b[2J\x9b\t/../\u2028\x85\x07z"
    word = f"=?utf-8?b?{base64.b64encode(evil.encode()).decode()}?="
    names = [word, "../../up", "..", ".", "twin", "twin", "n" * 400]
    parts = "".join(
        f'--b\nContent-Type: application/zip\nContent-Disposition: attachment; filename="{name}"'
        f"\n\n{n}\n"
        for n, name in enumerate(names)
    )
    mime = {"Content_Type": "multipart/mixed; boundary=b"}
    fields = dict.fromkeys(("Subject", "Topic", "Status", "In_Reply_To", "Tags"), word)
    fields |= {"From": f"{word} <x@example.org>", "To": word, "Cc": word}
    outside = arrive(fs, "bob", outside_mail(f"{parts}--b--\n", **fields, **mime))
    fs.send("alice", "x.eml", "To: bob\nSubject: =?utf-8?q?a=0AFrom:_carol=1B[2J?=\n\ntext")
    fs.send("alice", "bob", "Subject: a\x1b[2J\x0b\x0c\u2028b\n\ntext")
    fs.send("alice", "bob", "../../\x1b]0;title\x07")
    ctl(fs, "bob", "about a\x1b[2J\u2028b")

    assert len(held(fs, "bob/inbox")) == len(ls(fs, "bob/by-thread")) == 4
    attachments = list((fs / f"bob/by-id/{outside}/parts").iterdir())
    assert sorted(path.read_text().strip() for path in attachments) == list("0123456")
    listed = [path.name for path in attachments] + ls(fs, "bob/inbox") + ls(fs, "bob/by-thread")
    assert all(name.isprintable() for name in listed + ls(fs, "bob/by-tag"))
    assert len(cat(fs, "who").splitlines()) == 3
    for path in ("inbox/.list", "inbox/.json", "who", "status", "events", "next"):
        lines = cat(fs, f"bob/{path}").split("\n")
        assert all(line.isprintable() for line in lines), path
        assert not any(line.startswith(("0123456789", "From: carol")) for line in lines), path


def test_by_id_knows_prefixes_and_only_this_boxes_mail(fs):
    ids = [fs.send("alice", "bob", f"job {n}") for n in range(40)]
    assert record(fs, "bob", ids[0][:7])["id"] == ids[0]
    initials = [id[0] for id in ids]
    shared = max(initials, key=initials.count)
    with refused("ENOTUNIQ"):
        ls(fs, f"bob/by-id/{shared}")
    with refused("ENOTUNIQ"):
        ctl(fs, "bob", f"read {shared}")
    with refused("ENOTUNIQ"):
        fs.send("bob", f"re:{shared}", "which one?")
    for path in (f"carol/by-id/{ids[0]}", "bob/by-id/%", "bob/by-id/*", "bob/by-id/__________"):
        with refused("ENOENT"):
            ls(fs, path)
    with refused("ENOENT"):
        cat(fs, f"carol/inbox/{name_of(fs, 'bob', ids[0])}")
    with refused("ENXIO"):
        ctl(fs, "carol", f"read {ids[0]}")
    assert held(fs, "bob/unread") == ids


def test_marking_with_rm_and_mv(fs):
    id = fs.send("alice", "bob,carol", "hello")
    name = name_of(fs, "bob", id)
    for command, views in (
        (f"rm unread/{name}", {"inbox"}),
        (f"echo unread {id} > ctl", {"inbox", "unread"}),
        (f"rm inbox/{name}", {"archive"}),
        (f"mv archive/{name} inbox/", {"inbox"}),
        (f"printf 'unread {id}' > ctl", {"inbox", "unread"}),
        (f"mv inbox/{name} archive/", {"archive"}),
    ):
        fs.sh(f"cd bob; {command}")
        assert where(fs, "bob", id) == views, command
        assert {
            v for v in ("unread", "inbox", "archive") if (fs / "bob" / v / name).exists()
        } == views
    for folder in ("bob/archive", "alice/sent"):
        with refused("EPERM"):
            (fs / folder / name).unlink()
    with refused("EPERM", "EACCES"):
        (fs / "bob/archive" / name).rename(fs / "alice/inbox" / name)
    assert where(fs, "carol", id) == {"inbox", "unread"}
    (stored,) = fs.home.glob("boxes/bob/cur/*")
    assert "S" in stored.name.partition(":2,")[2]


def test_ctl(fs):
    one, two = (fs.send("alice", "bob", text) for text in ("one", "two"))
    ctl(
        fs,
        "bob",
        f"read {one} {two}\r\n\r\ntag +a +b {one}\r\ntag -a +c {one[:7]}\r\narchive {two}",
    )
    assert (where(fs, "bob", one), where(fs, "bob", two)) == ({"inbox"}, {"archive"})
    assert sorted(record(fs, "bob", one)["tags"]) == ["b", "c"]
    ctl(fs, "bob", f"unarchive {two}\n")
    assert held(fs, "bob/inbox") == [one, two]

    for line in (
        "frobnicate",
        "read",
        f"tag {one}",
        f"tag +unread {one}",
        f"tag +a/b {one}",
        "state sleepy",
        "set remind_minutes soon",
        "set remind_minutes -1",
        "set remind_minutes nan",
        "set turn_limit 0",
        "set post_new_command /bin/true",
    ):
        with refused("EINVAL"):
            ctl(fs, "bob", line + "\n")
        assert " ctl: " in last_error(fs, "bob")
    assert len(cat(fs, "bob/errors").splitlines()) == 11
    for line in ("read 0000000000", "follow nobody"):
        with refused("ENXIO"):
            ctl(fs, "bob", line)
    assert fs.run("sh", "-c", "echo frobnicate > bob/ctl", cwd=fs.mnt).returncode


def test_tags(fs):
    id = fs.send("alice", "bob,carol", "Tags: ci\n\nhello")
    name = name_of(fs, "bob", id)
    fs.sh(f"cd bob; mkdir by-tag/todo by-tag/done by-tag/spare; ln inbox/{name} by-tag/todo/")
    assert ls(fs, "bob/by-tag") == ["ci", "done", "spare", "todo"]
    assert held(fs, "bob/by-tag/todo") == held(fs, "bob/unread") == [id]
    with refused("ENOTEMPTY"):
        (fs / "bob/by-tag/todo").rmdir()
    fs.sh(f"cd bob; rm by-tag/ci/{name}; mv inbox/{name} by-tag/done/; rmdir by-tag/spare")
    assert sorted(record(fs, "bob", id)["tags"]) == ["done", "todo"]
    assert where(fs, "bob", id) == {"archive"}
    assert (record(fs, "carol", id)["tags"], ls(fs, "carol/by-tag")) == (["ci"], ["ci"])
    assert (found(fs, "bob", "tag:ci"), found(fs, "carol", "tag:ci")) == ([], [id])
    assert (found(fs, "bob", "tag:done"), found(fs, "carol", "tag:done")) == ([id], [])
    with refused("EINVAL"):
        (fs / "bob/by-tag/memory").mkdir()
    with refused("EPERM", "EACCES", "EXDEV"):
        os.link(fs / "carol/inbox" / name, fs / "alice/drafts" / name)


def test_marking_from_any_view(fs):
    ids = [fs.send("alice", "bob", f"Tags: ci\nExpect: reply\n\njob{n}") for n in range(5)]
    names = ls(fs, "bob/inbox")
    fs.sh(
        f"""set -e; cd bob
        mv unread/{names[0]} owed/{names[1]} search/job2/* archive/
        mv inbox/{names[3]} by-tag/ci/
        mkdir by-tag/todo; ln archive/{names[0]} search/job4/* by-tag/todo/
        rm -r by-tag/ci"""
    )
    assert (held(fs, "bob/archive"), held(fs, "bob/unread")) == (ids[:4], ids[4:])
    assert (ls(fs, "bob/by-tag"), held(fs, "bob/by-tag/todo")) == (["todo"], [ids[0], ids[4]])
    assert held(fs, "alice/by-tag/ci") == ids


def test_threads_join_through_missing_messages_and_keep_their_name(fs):
    first = arrive(fs, "bob", outside_mail(Subject="one", References="<lost@x>"))
    (thread,) = ls(fs, "bob/by-thread")
    second = arrive(fs, "bob", outside_mail(Subject="two", In_Reply_To="<lost@x>"))
    apart = arrive(fs, "bob", outside_mail(Subject="one", Message_ID="<apart@x>"))
    assert held(fs, f"bob/by-thread/{thread}") == [first, second]
    assert len(ls(fs, "bob/by-thread")) == 2
    bridge = arrive(fs, "bob", outside_mail(References="<apart@x>\n <lost@x>"))
    assert ls(fs, "bob/by-thread") == [thread]
    assert held(fs, f"bob/by-thread/{thread}") == [first, second, apart, bridge]
    assert record(fs, "bob", second)["in_reply_to"] == "<lost@x>"

    cycle = [
        arrive(fs, "carol", outside_mail(Message_ID=f"<{own}@x>", In_Reply_To=f"<{parent}@x>"))
        for own, parent in ("ab", "ba", "cc")
    ]
    assert held(fs, f"carol/by-id/{cycle[0]}/thread") == cycle[:2]


def test_search(fs):
    red = fs.send("alice", "bob", "Subject: Red build\nTopic: PROJ-12\n\nsee src/main.c at 100%")
    assert found(fs, "bob", "build") == [red]
    green = fs.send("carol", "bob", "Subject: Green build\nTopic: PROJ-123\n\nall tests pass")
    mine = fs.send("bob", "carol", "thanks for the tests")
    fs.send("alice", "carol", "a secret build")
    ctl(fs, "bob", f"archive {green}")
    for query, ids in {
        "build": [red, green],
        "test": [green, mine],
        "from:alice": [red],
        "to:carol": [mine],
        "subject:green or subject:red": [red, green],
        "build and not red": [green],
        '"src/main.c"': [red],
        "subject:/^Red/": [red],
        "topic:PROJ-12": [red],
        "tag:unread": [red],
        "tag:inbox": [red],
        "tag:archived": [green],
        "tag:sent": [mine],
        "date:yesterday..": [red, green, mine],
        "*": [red, green, mine],
        "secret": [],
        "path:** and secret": [],
    }.items():
        assert found(fs, "bob", query) == ids, query
    ctl(fs, "bob", f"read {red}")
    assert found(fs, "bob", "tag:unread") == []
    for query in ("date:nonsense..", "build AND", "subject:/(/"):
        with refused("EINVAL"):
            found(fs, "bob", query)
        assert " search" in last_error(fs, "bob")
    assert ls(fs, "bob/search") == []


def test_the_cache_can_be_deleted_without_losing_a_name_or_a_mark(fs):
    def everything():
        listing = fs.sh("find . -path '*.eml' -printf '%p %s %Ts\n' | sort")
        views = ("inbox", "archive", "sent", ".superseded", "search/tag:todo", "search/release")
        return listing, [fs.records(f"bob/{view}") for view in views], cat(fs, receipts)

    wrong = fs.send("alice", "bob", "Subject: When\n\nrelease on Monday")
    right = fs.send("alice", f"fix:{wrong}", "release on Tuesday")
    asked = fs.send("alice", "bob", "Tags: ci\nExpect: reply\n\nready?")
    answered = fs.send("alice", "bob", "Expect: reply\n\nand the docs?")
    fs.send("bob", f"re:{answered}", "done")
    outside = arrive(fs, "bob", outside_mail())
    ctl(fs, "bob", f"read {asked}\ntag -ci +todo {asked}\narchive {outside}")
    receipts = f"alice/by-id/{asked}/receipts"
    before = everything()
    assert found(fs, "bob", "release") == [right]

    fs.unmount()
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert everything() == before
    assert fs.run("memoryfs", "reindex").returncode == 0
    assert everything() == before
    assert given(cat(fs, "bob/next"))[0] == right


def test_an_id_names_the_same_message_whatever_arrives_or_leaves(fs):
    ids = [fs.send("alice", "bob", f"job {n}") for n in range(3)]
    listed = fs.records("bob/inbox")[1]
    fs.send("carol", "bob", "Priority: interrupt\n\npushes the rows down")
    ctl(fs, "bob", f"archive {ids[0]}")
    assert "job 1" in cat(fs, f"bob/inbox/{listed['file']}")
    assert "job 1" in cat(fs, f"bob/by-id/{listed['id']}/message")
    with opened(fs / "bob/inbox" / listed["file"]) as fd:
        ctl(fs, "bob", f"archive {listed['id']}")
        assert b"job 1" in os.read(fd, 4096)
