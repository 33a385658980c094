"""Notes under the tools that people edit files with."""

import errno
import mmap
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.harness import until
from tests.support.tools import last_error, refused


@pytest.fixture
def notes(fs):
    return fs / "alice/memory"


def history(notes, path):
    return [file.read_text() for file in sorted((notes / ".history" / path).iterdir())]


def found(fs, query):
    return [record["subject"] for record in fs.records(f"alice/search/{query}")]


def test_every_save_that_changes_the_bytes_is_a_version(fs, notes):
    fs.sh("cd alice/memory; echo one > a.md; echo one > a.md; touch a.md; echo two >> a.md")
    os.truncate(notes / "a.md", 2)
    assert history(notes, "a.md") == ["one\n", "one\ntwo\n", "on"]
    assert (fs.records("alice/inbox"), (fs / "alice/next").read_text()) == ([], "")


@pytest.mark.parametrize("backupcopy", ["yes", "no"])
def test_vim(fs, notes, backupcopy):
    (notes / "plan.md").write_text("one\n")
    settings = f"set backupskip= backup backupcopy={backupcopy} updatecount=200"
    edits = "-c s/one/two/ -c w -c s/two/three/ -c wq"
    fs.sh(f"cd alice/memory; vim -N -u NONE -i NONE -es --cmd '{settings}' {edits} plan.md")
    assert history(notes, "plan.md") == ["one\n", "two\n", "three\n"]
    assert sorted(os.listdir(notes)) == ["plan.md", "plan.md~"]
    assert os.listdir(notes / ".history") == ["plan.md"]


def test_a_file_renamed_over_a_note_joins_its_history(fs, notes):
    (notes / "plan.md").write_text("one\n")
    fs.sh("sed -i s/one/two/ alice/memory/plan.md")
    for temporary in "plan.md.tmp.123.abcdef", ".plan.md.new", "anything":
        (notes / temporary).write_text(f"from {temporary}\n")
        (notes / temporary).rename(notes / "plan.md")
    assert history(notes, "plan.md") == [
        "one\n",
        "two\n",
        "from plan.md.tmp.123.abcdef\n",
        "from .plan.md.new\n",
        "from anything\n",
    ]
    assert os.listdir(notes) == os.listdir(notes / ".history") == ["plan.md"]
    assert found(fs, "tag:memory") == ["plan.md"]


def test_concurrent_appends_all_survive(fs, notes):
    fs.sh(
        "for w in a b c d; do for n in {1..25}; do echo $w$n >> alice/memory/log; done & done; wait"
    )
    text = (notes / "log").read_text()
    assert sorted(text.split()) == sorted(f"{w}{n}" for w in "abcd" for n in range(1, 26))
    versions = history(notes, "log")
    assert versions[-1] == text
    assert all(text.startswith(version) for version in versions)


def test_rsync_in_and_out(fs, notes):
    source, copy = fs.scratch / "source", fs.scratch / "copy"
    (source / "sub/empty").mkdir(parents=True)
    (source / "sub/日本語 1.md").write_bytes(b"\xef\xbb\xbfcaf\xe9\r\nno last newline")
    (source / "nothing.md").touch()
    for text in "one\n", "the second\n", "the second\n":
        (source / "a.md").write_text(text)
        fs.sh(f"rsync -a {source}/ alice/memory/")
    fs.sh(f"rsync -a alice/memory/ {copy}/ && diff -r {source} {copy}")
    assert history(notes, "a.md") == ["one\n", "the second\n"]


def test_moving_files_and_folders(fs, notes):
    fs.sh("cd alice/memory; mkdir -p a/b; echo walrus > a/b/x.md; echo narwhal > y.md")
    fs.sh("cd alice/memory; mv y.md a/z.md; mv a c")
    assert fs.sh("cd alice/memory; find . -type f | sort").split() == ["./c/b/x.md", "./c/z.md"]
    assert (found(fs, "walrus"), found(fs, "narwhal")) == (["c/b/x.md"], ["c/z.md"])
    assert history(notes, "c/z.md")[-1] == "narwhal\n"
    with pytest.raises(OSError) as refusal:
        (notes / "c").rmdir()
    assert refusal.value.errno == errno.ENOTEMPTY


def test_search_finds_only_the_current_version_and_never_takes_mail_for_a_note(fs, notes):
    (notes / "db.md").write_text("we use postgres\n")
    (notes / "db.md").write_text("we use sqlite\n")
    fs.drop("alice", b"From: a@example.org\nSubject: db.md\nTags: memory\n\nwe use oracle\n")
    assert (found(fs, "postgres"), found(fs, "sqlite")) == ([], ["db.md"])
    assert found(fs, "tag:memory") == ["db.md"]
    assert (notes / "db.md").read_text() == "we use sqlite\n"
    (notes / "db.md").unlink()
    assert found(fs, "sqlite") == []


def test_history_outlives_removal_a_crash_and_the_cache(fs, notes):
    fs.sh("cd alice/memory; mkdir a; echo one > a/gone; echo two > a/gone; rm -r a; echo 3 > kept")
    fs.sh("rm -rf alice/memory/.history; echo forged > alice/memory/.history/kept/x", check=False)
    fs.kill()
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert os.listdir(notes) == ["kept"]
    assert (history(notes, "a/gone"), history(notes, "kept")) == (["one\n", "two\n"], ["3\n"])


def test_a_note_past_the_limit_is_refused_and_keeps_its_text(notes):
    (notes / "log").write_text("keep me\n")
    with pytest.raises(OSError) as refusal:
        os.truncate(notes / "log", 5 << 20)
    assert (refusal.value.errno, (notes / "log").read_text()) == (errno.EFBIG, "keep me\n")


def test_rewrites_at_once_are_each_stored_whole_and_the_later_close_wins(fs, notes):
    long, short = "use Postgres, and keep the table\n", "use SQLite"
    fs.sh(
        f"cd alice/memory; exec 3> n.md 4> n.md; printf '{long}' >&3; printf '{short}' >&4;"
        "exec 3>&-; exec 4>&-"
    )
    assert (history(notes, "n.md"), (notes / "n.md").read_text()) == ([long, short], short)


@pytest.mark.parametrize("read", ["cat n", "busybox cat n", "cp n ~/copy; cat ~/copy"])
def test_an_unfinished_rewrite_shows_only_to_its_writer(fs, notes, read):
    (notes / "n").write_text("the old text")
    with open(notes / "n", "w+b", buffering=0) as writer:
        writer.write(b"new")
        assert fs.sh(f"cd alice/memory; {read}") == "the old text"
        assert (writer.seek(0, os.SEEK_END), os.pread(writer.fileno(), 99, 0)) == (3, b"new")
    assert fs.sh(f"cd alice/memory; {read}") == "new"


def test_a_reader_keeps_its_version_and_follows_appends(fs, notes):
    (notes / "n").write_text("one ")
    with open(notes / "n", "rb", buffering=0) as reader:
        assert reader.read(99) == b"one "
        fs.sh("printf two >> alice/memory/n")
        assert reader.read(1) == b"t"
        (notes / "n").write_text("something quite different")
        assert reader.read() == b"wo"
        assert os.pread(reader.fileno(), 9, 0) == b"something"


@pytest.mark.parametrize("mode", ["a", "r+", "r"])
def test_a_save_is_stored_whoever_else_has_the_note_open(fs, notes, mode):
    (notes / "j").write_text("one\n")
    idle = os.open(notes / "j", {"a": os.O_WRONLY | os.O_APPEND, "r+": os.O_RDWR, "r": 0}[mode])
    fs.sh("memory write --box alice j --append two")
    assert history(notes, "j") == ["one\n", "one\ntwo\n"]
    fs.kill()
    with pytest.raises(OSError):
        os.close(idle)
    fs.mount()
    assert (notes / "j").read_text() == "one\ntwo\n"


@pytest.mark.parametrize("change", ["echo two > n", "sed -i s/one/two/ n"])
def test_an_append_joins_what_the_note_has_become(fs, notes, change):
    (notes / "n").write_text("one\n")
    with open(notes / "n", "a") as appender:
        fs.sh(f"cd alice/memory; {change}")
        appender.write("three\n")
    assert history(notes, "n") == ["one\n", "two\n", "two\nthree\n"]


def test_an_append_that_no_longer_fits_goes_to_drafts(fs, notes):
    with refused("EFBIG"), open(notes / "n", "ab", buffering=0) as late:
        late.write(b"late")
        (notes / "n").write_bytes(bytes(4 << 20))
    assert (notes / "n").stat().st_size == 4 << 20
    (draft,) = (fs / "alice/drafts").iterdir()
    assert draft.read_text() == "late" and draft.name in (fs / "alice/next").read_text()


@pytest.mark.parametrize(
    "script",
    ["exec 3> n; printf stu >&3; kill -9 $$", "{ sh -c 'printf stu; kill -9 $$'; } > n; true"],
    ids=["the opener", "its child"],
)
def test_a_killed_rewrite_leaves_the_note_and_goes_to_drafts(fs, notes, script):
    (notes / "n").write_text("whole")
    fs.sh(f"cd alice/memory; {script}", check=False)
    (draft,) = until(lambda: list((fs / "alice/drafts").iterdir()))
    assert (history(notes, "n"), draft.read_text()) == (["whole"], "stu")
    assert "killed" in (fs / "alice/next").read_text()


def test_a_file_renamed_or_sent_while_open_keeps_its_text(fs, notes):
    (notes / "n").write_text("one")
    with open(notes / ".new", "wb", buffering=0) as writer:
        writer.write(b"two")
        (notes / ".new").rename(notes / "n")
    assert history(notes, "n") == ["one", "two"]
    with open(notes / "n", "ab", buffering=0) as writer:
        (notes / "n").rename(fs / "alice/outbox/bob")
        writer.write(b" three")
    assert "two three" in (fs / "bob/next").read_text()


def test_a_lock_on_a_note_holds_across_saves(fs, notes):
    (notes / "count").write_text("0")
    add = "flock count sh -c 'n=$(cat count); echo $((n + 1)) > count'"
    fs.sh(f"cd alice/memory; for w in a b c; do for n in {{1..10}}; do {add}; done & done; wait")
    assert (notes / "count").read_text() == "30\n"


@pytest.mark.parametrize(("folder", "journal"), [("memory", "delete"), ("drafts", "wal")])
def test_two_connections_share_a_database(fs, folder, journal):
    path = fs / "alice" / folder / "db"
    with closing(sqlite3.connect(path)) as one, closing(sqlite3.connect(path)) as two:
        one.executescript(f"PRAGMA journal_mode={journal}; CREATE TABLE t (n)")
        for number, db in enumerate((one, two, one)):
            db.executescript(f"INSERT INTO t VALUES ({number})")
        assert two.execute("SELECT n FROM t").fetchall() == [(0,), (1,), (2,)]


@pytest.mark.parametrize("folder", ["memory", "drafts"])
def test_links_and_pipes_are_refused_with_their_cause(fs, folder):
    top = fs / "alice" / folder
    os.mknod(top / "plain")
    for name, make, cause in (
        ("soft", lambda path: path.symlink_to("plain"), "symbolic links"),
        ("hard", lambda path: path.hardlink_to(top / "plain"), "hard links"),
        ("pipe", os.mkfifo, "pipes"),
    ):
        with refused("EPERM"):
            make(top / name)
        assert f"{folder}/{name}" in last_error(fs, "alice") and cause in last_error(fs, "alice")
    assert os.listdir(top) == ["plain"]


def test_a_draft_can_be_mapped_shared_and_a_note_privately(fs, notes):
    for path in fs / "alice/drafts/d", notes / "n":
        path.write_text("one")
    with open(fs / "alice/drafts/d", "r+b") as file, mmap.mmap(file.fileno(), 0) as mapped:
        mapped[:] = b"two"
    assert (fs.home / "state/boxes/alice/drafts/d").read_text() == "two"
    with open(notes / "n", "r+b") as file:
        with mmap.mmap(file.fileno(), 0, mmap.MAP_PRIVATE) as mapped:
            assert mapped[:] == b"one"
        with refused("ENODEV"):
            mmap.mmap(file.fileno(), 0)


def test_a_link_put_into_the_home_is_never_read(fs, notes):
    fs.sh("memory write --box alice n mine")
    (fs.scratch / "private").write_text("secret")
    (fs.home / "state/boxes/alice/memory/link").symlink_to(fs.scratch / "private")
    fs.kill()
    fs.mount()
    assert os.listdir(notes) == os.listdir(notes / ".history") == ["n"]
