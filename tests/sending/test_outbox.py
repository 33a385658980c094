"""Sending: the names and contents that `outbox/` takes, and those that it refuses."""

import email.message
import email.policy
import os
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.harness import until
from tests.support.tools import (
    bodies,
    body,
    cat,
    drafts,
    found,
    headers,
    held,
    join,
    last_error,
    ls,
    opened,
    record,
    refused,
    ring,
)

WRITE = os.O_WRONLY | os.O_CREAT | os.O_TRUNC
MIB = 1 << 20


def test_the_name_gives_the_recipients(fs):
    for name, recipients in {
        "bob": {"bob"},
        "BoB": {"bob"},
        "bob.md": {"bob"},
        "bob.txt": {"bob"},
        "bob,carol": {"bob", "carol"},
        "carol,bob,Bob.md": {"bob", "carol"},
        "alice": {"alice"},
    }.items():
        id = fs.send("alice", name, f"for {name}\n")
        assert re.fullmatch("[a-z0-9]{10}", id)
        holders = {box for box in ("alice", "bob", "carol") if id in held(fs, f"{box}/inbox")}
        assert holders == recipients, name
        assert held(fs, "alice/sent").count(id) == 1
    assert len(held(fs, "bob/inbox")) == 6
    assert ls(fs, "alice/outbox") == []


def test_header_lines_in_any_case_and_as_any_editor_saves_them(fs):
    text = (
        "subject: The build\nCC: carol\nTags: ci, red\ntopic: PROJ-12\n"
        "PRIORITY: Interrupt\nExpect: reply\n\nfirst\n\nsecond\n"
    )
    crlf = text.replace("\n", "\r\n")
    for variant in (text, crlf, "\ufeff" + text, "\ufeff" + crlf):
        id = fs.send("alice", "bob", variant)
        shown = headers(fs, "carol", id)
        assert shown.pop("Date")
        assert shown == {
            "From": "alice",
            "To": "bob",
            "Cc": "carol",
            "Subject": "The build",
            "Id": id,
            "Topic": "PROJ-12",
            "Priority": "interrupt",
            "Expect": "reply",
        }
        assert body(fs, "bob", id) == "first\n\nsecond\n"
        assert sorted(record(fs, "bob", id)["tags"]) == ["ci", "red"]


def test_the_body_starts_at_the_first_other_line(fs):
    for text, subject, expected in (
        ("just this\nand more\n", "just this", None),
        ("Subject: s\nno blank line\n", "s", "no blank line\n"),
        ("Subject: s\n\n\nspaced\n", "s", "\nspaced\n"),
        ("Error: not a header\nSubject: nor this\n", "Error: not a header", None),
        ("Subject: s\n\nCc: carol\n", "s", "Cc: carol\n"),
        ("Topic: t\n\nthe gist\n", "the gist", "the gist\n"),
    ):
        id = fs.send("alice", "bob", text)
        assert (record(fs, "bob", id)["subject"], body(fs, "bob", id)) == (
            subject,
            expected or text,
        )
    assert held(fs, "carol/inbox") == []
    subject = record(fs, "bob", fs.send("alice", "bob", "word " * 500))["subject"]
    assert subject.startswith("word word")
    assert len(subject) <= 120


def test_a_body_comes_back_as_written_and_is_stored_as_valid_mail(fs):
    for text in (
        "x" * 5000 + "\n",
        "trailing space \n\ttab\n.\nFrom here\n>From there\n=0A =\n\n\n",
        "żółć 日本語 🙂 " * 400 + "\n",
        "line\n" * 100_000,
    ):
        id = fs.send("alice", "bob", text)
        assert body(fs, "bob", id) == text
        raw = (fs / f"bob/by-id/{id}/raw").read_bytes()
        assert max(map(len, raw.splitlines())) <= 998
        parsed = email.message_from_bytes(raw, policy=email.policy.strict)
        assert parsed["From"].addresses[0].addr_spec == "alice@memoryfs.invalid"
        assert parsed["Date"].datetime
        assert parsed["Message-ID"]
        assert parsed.get_content().replace("\r\n", "\n") == text


def test_bytes_that_are_not_utf8_are_kept_exactly(fs):
    data = b"caf\xe9 \xff\xfe\x00 end\n"
    id = fs.send("alice", "bob", data)
    assert body(fs, "bob", id).startswith("caf\ufffd \ufffd\ufffd")
    assert [part.read_bytes() for part in (fs / f"bob/by-id/{id}/parts").iterdir()] == [data]


def test_a_whole_message(fs):
    message = email.message.EmailMessage()
    message["From"], message["To"], message["Cc"] = "alice", "Bob <BOB@memoryfs.invalid>", "carol"
    message["Subject"] = "Résumé"
    message.set_content("See the dump.\n")
    dump = bytes(range(256)) * 100
    message.add_attachment(dump, "application", "octet-stream", filename="core dump.bin")
    for raw in (message.as_bytes(), b"\xef\xbb\xbf" + message.as_bytes(policy=email.policy.SMTP)):
        id = fs.send("alice", "anything.eml", raw)
        assert id in held(fs, "bob/inbox")
        assert headers(fs, "carol", id)["Subject"] == "Résumé"
        assert "core dump.bin" in headers(fs, "carol", id)["Attachment"]
        assert body(fs, "bob", id) == "See the dump.\n"
        assert (fs / f"bob/by-id/{id}/parts/core dump.bin").read_bytes() == dump

    text = "Cc: carol\n" + "y" * 3000 + "\n"
    id = fs.send(
        "alice", "carol.eml", f"To: bob\nStatus: done\nAuto-Submitted: auto-replied\n\n{text}"
    )
    assert id not in held(fs, "carol/inbox")
    assert body(fs, "bob", id) == text
    mail = record(fs, "bob", id)
    assert (mail["subject"], mail["status"], mail["automatic"]) == ("Cc: carol", "done", True)


def test_a_message_id_is_accepted_once(fs):
    text = "To: bob\nMessage-ID: <retry-1@example.org>\n\nonly once\n"
    id = fs.send("alice", "a.eml", text)
    assert fs.send("alice", "b.eml", text) == id
    fs.kill()
    fs.mount()
    assert fs.send("alice", "a.eml", text + "changed\n") == id
    other = fs.send("carol", "a.eml", text)
    assert held(fs, "bob/inbox") == [id, other]


def test_replies_keep_the_thread_the_subject_and_the_topic(fs):
    first = fs.send("alice", "bob", "Subject: Plan\nTopic: PROJ-1\nCc: carol\n\nthoughts?")
    private = fs.send("bob", f"re:{first}", "between us")
    public = fs.send("bob", f"all:{first[:7]}", "to everyone")
    whole = fs.send("carol", f"re:{public}.eml", "Status: done\n\nSubject: is body\n")
    assert held(fs, "alice/inbox") == [private, public]
    assert held(fs, "carol/inbox") == [first, public]
    assert held(fs, "bob/inbox") == [first, whole]
    for id, parent in ((private, first), (public, first), (whole, public)):
        reply = record(fs, "bob", id)
        assert reply["subject"].removeprefix("Re: ") == "Plan"
        assert (reply["topic"], reply["in_reply_to"]) == ("PROJ-1", parent)
    assert body(fs, "bob", whole) == "Subject: is body\n"
    assert held(fs, f"alice/by-id/{first}/replies") == [private, public]
    assert held(fs, f"bob/by-id/{whole}/thread") == [first, private, public, whole]


def test_scratch_files_and_drafts_are_sent_only_by_a_rename(fs):
    names = [".bob", "bob~", "bob.tmp.123.0123456789ab"]
    paths = [fs / "alice/outbox" / name for name in names] + [fs / "alice/drafts/bob"]
    for path in paths:
        path.write_text(f"{path.name}\n")
    assert ls(fs, "alice/outbox") == sorted(names)
    assert held(fs, "bob/inbox") == []
    for path in paths:
        assert path.read_text() == f"{path.name}\n"
        path.rename(fs / "alice/outbox/bob")
    assert bodies(fs, "bob") == [f"{path.name}\n" for path in paths]
    fs.sh("echo second thoughts > alice/outbox/.x; rm alice/outbox/.x")
    assert ls(fs, "alice/outbox") == ls(fs, "alice/drafts") == []
    assert len(held(fs, "bob/inbox")) == 4


def test_a_file_renamed_while_open_is_sent_at_its_last_close(fs):
    for count, source in enumerate(("outbox/.scratch", "drafts/plan")):
        with opened(fs / "alice" / source, WRITE) as fd:
            os.write(fd, b"first\n")
            (fs / "alice" / source).rename(fs / "alice/outbox/bob")
            os.close(os.dup(fd))
            assert len(held(fs, "bob/inbox")) == count
            os.write(fd, b"second\n")
    assert bodies(fs, "bob") == ["first\nsecond\n"] * 2
    assert drafts(fs, "alice") == []


def test_drafts_is_an_ordinary_folder_that_lasts(fs):
    fs.sh(
        """set -e; cd alice/drafts
        mkdir -p a/b; echo one > a/b/x; echo two >> a/b/x; cp a/b/x y; sed -i s/one/1/ y
        mv a c; truncate -s 3 c/b/x; mkdir gone; rmdir gone; echo z > z; rm z
        chmod 600 y; touch -d 2020-01-01 y"""
    )
    fs.kill()
    fs.mount()
    assert fs.sh("cd alice/drafts; find . -type f | sort") == "./c/b/x\n./y\n"
    assert (cat(fs, "alice/drafts/c/b/x"), cat(fs, "alice/drafts/y")) == ("one", "1\ntwo\n")
    with refused("ENOTEMPTY"):
        (fs / "alice/drafts/c").rmdir()
    assert drafts(fs, "bob") == []


def test_an_empty_or_blank_file_sends_nothing(fs):
    fs.sh(
        r"""cd alice; : > outbox/bob; touch outbox/bob; echo > outbox/bob
        printf '\357\273\277 \t\r\n\n' > outbox/bob; touch drafts/x; mv drafts/x outbox/bob""",
        check=False,
    )
    with refused("EINVAL"):
        fs.send("alice", "bob", " \n")
    assert held(fs, "bob/inbox") == held(fs, "alice/sent") == []


def test_every_open_is_a_message_of_its_own(fs):
    fs.sh(
        "for w in a b c d; do for n in {1..25}; do echo $w$n >> alice/outbox/bob; done & done; wait"
    )
    with (
        opened(fs / "alice/outbox/bob", WRITE) as one,
        opened(fs / "alice/outbox/bob", WRITE) as two,
    ):
        for fd, data in ((one, b"o"), (two, b"t"), (one, b"ne\n"), (two, b"wo\n")):
            os.write(fd, data)
    with ThreadPoolExecutor(4) as pool:
        ids = set(pool.map(lambda _: fs.send("alice", "bob", "same\n"), range(40)))
    assert len(ids) == 40
    expected = [f"{w}{n}\n" for w in "abcd" for n in range(1, 26)] + ["one\n", "two\n"]
    assert sorted(bodies(fs, "bob")) == sorted(expected + ["same\n"] * 40)


def test_writers_of_every_kind_can_share_a_name(fs):
    complaints = fs.sh(
        """cd alice; for n in {1..40}; do echo mv $n > drafts/mv$n; echo cp $n > ~/cp$n; done
        for n in {1..40}; do mv drafts/mv$n outbox/bob; done 2>&1 &
        for n in {1..40}; do cp ~/cp$n outbox/bob; done 2>&1 &
        for n in {1..40}; do (echo echo $n > outbox/bob); done 2>&1 &
        for n in {1..40}; do (exec 3<> outbox/bob; echo rw $n >&3; read id <&3); done 2>&1 &
        wait"""
    )
    assert complaints == ""
    expected = [f"{way} {n}\n" for way in ("mv", "cp", "echo", "rw") for n in range(1, 41)]
    assert sorted(bodies(fs, "bob")) == sorted(expected)
    assert drafts(fs, "alice") == []


def test_every_look_after_a_close_shows_the_message(fs):
    looks = (
        lambda: len(os.listdir(fs / "bob/inbox")),
        lambda: len(cat(fs, "bob/unread/.list").splitlines()),
        lambda: int(cat(fs, "alice/sent/.count")),
    )
    for n in range(1, 151):
        (fs / "alice/outbox/bob").write_text(f"number {n}")
        assert looks[n % 3]() == n


def test_a_sent_name_lingers_only_for_its_writer(fs):
    path = fs / "alice/outbox/bob"
    path.write_text("12345")
    assert path.stat().st_size == 5
    assert fs.run("test", "-e", path).returncode == 1
    assert ls(fs, "alice/outbox") == []

    # The way of write-then-rename editors, which then compare the size.
    scratch = fs / "alice/outbox/bob.tmp.77.0123456789ab"
    with opened(scratch, WRITE | os.O_EXCL) as fd:
        os.write(fd, b"1234567")
        os.fsync(fd)
    scratch.rename(path)
    with ThreadPoolExecutor(1) as another_thread:
        assert another_thread.submit(path.stat).result().st_size == 7
    until(lambda: not path.exists())
    assert len(held(fs, "bob/inbox")) == 2


def test_a_killed_writer_sends_nothing_and_leaves_a_draft(fs):
    script = "exec 3> alice/outbox/bob; echo half a thought >&3; echo ready; read x"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    for count, stop in enumerate(("kill", "terminate"), 1):
        writer = fs.spawn("dash", "-c", script, cwd=fs.mnt, **pipes)
        writer.stdout.readline()
        getattr(writer, stop)()
        writer.wait()
        assert drafts(fs, "alice") == [b"half a thought\n"] * count
    assert held(fs, "bob/inbox") == []


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_the_text_of_a_killed_child_goes_to_drafts(fs, shell):
    for count, command in enumerate(
        (
            "timeout 3 sh -c 'echo stump; exec sleep 30'",
            "sh -c 'echo stump; kill -9 $$'",
            "{ sh -c 'echo stump; kill $$'; true; }",
        ),
        1,
    ):
        fs.sh(f"{command} > alice/outbox/bob; true", shell)
        assert drafts(fs, "alice") == [b"stump\n"] * count, command
    assert held(fs, "bob/inbox") == []
    assert "killed" in last_error(fs, "alice")


@pytest.mark.parametrize("shell", ["bash", "dash"])
def test_other_deaths_do_not_hold_a_message_back(fs, shell):
    fs.sh("{ yes | head -1; } > alice/outbox/bob 2>&1", shell)
    fs.sh("{ timeout 0.1 sleep 30; echo timed out; } > alice/outbox/bob", shell)
    fs.sh("sleep 30 & { echo stopped it; kill $!; } > alice/outbox/bob", shell)
    assert len(held(fs, "bob/inbox")) == 3
    assert drafts(fs, "alice") == []


def test_a_mistyped_recipient_fails_at_open_and_reaches_nobody(fs):
    for name, nearest in (("bbo", "bob"), ("bob,carlo", "carol"), ("Alise.md", "alice")):
        with refused("ENXIO"):
            os.open(fs / "alice/outbox" / name, WRITE)
        what, _, cause = last_error(fs, "alice").partition(": ")
        assert what.endswith(f" outbox/{name}")
        assert nearest in cause
    for name in ("re:0000000000", "all:0000000000", "fix:0000000000", "bob@example.org"):
        with refused("ENXIO"):
            os.open(fs / "alice/outbox" / name, WRITE)
    assert len(cat(fs, "alice/errors").splitlines()) == 7
    assert cat(fs, "bob/errors") == ""
    for shell in ("bash", "dash"):
        assert fs.run(shell, "-c", "echo hi > alice/outbox/bbo", cwd=fs.mnt).returncode

    (fs / "alice/drafts/plan").write_text("the plan")
    with refused("ENXIO", "EINVAL"):
        (fs / "alice/drafts/plan").rename(fs / "alice/outbox/bbo")
    assert drafts(fs, "alice") == [b"the plan"]
    assert held(fs, "bob/inbox") == held(fs, "alice/sent") == []


def test_a_fault_in_the_text_is_refused_and_the_text_kept(fs):
    others = fs.send("carol", "alice", "carol's words")
    unseen = fs.send("carol", "carol", "not for alice")
    for name, code in ((f"fix:{others}", "EACCES"), (f"re:{unseen}", "ENXIO")):
        with refused(code):
            os.open(fs / "alice/outbox" / name, WRITE)
    for name, text, code in (
        ("bob", "Cc: carlo\n\ntypo", "ENXIO"),
        ("bob", "Priority: whenever\n\nunknown priority", "EINVAL"),
        ("x.eml", "To: bob, nobody\n\ntypo", "ENXIO"),
        ("x.eml", "Subject: no recipient\n\ntext", "EINVAL"),
        ("x.eml", "From: carol\nTo: bob\n\nposing", "EINVAL"),
        ("x.eml", "From: alice@example.org\nTo: bob\n\nposing", "EINVAL"),
        ("x.eml", "To: bob\nBcc: carol\n\nhidden", "EINVAL"),
    ):
        with refused(code):
            fs.send("alice", name, text)
        kept = last_error(fs, "alice").partition("; kept as ")[2]
        assert cat(fs, f"alice/{kept}") == text
    assert held(fs, "bob/inbox") == held(fs, "alice/sent") == []


def test_a_fault_that_only_shows_at_close_leaves_a_draft_and_a_notice(fs):
    fs.sh(
        "printf 'Cc: carlo' > alice/outbox/bob; printf 'Subject: lost?' > alice/outbox/x.eml",
        check=False,
    )
    assert sorted(drafts(fs, "alice")) == [b"Cc: carlo", b"Subject: lost?"]
    assert ring(fs, "alice")
    notices = [line for line in cat(fs, "alice/next").splitlines() if line.startswith("notice: ")]
    assert len(notices) == 2
    assert all("drafts/" in notice for notice in notices)
    assert cat(fs, "alice/next") == ""
    assert held(fs, "alice/inbox") == held(fs, "bob/inbox") == []


def test_the_limit_on_size(fs):
    line = b"x" * 63 + b"\n"
    with opened(fs / "alice/outbox/bob", WRITE) as fd:
        for _ in range(32):
            os.write(fd, line * (MIB // len(line)))
        with refused("EFBIG"):
            os.write(fd, b"x")
    assert "32 MiB" in last_error(fs, "alice")
    assert [path.stat().st_size for path in (fs / "alice/drafts").iterdir()] == [32 * MIB]
    with opened(fs / "alice/outbox/bob", WRITE) as fd:
        os.write(fd, b"a start")
        with refused("EFBIG"):
            os.pwrite(fd, b"x", 1 << 40)
    assert held(fs, "bob/inbox") == []


def test_the_limit_on_recipients(fs):
    names = [f"w{n}" for n in range(1000)]
    for name in names:
        (fs / name).mkdir()
    id = fs.send("alice", "x.eml", f"To: {', '.join(names)}\n\nall hands")
    join(fs, "ops", "bob", "carol")
    for extra in (["w999", "bob"], ["ops"]):
        with refused("E2BIG"):
            fs.send("alice", "x.eml", f"To: {', '.join(names[:999] + extra)}\n\ntoo many")
    assert held(fs, "w0/inbox") == held(fs, "w999/inbox") == [id]
    assert held(fs, "bob/inbox") == []


def test_no_text_reaches_a_shell_and_no_path_is_opened(fs):
    mark, secret = fs.scratch / "ran", fs.scratch / "secret"
    secret.write_text("swordfish")
    code = f"`touch {mark}` $(touch {mark}); touch {mark}"
    fs.send("alice", "bob", f"Subject: {code}\nTopic: {code}\n\n{code}\n")
    id = fs.send(
        "alice",
        "x.eml",
        f"To: bob\nAttach: {secret}\nAttachment: {secret}\n"
        f'Content-Type: message/external-body; access-type=local-file; name="{secret}"\n\nsee\n',
    )
    assert "touch" not in ring(fs, "bob")
    # Unquoted on purpose: even a careless script is safe with these names.
    shown = fs.sh("for name in $(ls bob/inbox); do eval cat bob/inbox/$name; done; cat bob/next")
    assert shown.count(f"\n{code}\n") == 2
    assert not mark.exists()
    assert "swordfish" not in shown + cat(fs, f"bob/by-id/{id}/raw")


def test_any_script_works_everywhere(fs):
    for word in ("Zażółć", "Привет", "会議の議事録", "مرحبا", "नमस्ते", "🙂"):
        tag = word.lower()
        id = fs.send("alice", "bob", f"Subject: {word}\nTopic: {word}\nTags: {tag}\n\n{word}\n")
        mail = record(fs, "bob", id)
        assert (mail["subject"], mail["topic"], mail["tags"]) == (word, word, [tag])
        assert cat(fs, f"bob/by-tag/{tag}/{mail['file']}").endswith(f"\n\n{word}\n")
        assert word in cat(fs, "bob/inbox/.list")
        assert (fs / f"bob/by-id/{id}/raw").read_bytes().partition(b"\n\n")[0].isascii()
        assert found(fs, "bob", f'tag:"{tag}"') == [id]
    assert "привет" in " ".join(ls(fs, "bob/inbox")).lower()
    assert len(found(fs, "bob", "привет")) == 1

    id = fs.send("alice", "bob", f"Subject: {'長' * 300}\n\nlong")
    assert record(fs, "bob", id)["subject"] == "長" * 300
    assert len(record(fs, "bob", id)["file"].encode()) <= 255
    message = email.message.EmailMessage()
    message["To"] = "bob"
    message.add_attachment(b"1,2", "text", "csv", filename="отчёт.csv")
    id = fs.send("alice", "письмо.eml", message.as_bytes())
    assert cat(fs, f"bob/by-id/{id}/parts/отчёт.csv") == "1,2"
