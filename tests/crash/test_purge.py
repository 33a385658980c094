"""After a purge its text is in no file of the home, and nothing else has changed."""

import os
import shutil

import pytest

from tests.crash.make_home import fill
from tests.crash.tools import control, everything, faults, files_in, holders_of, ids

WORD = "zqxsecretzqx"


def purge(fs, target):
    done = fs.run("memoryfs", "purge", "--yes", target)
    assert done.returncode == 0, done.stderr


def spread(fs, box):
    """Have the text pass through all that keeps copies: the index, the catalog and `last`."""
    assert ids(fs, f"{box}/search/{WORD}")
    (fs / box / "next").read_text()
    fs.unmount()
    fs.mount()
    assert {path.split("/")[0] for path in holders_of(fs, WORD)} >= {"boxes", "cache"}


@pytest.mark.parametrize("mounted", [True, False])
def test_a_message_goes_in_all_its_versions(fs, mounted):
    fill(fs)
    (fs / "carol/next").read_text()
    before = everything(fs)
    first = fs.send("alice", "crew", f"Subject: {WORD}\nTopic: {WORD}\nTags: {WORD}\n\n{WORD}")
    second = fs.send("alice", f"fix:{first}", f"{WORD}\n" * 50_000)
    control(fs, "bob", f"tag +todo {second}")
    assert ids(fs, f"bob/search/{WORD}") == [second]
    spread(fs, "carol")
    if not mounted:
        fs.unmount()
    purge(fs, first)
    assert holders_of(fs, WORD) == []
    if not mounted:
        fs.mount()
    assert not (fs / "bob/by-id" / second).exists()
    assert ids(fs, f"bob/search/{WORD}") == []
    assert everything(fs) == before


def test_a_message_that_was_just_sent_and_read_goes(fs):
    id = fs.send("alice", "bob", WORD)
    assert WORD in (fs / "bob/next").read_text()
    assert ids(fs, f"bob/search/{WORD}") == [id]
    purge(fs, id)
    assert holders_of(fs, WORD) == []
    assert WORD not in (fs / "bob/last").read_text()


def test_a_note_goes_with_its_history_and_stays_gone(fs):
    memory = fs / "bob/memory"
    (memory / "other").write_text("stays")
    (memory / "first").write_text(WORD)
    (memory / "first").rename(memory / "note")
    (memory / "note").write_text(f"{WORD} again")
    spread(fs, "bob")
    purge(fs, min(os.listdir(memory / ".history/note"))[-10:])
    assert holders_of(fs, WORD) == []
    fs.kill()
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert os.listdir(memory) == os.listdir(memory / ".history") == ["other"]


def test_a_box_goes_with_all_that_it_holds(fs):
    sent = fs.send("bob", "alice", "alice keeps her copy")
    fs.send("bob", "bob", WORD)
    for folder in ("drafts", "memory"):
        (fs / "bob" / folder / WORD).write_text(WORD)
    (fs / "bob/by-tag" / WORD).mkdir()
    control(fs, "bob", f"about {WORD}")
    spread(fs, "bob")
    (fs / f"bob/outbox/{WORD}.eml").write_text(f"{WORD} is refused, so it leaves a notice")
    (fs / "bob").rename(fs / "robert")
    with open(fs / "robert/outbox/alice", "wb", buffering=0) as unfinished:
        unfinished.write(WORD.encode())
        purge(fs, "robert")
    assert not (fs / "robert").exists() and faults(fs) == []
    assert holders_of(fs, WORD) == []
    assert ids(fs, "alice/inbox") == [sent]


def test_nothing_goes_without_a_yes(fs):
    id = fs.send("alice", "bob", WORD)
    for answer in ("n\n", ""):
        assert fs.run("memoryfs", "purge", id, input=answer).returncode == 1
    assert ids(fs, "bob/inbox") == [id]


def first_id(fs, box, path):
    return min(os.listdir(fs / box / "memory/.history" / path))[-10:]


@pytest.mark.parametrize("named", ["alice", "bob"])
@pytest.mark.parametrize(
    "move",
    [
        "mkdir bob/memory/d; mv alice/memory/d/n bob/memory/d/",
        "mv alice/memory/d bob/memory/",
        "mv alice/memory/d carol/drafts/; mv carol/drafts/d carol/memory/e;"
        "mv carol/memory/e bob/memory/d",
        "mv alice/memory/d/n ~/n; mkdir bob/memory/d; mv ~/n bob/memory/d/",
    ],
    ids=["file", "folder", "through drafts and a third box", "through another disk"],
)
def test_a_moved_note_goes_from_every_box(fs, move, named):
    fs.sh(f"cd alice/memory; mkdir d; echo {WORD} > d/n; echo {WORD} 2 > d/n; touch d/n")
    fs.sh(f"{move}; echo {WORD} 3 >> bob/memory/d/n")
    purge(fs, first_id(fs, named, "d/n"))
    assert holders_of(fs, WORD) == []
    assert os.listdir(fs / "bob/memory/d") == []


def test_a_purge_spares_notes_that_only_share_a_text_or_a_name(fs):
    fs.sh("echo same > carol/memory/n; rm carol/memory/n; sleep 0.02; echo same > alice/memory/n")
    fs.sh("mv alice/memory/n bob/memory/; echo later > alice/memory/n")
    asked = fs.run("memoryfs", "purge", first_id(fs, "bob", "n"), input="y\n")
    question = asked.stdout + asked.stderr
    assert "alice" in question and "carol" not in question
    assert list(files_in(fs / "alice/memory/.history").values()) == ["later\n"]
    assert files_in(fs / "alice/memory") == {"n": "later\n"}
    assert list(files_in(fs / "carol/memory/.history").values()) == ["same\n"]
    assert files_in(fs / "bob/memory") == {}


def test_a_writer_that_has_a_note_open_does_not_bring_it_back(fs):
    (fs / "bob/memory/n").write_text(f"- {WORD}")
    with open(fs / "bob/memory/n", "r+b", buffering=0) as writer:
        writer.write(b"+")
        purge(fs, first_id(fs, "bob", "n"))
        assert holders_of(fs, WORD) == []
    assert os.listdir(fs / "bob/memory") == holders_of(fs, WORD) == []
