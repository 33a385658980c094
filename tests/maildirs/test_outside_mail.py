"""Mail that another program drops into a maildir, sound or broken."""

import os
import random
import shutil
from pathlib import Path

import pytest

from tests.harness import until
from tests.support.tools import (
    arrive,
    body,
    cat,
    found,
    given,
    headers,
    held,
    ls,
    needs,
    output,
    outside_mail,
    reader,
    record,
)

# Mail in the shapes that real programs give it, written for this test.
CORPORA = {"ours": Path(__file__).with_name("mail")}
# The test corpora of the notmuch project, which are not part of this one.
if (NOTMUCH_CORPORA := Path(__file__).parents[3] / "shared/corpus").is_dir():
    CORPORA["notmuch"] = NOTMUCH_CORPORA


def test_dropped_mail_shows_and_rings(fs):
    listener = reader(fs, "bob/doorbell")
    raw = outside_mail("the disk is full\n").replace(b"\n", b"\r\n")
    id = arrive(fs, "bob", raw)
    assert "example.org" not in output(listener)
    assert headers(fs, "bob", id)["From"].endswith("ops@example.org (external)")
    assert record(fs, "bob", id)["external"]
    assert body(fs, "bob", id) == "the disk is full\n"
    assert (fs / f"bob/by-id/{id}/raw").read_bytes() == raw
    assert found(fs, "bob", "disk") == [id]
    assert arrive(fs, "carol", raw) == id

    fs.unmount()
    fs.drop("bob", outside_mail("while unmounted\n"))
    fs.mount()
    assert "while unmounted" in cat(fs, "bob/next")


@needs("mdeliver", "mflag")
def test_mblaze_delivers_and_marks(fs):
    maildir = fs.home / "boxes/bob"
    fs.run("mdeliver", maildir, input=outside_mail().decode())
    until(lambda: ls(fs, "bob/unread"))
    ours = fs.send("alice", "bob", "hello")
    assert len(fs.sh(f"mlist -s {maildir}").splitlines()) == 2
    cat(fs, "bob/next")
    assert fs.sh(f"mlist -s {maildir}") == ""
    fs.sh(f"mlist {maildir} | mpick -t 'from =~ \"alice\"' | mflag -s")
    until(lambda: ls(fs, "bob/unread"))
    assert held(fs, "bob/unread") == [ours]


def test_outside_mail_cannot_pose_as_local_mail(fs):
    real = fs.send("alice", "x.eml", "To: bob\nMessage-ID: <order@example.org>\n\nship it")
    alice = "alice@memoryfs.invalid"
    forgeries = [
        arrive(fs, "bob", outside_mail(From=alice, Supersedes="<order@example.org>")),
        arrive(fs, "bob", outside_mail(From="alice", Message_ID="<order@example.org>")),
        arrive(fs, "bob", outside_mail(From=alice)),
    ]
    assert held(fs, "bob/inbox") == [real, *forgeries]
    assert record(fs, "bob", real)["from"] == "alice"
    for id in forgeries:
        assert record(fs, "bob", id)["from"].endswith("(external)")
    assert found(fs, "bob", "ship")[0] == real


def test_html_and_legacy_charsets_are_shown_as_text(fs):
    html = "<html><style>p {color: red}</style><p>caf&eacute; <b>au</b> lait</p></html>"
    text = body(fs, "bob", arrive(fs, "bob", outside_mail(html, Content_Type="text/html")))
    assert "café" in text
    assert "<" not in text
    assert "color" not in text
    for charset, word in (("iso-8859-1", "café"), ("koi8-r", "привет"), ("iso-2022-jp", "日本語")):
        raw = outside_mail("", Content_Type=f"text/plain; charset={charset}")
        assert body(fs, "bob", arrive(fs, "bob", raw + f"{word}\n".encode(charset))) == f"{word}\n"
    id = arrive(fs, "bob", outside_mail("żółć\n", Subject="=?iso-8859-1?q?caf=E9?= и чай"))
    assert (record(fs, "bob", id)["subject"], body(fs, "bob", id)) == ("café и чай", "żółć\n")


def test_broken_files_are_shown_and_hide_nothing(fs):
    nested = "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(2000))
    broken = [
        random.Random(0).randbytes(5000),
        b"not mail at all",
        b"\n\n\n",
        b"Subject: cut off in the hea",
        b"From: \xff\xfe\x00\nSubject: \x00\n\n\x00",
        nested.encode(),
        outside_mail(To="unlisted-recipients:; (no To-header on input)", Cc="bob@", From="<"),
        outside_mail(Date="yesterday-ish", Message_ID="", References="<<>> <"),
        outside_mail(Date="Fri, 01 Jan 99999 99:00:00 +9999"),
        outside_mail(Subject="=?no-such-charset?q?x?= =?utf-8?b?!!!?= =?utf-7?q?+2AA-?="),
        outside_mail(Subject="long " * 50_000, To="(" * 5000),
        outside_mail(Content_Type="text/plain; charset=no-such-charset"),
        outside_mail(Content_Type="text/plain; charset=hex"),
        outside_mail(Content_Type="multipart/mixed"),
        outside_mail("!!! not base64", Content_Transfer_Encoding="base64"),
        outside_mail("<p><![bad <a href='", Content_Type="text/html"),
    ]
    new = fs.home / "boxes/bob/new"
    (new / "a-folder").mkdir()
    (new / "a-dead-link").symlink_to("nowhere")
    os.mkfifo(new / "a-pipe")
    (new / "empty").touch()
    for raw in broken:
        fs.drop("bob", raw)
    odd = fs.drop("bob", outside_mail("an odd name\n"))
    until(
        lambda: b"an odd name" in fs.run("grep", "-rh", "odd", fs / "bob/inbox", text=False).stdout
    )
    odd.rename(new / os.fsdecode(b"odd \xff\n name"))
    sound = fs.send("alice", "bob", "a sound message")

    for _ in ("as they come", "at start-up"):
        until(lambda: len(ls(fs, "bob/inbox")) >= len(broken) + 2)
        ids = held(fs, "bob/inbox")
        assert {(fs / f"bob/by-id/{id}/raw").read_bytes() for id in ids} >= set(broken)
        for id in ids:
            assert f"\nId: {id}\n" in cat(fs, f"bob/by-id/{id}/message")
            ls(fs, f"bob/by-id/{id}/parts")
        assert found(fs, "bob", "sound") == [sound]
        fs.unmount()
        shutil.rmtree(fs.home / "cache")
        fs.mount()
    shown = [id for text in iter(lambda: cat(fs, "bob/next"), "") for id in given(text)]
    assert sorted(shown) == sorted(ids)
    fs.sh(f"cd {new}; rm -r a-folder a-dead-link a-pipe")


@needs("notmuch")
@pytest.mark.parametrize("corpus", CORPORA.values(), ids=CORPORA)
def test_real_mail_agrees_with_notmuch(fs, corpus):
    def notmuch(*arguments):
        done = fs.run("notmuch", *arguments, env={"NOTMUCH_CONFIG": config})
        assert done.returncode == 0, done.stderr
        return done.stdout.splitlines()

    def notmuch_finds(query):
        return frozenset(Path(path).stem for path in notmuch("search", "--output=files", query))

    files = {p.read_bytes() for p in corpus.rglob("*") if p.is_file() and p.name != "README.md"}
    for raw in sorted(files):
        fs.drop("bob", raw)
    until(lambda: len(ls(fs, "bob/inbox")) == len(files))

    copy = fs.scratch / "mail"
    copy.mkdir()
    for mail in fs.records("bob/inbox"):
        path = fs / "bob/inbox" / mail["file"]
        assert path.stat().st_size == len(path.read_bytes())
        written = (fs / f"bob/by-id/{mail['id']}/raw").read_bytes().partition(b"\n\n")[2].strip()
        assert body(fs, "bob", mail["id"]).strip() or mail.get("attachments") or not written, mail
        assert ls(fs, f"bob/by-id/{mail['id']}/parts") == sorted(mail.get("attachments", []))
        shutil.copyfile(fs / f"bob/by-id/{mail['id']}/raw", copy / mail["id"])
    assert {path.read_bytes() for path in copy.iterdir()} == files

    config = fs.scratch / "notmuch-config"
    config.write_text(f"[database]\npath={copy}\n")
    notmuch("new")
    ours = {frozenset(held(fs, f"bob/by-thread/{name}")) for name in ls(fs, "bob/by-thread")}
    assert ours == set(map(notmuch_finds, notmuch("search", "--output=threads", "*")))
    for query in (
        "*",
        "maildir",
        "from:cworth or from:builds",
        "(to:notmuch or to:dev) and not (from:keithp or from:builds)",
        "subject:patch and (emacs or vim)",
        '"signed-off-by"',
        "xapi*",
        "accentué",
        "date:2009-11-18..2010-12-31",
        "attachment:patch or attachment:ics",
        "mimetype:html",
        "subject:/PATCH.[0-9]/",
    ):
        expected = notmuch_finds(query)
        assert expected, query
        assert set(found(fs, "bob", query)) == expected, query
