"""The server is killed before each change that an operation makes, and started again.

Each case makes its own boxes. `act` returns only if the operation was acknowledged, and
`happened` asserts that it took place wholly or not at all, and says which.
"""

import errno
import os

import pytest

from memoryfs.base.refusal import Refusal
from tests.crash.tools import body, control, faults, files_in, holders_of, ids, request, subjects
from tests.harness import until

MOST_STEPS = 20


def wholly(**signs):
    assert len(set(signs.values())) == 1, f"it happened in part: {signs}"
    return all(signs.values())


def either(found, before, after):
    assert found in (before, after)
    return found == after


class Case:
    steps = range(1, MOST_STEPS)

    def __init__(self, fs, number):
        self.fs, self.word = fs, f"secret{number}word"
        self.a, self.b, self.c = (f"{name}{number}" for name in "abc")
        for box in (self.a, self.b, self.c):
            (fs / box).mkdir()
        self.prepare()

    def prepare(self):
        self.id = self.fs.send(self.a, f"{self.b},{self.c}", f"Tags: old\n\n{self.word}\n")


class Delivery(Case):
    least_steps = 10

    def prepare(self):
        (self.fs / self.b / "members" / self.c).touch()
        self.text = f"To: {self.b}\nMessage-ID: <{self.word}@test>\n\n{self.word}\n"

    def act(self):
        return self.fs.send(self.a, "m.eml", self.text)

    def happened(self):
        fs, folders = self.fs, (f"{self.a}/sent", f"{self.b}/inbox", f"{self.c}/inbox")
        done = wholly(**{each: either(subjects(fs, each), [], [self.word]) for each in folders})
        drafts = files_in(fs / self.a / "drafts")
        assert list(drafts.values()) in ([[]] if done else [[], [self.text]])
        assert all(name in (fs / self.a / "next").read_text() for name in drafts)
        id = self.act()  # Whatever became of it, a retry leaves exactly one.
        assert [ids(fs, each) for each in folders] == [[id]] * 3
        return done


class DraftSent(Case):
    least_steps = 8

    def prepare(self):
        (self.fs / self.a / "drafts/plan").write_text(self.word)

    def act(self):
        os.rename(self.fs / self.a / "drafts/plan", self.fs / self.a / "outbox" / self.b)

    def happened(self):
        drafts = list(files_in(self.fs / self.a / "drafts").values())
        return wholly(
            left=either(drafts, [self.word], []),
            sent=either(subjects(self.fs, f"{self.a}/sent"), [], [self.word]),
            received=either(subjects(self.fs, f"{self.b}/inbox"), [], [self.word]),
        )


class Mark(Case):
    least_steps = 2

    def act(self):
        control(self.fs, self.b, f"archive {self.id}")

    def happened(self):
        assert ids(self.fs, f"{self.c}/unread") == [self.id]
        receipts = (self.fs / self.a / "by-id" / self.id / "receipts").read_text()
        return wholly(
            read=either(ids(self.fs, f"{self.b}/unread"), [self.id], []),
            left=either(ids(self.fs, f"{self.b}/inbox"), [self.id], []),
            archived=either(ids(self.fs, f"{self.b}/archive"), [], [self.id]),
            receipt=f"{self.b} read" in receipts,
        )


class Tagging(Case):
    least_steps = 1

    def act(self):
        control(self.fs, self.b, f"tag +new -old {self.id}")

    def happened(self):
        (record,) = self.fs.records(f"{self.b}/inbox")
        return wholly(
            tags=either(record["tags"], ["old"], ["new"]),
            listed=(self.fs / self.b / "by-tag/new" / record["file"]).exists(),
        )


class Correction(Case):
    least_steps = 10

    def act(self):
        self.fs.send(self.a, f"fix:{self.id}", "better\n")

    def happened(self):
        signs = {}
        for box, folder in ((self.a, "sent"), (self.b, "inbox"), (self.c, "inbox")):
            texts = [body(self.fs, box, id).decode() for id in ids(self.fs, f"{box}/{folder}")]
            signs[box] = either(texts, [f"{self.word}\n"], ["better\n"])
            signs[f"old {box}"] = either(ids(self.fs, f"{box}/.superseded"), [], [self.id])
        return wholly(**signs)


class Rename(Case):
    least_steps = 3

    def prepare(self):
        super().prepare()
        control(self.fs, self.b, f"tag +mine {self.id}")
        (self.fs / self.b / "memory/note").write_text("kept")
        (self.fs / self.b / "drafts/draft").write_text("kept")
        (self.fs / self.c / "members" / self.b).touch()

    def act(self):
        os.rename(self.fs / self.b, self.fs / f"new-{self.b}")

    def happened(self):
        fs, new = self.fs, f"new-{self.b}"
        (name,) = {self.b, new} & set(os.listdir(fs.mnt))
        assert ids(fs, f"{name}/unread") == ids(fs, f"{name}/by-tag/mine") == [self.id]
        assert files_in(fs / name / "memory") == {"note": "kept"}
        assert files_in(fs / name / "drafts") == {"draft": "kept"}
        assert os.listdir(fs / self.c / "members") == [name]
        later = fs.send(self.a, self.b, "to the old name")
        assert ids(fs, f"{name}/inbox") == [self.id, later]
        return name == new


class NoteSaved(Case):
    least_steps = 8

    def prepare(self):
        self.memory = self.fs / self.a / "memory"
        (self.memory / "note").write_text("one")

    def act(self):
        (self.memory / "note").write_text("two")
        os.listdir(self.memory)  # The save follows the close; this look comes after it.

    def versions(self, path):
        return [text for _, text in sorted(files_in(self.memory / ".history" / path).items())]

    def happened(self):
        return wholly(
            saved=either(files_in(self.memory), {"note": "one"}, {"note": "two"}),
            recorded=either(self.versions("note"), ["one"], ["one", "two"]),
        )


class NoteAddedTo(NoteSaved):
    def act(self):
        with open(self.memory / "note", "a") as note:
            note.write(" two")

    def happened(self):
        return wholly(
            saved=either(files_in(self.memory), {"note": "one"}, {"note": "one two"}),
            recorded=either(self.versions("note"), ["one"], ["one", "one two"]),
        )


class NoteRenamed(NoteSaved):
    least_steps = 5

    def act(self):
        os.rename(self.memory / "note", self.memory / "moved")

    def happened(self):
        return wholly(
            moved=either(files_in(self.memory), {"note": "one"}, {"moved": "one"}),
            old=either(self.versions("note"), ["one"], []),
            new=either(self.versions("moved"), [], ["one"]),
        )


class Purge(Case):
    least_steps = 8

    def prepare(self):
        self.first = self.fs.send(self.a, self.b, f"{self.word}\n")
        self.id = self.target = self.fs.send(self.a, f"fix:{self.first}", f"{self.word}!\n")

    def act(self):
        try:
            request(self.fs, "purge", self.target)
        except Refusal as refusal:
            assert "the server stopped" in str(refusal)
            raise OSError(errno.ENOTCONN, refusal) from None

    def happened(self):
        folders = [self.fs / box / "by-id" for box in (self.a, self.b)]
        gone = {str(f / id): not (f / id).exists() for f in folders for id in (self.first, self.id)}
        return wholly(**gone, text=not holders_of(self.fs, self.word))


class BoxPurged(Purge):
    least_steps = 10
    steps = range(1, 2 * MOST_STEPS, 4)  # Most of its steps remove one more empty folder.

    def prepare(self):
        self.target = self.b
        (self.fs / self.b / "memory/note").write_text(self.word)
        (self.fs / self.c / "members" / self.b).touch()
        control(self.fs, self.b, f"about {self.word}")

    def happened(self):
        return wholly(
            box=not (self.fs / self.b).exists(),
            note=not (self.fs / self.b / "memory/note").exists(),
            member=not os.listdir(self.fs / self.c / "members"),
            text=not holders_of(self.fs, self.word),
        )


CASES = [Delivery, DraftSent, Mark, Tagging, Correction, Rename]
CASES += [NoteSaved, NoteAddedTo, NoteRenamed, Purge, BoxPurged]


def attempt(fs, case):
    """Whether the operation was acknowledged. Returns when the server is idle or dead."""
    try:
        case.act()
    except OSError as error:
        assert error.errno in (errno.ENOTCONN, errno.ECONNABORTED)
        return False
    until(lambda: not fs.running or not os.listdir(fs.home / "queue"))
    return True


@pytest.mark.parametrize("kind", CASES, ids=lambda kind: kind.__name__)
def test_a_crash_at_any_step_leaves_all_or_nothing(fs, meddler, kind):
    cases = {n: kind(fs, n) for n in kind.steps}
    assert faults(fs) == []
    outcomes = []
    for step, case in cases.items():
        with meddler.ordering("die-at", step):
            acknowledged = attempt(fs, case)
            fs.kill()
        change = meddler.last_words()
        print(f"step {step}: killed before {change}")
        fs.mount()
        outcomes.append(case.happened())
        assert outcomes[-1] or not acknowledged
        assert faults(fs) == []
        if not change:
            break
    assert not change, "the operation has more steps than were tried"
    assert step > kind.least_steps
    assert outcomes == sorted(outcomes) and not outcomes[0] and outcomes[-1]


def test_a_crash_during_recovery_loses_and_doubles_nothing(fs, meddler):
    with meddler.ordering("die-at", "2 os.link"), pytest.raises(OSError):
        fs.send("alice", "bob,carol", "once")
    assert meddler.last_words()
    fs.kill()
    killed_before = []
    for step in range(1, MOST_STEPS):
        with meddler.ordering("die-at", step):
            server = fs.spawn("memoryfs", "mount", "--foreground")
            until(lambda: server.poll() is not None or os.path.exists(fs / "README"))  # noqa: B023
            server.kill()
            server.wait()
        if not (change := meddler.last_words()):
            break
        killed_before.append(change.split()[0])
    assert "os.link" in killed_before
    fs.mount()
    assert [subjects(fs, f) for f in ("alice/sent", "bob/inbox", "carol/inbox")] == [["once"]] * 3
    assert os.listdir(fs / "alice/drafts") == []


@pytest.mark.parametrize("kept", [0, 0.9], ids=["emptied", "cut short"])
def test_a_message_that_a_power_cut_tore_is_in_no_box(fs, meddler, kept):
    whole = fs.send("alice", "bob", "acknowledged")
    with meddler.ordering("hold-syncs"):
        (fs / "alice/outbox/bob,carol").write_text("not yet on disk\n" * 100)
        assert len(ids(fs, "bob/inbox")) == 2
        fs.kill()
    (queued,) = (fs.home / "queue").iterdir()
    os.truncate(queued, int(queued.stat().st_size * kept))
    fs.mount()
    assert ids(fs, "alice/sent") == ids(fs, "bob/inbox") == [whole]
    assert ids(fs, "carol/inbox") == []
    drafts = files_in(fs / "alice/drafts")
    assert ["not yet on disk" in text for text in drafts.values()] == [True] * bool(kept)
    assert all(name in (fs / "alice/next").read_text() for name in drafts)
