"""Text in any script, charset or colour is shown and found as its reader would expect."""

import base64
import subprocess
import sys

from tests.support.tools import (
    arrive,
    body,
    cat,
    drafts,
    found,
    held,
    last_error,
    ls,
    outside_mail,
    record,
    refused,
    status,
)

RED = "\x1b[1m\x1b[31mFAILED\x1b(B\x1b[m\x1b[K \x1b]8;;file:///t\x1b\\test_login\x1b]8;;\x1b\\"
SAVED = {
    "UTF-16": lambda text: text.encode("utf-16"),
    "UTF-16 with CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16, big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16 with CR": lambda text: text.replace("\n", "\r").encode("utf-16"),
}


def raw(fs, id):
    return (fs / f"bob/by-id/{id}/raw").read_bytes()


def test_words_are_found_in_scripts_without_spaces(fs):
    (fs / "bob/memory/plan.md").write_text("我们决定先迁移数据库再发布\n")
    id = fs.send("alice", "bob", "Subject: 明日の会議について\n\n데이터베이스를 옮깁니다")
    for query in "数据库", '"数据库"', "tag:memory 迁移":
        assert [hit["subject"] for hit in fs.records(f"bob/search/{query}")] == ["plan.md"], query
    for query in "会議", "subject:会議", "데이터베이스":
        assert found(fs, "bob", query) == [id], query
    assert found(fs, "bob", "数据表") == []


def test_an_index_of_an_earlier_version_is_made_anew(fs):
    id = fs.send("alice", "bob", "先迁移数据库再发布")
    assert found(fs, "bob", "数据库") == [id]
    fs.unmount()
    empty_it = """if True:
        import notmuch2, shutil, sys, os
        shutil.rmtree(sys.argv[1]); os.mkdir(sys.argv[1])
        notmuch2.Database.create(sys.argv[1], config=notmuch2.Database.CONFIG.EMPTY).close()
    """
    for folder in (fs.home / "cache/index").iterdir():
        subprocess.run([sys.executable, "-c", empty_it, folder], check=True)
    fs.mount()
    assert found(fs, "bob", "数据库") == [id]


def test_colour_codes_are_neither_shown_nor_indexed(fs):
    untitled = fs.send("alice", "bob", f"\x1b[0m\n{RED}\n")
    titled = fs.send("alice", "bob", f"Subject: {RED}\n\ntext\n")
    assert body(fs, "bob", untitled) == "\nFAILED test_login\n"
    assert RED.encode() in raw(fs, untitled)
    assert b"=1B" in raw(fs, titled) or b"=?utf-8?b?G1sxbRtb" in raw(fs, titled)
    for id in untitled, titled:
        assert record(fs, "bob", id)["subject"] == "FAILED test_login"
        assert "failed-test_login" in record(fs, "bob", id)["file"]
    assert found(fs, "bob", "subject:failed") == [untitled, titled]
    assert found(fs, "bob", "body:failed") == [untitled]
    assert found(fs, "bob", "31mFAILED") == []
    for text in cat(fs, "bob/inbox/.list"), cat(fs, "bob/next"):
        assert "FAILED test_login" in text
        assert not {"\x1b", "\ufffd"} & set(text)


def test_a_note_keeps_its_bytes_and_is_found_by_its_words(fs):
    notes = {"red": RED.encode(), "wide": "it FAILED\r\n".encode("utf-16")}
    for name, content in notes.items():
        (fs / "bob/memory" / name).write_bytes(content)
        assert (fs / "bob/memory" / name).read_bytes() == content
        (version,) = (fs / "bob/memory/.history" / name).iterdir()
        assert version.read_bytes() == content
    assert {hit["subject"] for hit in fs.records("bob/search/failed")} == set(notes)


def test_a_message_in_utf16_or_with_cr_line_ends_reads_as_the_clean_one(fs):
    text = "café 😀\n上 two\n"
    head = "Subject: café 😀\nTags: a, b\nPriority: low\n\n"
    mime = "To: bob\nContent-Type: multipart/mixed; boundary=b\n" + head
    files = [
        ("bob", head + text),
        ("m.eml", f"To: bob\n{head}{text}"),
        ("m.eml", f"{mime}--b\n\n{text}\n--b--\n"),
    ]
    for how, saved in SAVED.items():
        for name, file in files:
            id = fs.send("alice", name, saved(file))
            got = record(fs, "bob", id)
            assert (got["subject"], got["tags"], got["priority"]) == ("café 😀", ["a", "b"], "low")
            assert (body(fs, "bob", id), ls(fs, f"bob/by-id/{id}/parts")) == (text, []), how
        for id in (
            fs.send("alice", "bob", saved(text)),
            arrive(fs, "bob", saved(outside_mail(text, Subject="café 😀").decode())),
        ):
            assert (record(fs, "bob", id)["subject"], body(fs, "bob", id)) == ("café 😀", text), how
    assert found(fs, "bob", "café two") == held(fs, "bob/inbox")


def test_the_commands_take_such_files_too(fs):
    file = fs.scratch / "body"
    for how in "UTF-16 with CRLF", "CR":
        file.write_bytes(SAVED[how]("café\ntwo\n"))
        for way in f"< {file}", f"--file {file}", f"--attach {file} < {file}":
            fs.sh(f"cd {fs.scratch}; message send --box alice bob {way}")
            newest = fs.records("bob/inbox")[0]
            assert (newest["subject"], body(fs, "bob", newest["id"])) == ("café", "café\ntwo\n")


def test_utf16_is_held_to_the_same_rules(fs):
    (fs / "alice/outbox/bob").write_bytes("\r\n".encode("utf-16"))
    wrong = "Priority: soon\r\n\r\ntext".encode("utf-16")
    with refused("EINVAL"):
        fs.send("alice", "bob", wrong)
    assert "Priority takes" in last_error(fs, "alice")
    assert drafts(fs, "alice") == [wrong]
    with refused("E2BIG"):
        fs.send("alice", "m.eml", f"To: bob\nX-Long: {'x ' * 40_000}\n\ntext".encode("utf-16"))
    assert held(fs, "bob/inbox") == []


def test_ctl_takes_such_files_too(fs):
    coloured = {"coloured": lambda text: f"\x1b[32m{text}\x1b[0m".encode()}
    for how, saved in (SAVED | coloured).items():
        id = fs.send("alice", "bob", "hello")
        (fs / "bob/ctl").write_bytes(saved(f"about café {id}\nread {id}\n"))
        assert (status(fs, "bob")["about"], held(fs, "bob/unread")) == (f"café {id}", []), how


def test_a_cr_in_a_header_line_adds_no_header(fs):
    id = fs.send("alice", "bob", "Subject: a\rCc: carol\n\n10%\r20%\n")
    assert held(fs, "carol/inbox") == []
    assert body(fs, "bob", id) == "10%\n20%\n"


def test_charsets_are_read_by_their_whatwg_labels(fs):
    for label, codec, word in (
        ("windows-874", "cp874", "สวัสดี"),
        ("Windows-31J", "cp932", "髙橋"),
        ("ks_c_5601-1987", "cp949", "똠방"),
        ("x-mac-roman", "mac-roman", "crème"),
        ("iso-8859-1", "cp1252", "œuvre"),
        ("koi8-r", "utf-16", "привет"),  # The byte order mark wins.
    ):
        encoded = base64.b64encode(word.encode(codec)).decode()
        mail = outside_mail(
            encoded,
            Subject=f"=?{label}?b?{encoded}?=",
            Content_Type=f"text/plain; charset={label}",
            Content_Transfer_Encoding="base64",
        )
        id = arrive(fs, "bob", mail)
        assert (record(fs, "bob", id)["subject"], body(fs, "bob", id)) == (word, word)
        assert found(fs, "bob", f"subject:{word} and body:{word}") == [id], label


def test_search_knows_the_parts_of_a_message(fs):
    parts = [
        "Content-Type: text/html\n\n<p>caf&eacute;</p>",
        "Content-Type: text/x-diff\n\n+patched",
        "Content-Type: message/rfc822\n\nSubject: old\n\nforwarded",
        "Content-Type: application/pdf\nContent-Disposition: attachment; filename=bill.pdf\n\nx",
    ]
    mixed = "".join(f"--b\n{part}\n" for part in parts) + "--b--\n"
    signed = (
        f"--s\nContent-Type: multipart/mixed; boundary=b\n\n{mixed}\n"
        "--s\nContent-Type: application/pgp-signature\n\nx\n--s--\n"
    )
    fs.send("alice", "bob", "another")
    id = arrive(fs, "bob", outside_mail(signed, Content_Type="multipart/signed; boundary=s"))
    queries = "café patched forwarded attachment:bill tag:attachment tag:signed from:Ops"
    for query in *queries.split(), "mimetype:application/pdf", "date:2021-01-01":
        assert found(fs, "bob", query) == [id], query
    sealed = "--e\nContent-Type: application/pgp-encrypted\n\nVersion: 1\n--e\n\nx\n--e--\n"
    id = arrive(fs, "bob", outside_mail(sealed, Content_Type="multipart/encrypted; boundary=e"))
    assert found(fs, "bob", "tag:encrypted") == [id]
