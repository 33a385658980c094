"""Files as people save them, and random input at each place where the tree takes some."""

import errno
import os
from itertools import product

from hypothesis import example, given
from hypothesis import strategies as st

from tests.crash.tools import body, ids
from tests.formats.inputs import AWKWARD, made_of, messages, quick
from tests.support.tools import cat, ctl, held, last_error, status

REFUSALS = {errno.EINVAL, errno.ENXIO, errno.E2BIG, errno.EACCES, errno.EPERM, errno.ENOTUNIQ}


def is_refused(fs, action, *arguments):
    """A refusal must have a documented errno, and say why in `errors`."""
    before = cat(fs, "alice/errors")
    try:
        action(*arguments)
    except OSError as error:
        assert error.errno in REFUSALS, error
        assert cat(fs, "alice/errors") != before or len(before.splitlines()) == 100
        assert "\x1b" not in last_error(fs, "alice")
        return True
    return False


def check_send(fs, name, text):
    """It is refused and reaches nobody, or it shows as one sound message from alice."""
    counts = [cat(fs, f"{folder}/.count") for folder in ("alice/sent", "bob/inbox")]
    sent = []
    if is_refused(fs, lambda: sent.append(fs.send("alice", name, text))):
        assert [cat(fs, f"{folder}/.count") for folder in ("alice/sent", "bob/inbox")] == counts
        for draft in (fs / "alice/drafts").glob("*"):
            draft.unlink()
        return
    file = fs / "alice/by-id" / sent[0] / "message"
    assert file.read_text().startswith("From: alice\n")
    assert len(file.read_bytes()) == file.stat().st_size
    raw_head = file.with_name("raw").read_bytes().partition(b"\n\n")[0]
    assert max(map(len, raw_head.split(b"\n"))) <= 998
    assert (fs / "alice/by-id" / sent[0] / "receipts").read_text()


def test_any_outbox_name(fs):
    id = fs.send("alice", "bob", "first")
    likely = ["re:", "all:", "fix:", id, id[:2], "BOB", "carol", ",", "@all", ".md", ".eml"]

    @quick
    @given((made_of(likely, 3) | made_of(AWKWARD + likely, 4)).map(os.fsencode) | st.binary())
    @example(b"BOB,,carol.md")
    def check(name):
        name = os.fsdecode(name.replace(b"/", b"").replace(b"\0", b"")[:255])
        if name and not (name.startswith(".") or name.endswith("~") or ".tmp" in name):
            check_send(fs, name, "text")

    check()
    assert len(held(fs, "alice/sent")) > 1


def test_any_content(fs):
    @quick
    @given(messages, st.booleans())
    def check(raw, is_whole):
        check_send(fs, *(("m.eml", b"To: bob\n" + raw) if is_whole else ("bob", raw)))

    check()
    assert ids(fs, "bob/inbox") == held(fs, "alice/sent") != []


def test_any_ctl_line(fs):
    id = fs.send("alice", "alice,bob", "first")
    verbs = [line.split()[0] for line in cat(fs, "alice/ctl").splitlines()]
    words = [*AWKWARD, id, id[:1], "+a", "-a", "+", "snoozed", "busy", "burst_seconds", "default"]
    words += ["1", "0.5", "-1", "1e999", "nan", "9" * 30, "²", "٣"]
    arguments = st.lists(st.sampled_from(words) | made_of(words, 2), max_size=3)

    @quick
    @given(st.sampled_from(verbs) | made_of(words, 2), arguments)
    def check(verb, arguments):
        is_refused(fs, ctl, fs, "alice", " ".join([verb, *arguments]) + "\n")
        assert status(fs, "alice")["box"] == "alice"
        assert len(cat(fs, "who").splitlines()) <= 3

    check()


SAVED = {
    "as it is": lambda text: text.encode(),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "BOM": lambda text: text.encode("utf-8-sig"),
    "no last newline": lambda text: text.rstrip("\n").encode(),
    "blank lines around": lambda text: f"\n{text}\n\n".encode(),
    "trailing spaces": lambda text: text.replace("\n", " \t\n").encode(),
}


def test_ctl_lines_and_settings_however_they_are_saved(fs):
    for number, saved in enumerate(SAVED.values(), 1):
        id = fs.send("alice", "bob", "hello")
        (fs / "bob/ctl").write_bytes(saved(f"READ {id}\ntag +café {id}\nabout  item {number}\n"))
        assert (status(fs, "bob")["about"], ids(fs, "bob/unread")) == (f"item {number}", [])
        assert id in ids(fs, "bob/by-tag/café")
        config = f"# café\nturn_limit = 5\nMonitor_Spacing_Seconds = {number}\n"
        (fs.home / "config.toml").write_bytes(saved(config))
        assert status(fs, "bob")["settings"]["monitor_spacing_seconds"] == number


def test_a_message_however_it_is_saved(fs):
    for name in ("m.eml", "bob"):
        text = "To: bob\n" * (name != "bob") + "Subject: café\nTags: a, b\n\nline one\nline two\n"
        for how, saved in SAVED.items():
            if (how, name) == ("blank lines around", "bob"):
                continue  # A blank first line is the way to say that what follows is text.
            id = fs.send("alice", name, saved(text))
            record = fs.records("bob/inbox")[0]
            assert (record["subject"], record["tags"]) == ("café", ["a", "b"]), how
            assert body(fs, "bob", id).split() == b"line one line two".split(), how


def test_an_overlong_header_line_is_folded_or_refused(fs):
    for name, value in product(("X-Note", "Content-Disposition"), ("x" * 1000, "word " * 300)):
        check_send(fs, "m.eml", f"To: bob\n{name}: {value}\n\ntext")
