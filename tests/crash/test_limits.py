"""Each limit: what is within it works, and what is past it is refused in plain words.

The server runs under caps on its memory and its processor time, so that a refusal which takes
either in earnest ends it and fails the test.
"""

import contextlib
import os
import re
import resource
from pathlib import Path

import pytest

from memoryfs.base import limits
from tests.crash.tools import body, control, ids
from tests.support.tools import opened, refused


@pytest.fixture(autouse=True)
def caps(fs):
    resource.prlimit(fs.pid, resource.RLIMIT_DATA, (512 * limits.MIB,) * 2)
    resource.prlimit(fs.pid, resource.RLIMIT_CPU, (20, 20))


def last_error(fs, box="alice"):
    return (fs / box / "errors").read_text().splitlines()[-1]


def assert_refused(fs, name, text, code, words):
    before = ids(fs, "alice/sent"), ids(fs, "bob/inbox")
    with refused(code):
        fs.send("alice", name, text)
    assert words in last_error(fs)
    assert (ids(fs, "alice/sent"), ids(fs, "bob/inbox")) == before


def nested(depth):
    levels = (f"Content-Type: multipart/mixed; boundary=b{n}x\n\n--b{n}x\n" for n in range(depth))
    return f"To: bob\nSubject: deep\n{''.join(levels)}\ncore\n"


def with_parts(count):
    head = "To: bob\nSubject: wide\nContent-Type: multipart/mixed; boundary=b\n\n"
    return head + "--b\nContent-Type: image/png\n\nx\n" * count + "--b--\n"


def test_size(fs):
    text = b"x" * limits.MESSAGE_BYTES
    assert body(fs, "bob", fs.send("alice", "bob", text)) == text
    with opened(fs / "alice/outbox/bob", os.O_WRONLY | os.O_CREAT) as fd:
        with refused("EFBIG"):
            os.ftruncate(fd, 1 << 50)
        with refused("EFBIG"):
            os.pwrite(fd, b"x", limits.MESSAGE_BYTES)
    assert "32 MiB" in last_error(fs)
    assert len(ids(fs, "bob/inbox")) == 1


def test_the_most_recipients_with_the_longest_names_get_it_all_or_none(fs):
    names = [f"{number:064}" for number in range(limits.RECIPIENTS)]
    for name in names:
        (fs / name).mkdir()
    assert_refused(fs, "m.eml", f"To: bob,{','.join(names)}\n\nhi\n", "E2BIG", "1000 recipients")
    id = fs.send("alice", "m.eml", f"To: {','.join(names)}\n\nhi\n")
    assert [name for name in names if ids(fs, f"{name}/inbox") != [id]] == []
    assert body(fs, names[-1], id) == b"hi\n"


def test_mime_depth_and_parts(fs):
    assert body(fs, "bob", fs.send("alice", "m.eml", nested(limits.MIME_DEPTH))) == b"core"
    id = fs.send("alice", "m.eml", with_parts(limits.MIME_PARTS))
    assert len(os.listdir(fs / "bob/by-id" / id / "parts")) == limits.MIME_PARTS
    deep = [nested(limits.MIME_DEPTH + 1), nested(100_000)]
    for text in (*deep, with_parts(limits.MIME_PARTS + 1), with_parts(300_000)):
        assert_refused(fs, "m.eml", text, "E2BIG", "1000 MIME parts, nested 32 deep")


def test_outside_mail_past_the_limits_still_shows(fs):
    wide_header = "Subject: " + "=?utf-8?q?a?= " * 100_000 + "\n\nbody\n"
    comments = "From: " + "(" * 100_000 + "\nSubject: comments\n\nbody\n"
    parameters = 'Content-Type: text/plain; a="' + ";" * 100_000 + "\n\nbody\n"
    texts = [nested(5000), with_parts(5000), wide_header, comments, parameters]
    for text in texts:
        fs.drop("bob", text.encode())
    raws = [(fs / "bob/by-id" / id / "raw").read_text() for id in ids(fs, "bob/inbox")]
    assert sorted(raws) == sorted(texts)
    assert "5 more" not in (fs / "bob/next").read_text()


def test_header_length(fs):
    longest = "s" * limits.FIELD_CHARACTERS
    fs.send("alice", "bob", f"Subject: {longest}\n\nhi")
    assert fs.records("bob/inbox")[0]["subject"] == longest
    assert_refused(fs, "bob", f"Subject: s{longest}\n\nhi", "E2BIG", "1000 characters")
    assert_refused(fs, "m.eml", f"To: bob\nX: {'x' * limits.MIB}\n\nhi", "E2BIG", "128 KiB")
    assert_refused(fs, "m.eml", "To: bob\n" + "X: x\n" * 5000 + "\nhi", "E2BIG", "lines")
    assert_refused(fs, "bob", "Cc: bob\n" * 5000 + "\nhi", "E2BIG", "lines")


@pytest.mark.parametrize("header", ["References: " + "<a>" * 43_000, "X-Note: " + "é" * 60_000])
def test_headers_that_grow_when_stored_arrive_whole_or_are_refused(fs, header):
    try:
        id = fs.send("alice", "m.eml", f"To: bob\n{header}\n\nhi\n")
    except OSError:
        assert "headers" in last_error(fs)
        assert ids(fs, "alice/sent") == ids(fs, "bob/inbox") == []
    else:
        assert ids(fs, "bob/inbox") == [id]
        assert body(fs, "bob", id) == b"hi\n"


def test_query_length(fs):
    id = fs.send("alice", "bob", "needle")
    assert ids(fs, "bob/search/" + "needle".ljust(1024)) == [id]
    assert ids(fs, "bob/search/" + "(" * 500 + "needle" + ")" * 500) == [id]
    with refused("ENAMETOOLONG"):
        os.listdir(fs / "bob/search" / ("x" * 4096))
    done = fs.run("message", "--box", "bob", "search", "x" * 1025)
    assert done.returncode == 1 and "1,024 bytes" in done.stderr


def test_tags(fs):
    most = [f"t{number}" for number in range(limits.TAGS_PER_MESSAGE)]
    id = fs.send("alice", "bob", f"Tags: {' '.join(most)}\n\nhi")
    assert fs.records("bob/inbox")[0]["tags"] == sorted(most)
    assert_refused(fs, "bob", f"Tags: more {' '.join(most)}\n\nhi", "E2BIG", "100 tags")
    assert_refused(fs, "bob", f"Tags: {'t' * 101}\n\nhi", "EINVAL", "100 bytes")
    with refused("E2BIG"):
        control(fs, "bob", f"tag +more {id}")
    for number in range(limits.TAGS_PER_BOX):
        (fs / f"carol/by-tag/t{number}").mkdir()
    with refused("E2BIG"):
        (fs / "carol/by-tag/more").mkdir()
    assert "10000 tags" in last_error(fs, "carol")


def test_a_line_for_ctl(fs):
    control(fs, "alice", "about ".ljust(limits.COMMAND_BYTES, "x"))
    with refused("E2BIG"), open(fs / "alice/ctl", "wb", buffering=0) as file:
        file.write(b"about ")
        for _ in range(100):
            file.write(b"x" * 4096)
    assert "65536 bytes" in last_error(fs)


def test_open_handles(fs):
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard < limits.OPEN_HANDLES + 100:
        pytest.skip("needs more descriptors")
    with contextlib.ExitStack() as held:
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
        held.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        for _ in range(limits.OPEN_HANDLES):
            held.enter_context(opened(fs / "bob/ctl"))
        with refused("ENFILE"):
            fs.send("alice", "bob", "no room")
    assert "handles" in (fs / ".errors").read_text()
    assert [fs.send("alice", "bob", "room again")] == ids(fs, "bob/inbox")


def test_the_size_of_a_writable_folder(fs):
    for folder in ("drafts", "outbox"):
        file = fs / "alice" / folder / ".big"
        file.touch()
        os.truncate(file, limits.FOLDER_BYTES)  # It takes no room on the disk.
        with refused("ENOSPC"):
            file.with_name(".more").write_text("x")
        assert "1024 MiB" in last_error(fs)
        with opened(file, os.O_WRONLY) as fd:
            file.unlink()
            with refused("ENOSPC", "EFBIG"):
                os.pwrite(fd, b"x", 2 * limits.FOLDER_BYTES)
        file.with_name(".more").write_text("room again")


def test_the_number_of_drafts(fs):
    on_disk = fs.home / "state/boxes/alice/drafts"
    on_disk.mkdir(parents=True)
    for number in range(limits.FOLDER_FILES - 1):
        (on_disk / str(number)).touch()
    (fs / "alice/drafts/last").touch()
    with refused("ENOSPC"):
        (fs / "alice/drafts/more").touch()
    assert "10000 files" in last_error(fs)


def test_the_size_of_a_note(fs):
    note = fs / "alice/memory/note"
    note.write_bytes(b"x" * limits.NOTE_BYTES)
    with refused("EFBIG"), open(note, "ab", buffering=0) as file:
        file.write(b"x")
    assert "4 MiB" in last_error(fs)
    assert note.stat().st_size == limits.NOTE_BYTES


def test_deep_folders_cannot_keep_the_server_from_starting(fs):
    (fs / "alice/memory/tower").mkdir()
    (fs / "alice/memory/tower/note").write_text("kept")
    with refused("ENAMETOOLONG"):  # Moving a folder into a new one never uses a long path.
        for _ in range(1200):
            (fs / "alice/memory/t").mkdir()
            (fs / "alice/memory/tower").rename(fs / "alice/memory/t/t")
            (fs / "alice/memory/t").rename(fs / "alice/memory/tower")
    with refused("ENAMETOOLONG"):
        for depth in range(1, 1200):
            (fs / "alice/drafts" / ("d/" * depth)).mkdir()
    fs.kill()
    fs.mount()
    assert [path.read_text() for path in (fs / "alice/memory").rglob("note")] == ["kept"]


def test_events_errors_and_notices_stay_small(fs):
    for _ in range(16):
        control(fs, "alice", "monitor\n" * 2000)
        assert (fs / "alice/events").stat().st_size < 1.1 * limits.LOG_BYTES
    assert (fs / "alice/events").stat().st_size < limits.LOG_BYTES / 2
    for number in range(2 * limits.ERROR_LINES):
        (fs / f"alice/outbox/{number}.eml").write_text("no recipient")
    assert len((fs / "alice/errors").read_text().splitlines()) == limits.ERROR_LINES
    assert f"outbox/{number}.eml" in last_error(fs)
    assert f'"notices":{limits.NOTICES},' in (fs / "alice/status.json").read_text().replace(" ", "")


def test_the_log_rolls(fs):
    fs.expect_log("keeping the earlier settings")
    for _ in range(40):
        fs.configure(f"{'x' * 100_000} = 1")
        os.listdir(fs.mnt)
    fs.configure("")
    logs = [path.stat().st_size for path in (fs.home / "logs").glob("server.log*")]
    assert "keeping" in fs.log() and len(logs) <= 2 and max(logs) <= limits.LOG_BYTES


def test_every_limit_is_in_the_manual():
    manual = (Path(__file__).parents[2] / "docs/promises.md").read_text()
    stated = {
        int(digits.replace(",", "")) * {"": 1, " KiB": 2**10, " MiB": 2**20, " GiB": 2**30}[unit]
        for digits, unit in re.findall(r"(\d[\d,]*)( [KMG]iB)?", manual.partition("## Limits")[2])
    }
    values = {name: v for name, v in vars(limits).items() if name.isupper() and len(name) > 3}
    assert {name for name, value in values.items() if value not in stated} == set()
