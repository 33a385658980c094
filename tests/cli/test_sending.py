import email
import email.policy
import re

from hypothesis import given, settings
from hypothesis import strategies as st

from memoryfs.base.clock import now
from memoryfs.formats import maildir
from memoryfs_cli.client.compose import compose
from tests.cli.users import finish, script
from tests.harness import until


def test_options_become_headers_and_the_body_stays_a_body(alice, bob, carol):
    body = "Cc: carol\nSubject: not this\n\n`date` $(id)\n"
    line = "message send bob -s 'Привет 世界\nBcc: carol' --topic PR-7 --tag ci --tag é --interrupt"
    id = alice(f"{line} --expect-reply", input=body).strip()
    got = bob.box.message(id)
    assert (got["body"], got["subject"]) == (body, "Привет 世界 Bcc: carol")
    assert (got["topic"], got["priority"], got["expect"]) == ("PR-7", "interrupt", "reply")
    assert sorted(got["tags"]) == ["ci", "é"]
    assert carol.bodies() == []

    alice("message send carol -s '- a list' '- one\n- two' --low")
    assert carol.bodies() == ["- one\n- two"]

    [sent] = alice.json("message send bob hello --cc carol --low -s '=?utf-8?q?kept?='")
    assert carol.box.record(sent["id"])["subject"] == "=?utf-8?q?kept?="
    assert (sent["cc"], sent["priority"]) == (["carol"], "low")


def test_logs_files_and_attachments_arrive_whole(fs, alice, bob):
    log = "".join(f"line {n} {'x' * (n % 3000)}\n" for n in range(2100))
    assert len(log) > 2_000_000
    assert bob.box.message(alice("message send bob", input=log).strip())["body"] == log

    blob = bytes(range(256)) * 300
    (fs.scratch / "данные 1.bin").write_bytes(blob)
    (fs.scratch / "windows.txt").write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    for extra in "", "--attach 'данные 1.bin'":
        got = bob.box.message(alice(f"message send bob -f windows.txt {extra}").strip())
        assert (got["subject"], got["body"]) == ("one", "one\ntwo\n")
    assert got["attachments"] == ["данные 1.bin"]
    assert bob.box.attachment(got["id"], "данные 1.bin") == blob


def test_reply_correct_and_withdraw(alice, bob, carol):
    id = alice.box.send("bob,carol", "deploy to production", expect_reply=True)
    bob(f"message reply {id[:6]} 'are you sure?'")
    bob(f"message reply {bob.box / 'inbox'}/{bob.box.record(id)['file']} --all really?")
    assert alice.bodies() == ["are you sure?", "really?"]

    fixed = alice(f"message correct {id} 'deploy to staging'").strip()
    assert carol.bodies() == ["really?", "deploy to staging"]
    assert carol.box.count("owed") == 1
    bob.fails(1, f"message correct {fixed} mine")

    alice(f"message withdraw {fixed}")
    assert carol.box.records()[0]["status"] == "withdrawn"
    assert carol.box.count("owed") == 0


def test_bad_input_gets_one_line_and_sends_nothing(alice, bob):
    assert re.search("bbo.*bob", alice.fails(1, "message send bob,bbo hello"))
    assert "empty" in alice.fails(1, "message send bob", input=" \n")
    assert "32 MiB" in alice.fails(1, "message send bob -f /dev/zero")
    assert "no message zzzz" in alice.fails(1, "message reply zzzz hello")
    assert "not a message id" in alice.fails(1, "message reply ../bob hello")
    assert "missing.txt" in alice.fails(2, "message send bob -f missing.txt")
    assert "--help" in alice.fails(2, "message send bob hi --low --interrupt")
    assert "needs quotes" in alice.fails(2, "message send bob the build is red")
    assert "Name the recipient" in alice.fails(2, "message send 'the build is red'", input="x")
    assert bob.bodies() == []


def test_the_editor_writes_the_body_and_refused_text_is_kept(fs, terminal, bob):
    editor = script(fs.scratch / "editor", 'echo "took an hour" > "$1"')
    env = {"EDITOR": editor, "TMPDIR": fs.scratch, "MEMORYFS_BOX": "alice"}
    terminal("message send bob", **env)
    assert bob.bodies() == ["took an hour\n"]
    assert not list(fs.scratch.glob("message-*"))

    shown = terminal("message send bbo", **env)
    [kept] = fs.scratch.glob("message-*")
    assert (terminal.status, kept.read_text()) == (1, "took an hour\n")
    assert str(kept) in shown


def test_a_key_sends_once_even_across_a_crash(fs, alice, bob, carol):
    first = alice("message send bob hello --key job-1")
    fs.kill()
    fs.mount()
    assert alice("message send bob hello --key job-1") == first
    assert carol("message send bob hello --key job-1") != first
    assert bob.bodies() == ["hello", "hello"]


def test_a_send_that_a_crash_cuts_off_is_finished_once(fs, alice, bob):
    crash_after_the_first_try = f"""
import os, signal
from memoryfs_cli.client import Box
post = Box._post
def unlucky(*args):
    Box._post = post
    post(*args)
    os.kill({fs.pid}, signal.SIGKILL)
    raise args[0].cannot_look()
Box._post = unlucky
print(Box("{alice.box.path}").send("bob", "once"))
"""
    (fs.scratch / "send.py").write_text(crash_after_the_first_try)
    sender = alice.start("python send.py")
    until(lambda: not fs.running)
    fs.mount()
    status, id, _ = finish(sender)
    assert (status, [record["id"] for record in bob.box.records()]) == (0, [id.strip()])


def test_the_sender_hears_of_a_reader_that_is_away_or_has_stalled(fs, alice, bob):
    assert alice.run("message send bob one").stderr == ""
    bob.box.control("state", "snoozed")
    assert "bob is snoozed" in alice.run("message send bob two").stderr

    bob.box.control("state", "auto")
    old = maildir.unique_name(now() - 3600 * 1_000_000, maildir.id_of(b"Subject: old\n\n"))
    (fs.home / "boxes/bob/tmp/old").write_text("Subject: old\n\n")
    (fs.home / "boxes/bob/tmp/old").rename(fs.home / "boxes/bob/new" / old.decode())
    assert "bob has 4 unread, the oldest for 1h" in alice.run("message send bob three").stderr


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(), st.binary(), st.binary())
def test_no_subject_or_body_can_add_a_header_or_a_part(subject, body, blob):
    draft = {"subject": subject, "attachments": {'a"\n.bin': blob}}
    raw = compose("bob", b"x" + body, "<k@h>", draft)
    parsed = email.message_from_bytes(raw, policy=email.policy.compat32)
    assert set(parsed) - {"Subject"} == {"Message-ID", "To", "MIME-Version", "Content-Type"}
    assert [part.get_payload(decode=True) for part in parsed.get_payload()] == [b"x" + body, blob]
