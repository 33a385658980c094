"""The server is killed before each change of taking, giving, finishing, holding and releasing."""

import os

import pytest

from tests.crash import test_every_step as every_step
from tests.crash.test_every_step import Case, either, wholly
from tests.crash.tools import control, ids
from tests.support.tasks import pick, post, standing
from tests.support.tools import join

# A send's first steps only spool its text, and the test of a plain delivery has them.
FROM_THE_QUEUE = range(5, every_step.MOST_STEPS)


class Taking(Case):
    least_steps = 3

    def prepare(self):
        self.board = f"board-{self.a}"
        join(self.fs, self.board, self.b, self.c)
        self.id = post(self.fs, self.board, sender=self.a)

    def act(self):
        control(self.fs, self.b, f"pick {self.id}")

    def standing(self):
        return standing(self.fs, self.id, self.a)

    def has(self, box, folder="owed"):
        return either(ids(self.fs, f"{box}/{folder}"), [], [self.id])

    def happened(self):
        taken = wholly(
            state=either(self.standing(), ("open", None), ("taken", self.b)),
            copy=self.has(self.b, "inbox"),
            owed=self.has(self.b),
        )
        assert pick(self.fs, self.c) == (None if taken else self.id)
        return taken


class Giving(Taking):
    def prepare(self):
        super().prepare()
        pick(self.fs, self.b)

    def act(self):
        control(self.fs, self.b, f"give {self.id} {self.c}")

    def happened(self):
        return wholly(
            state=either(self.standing(), ("taken", self.b), ("taken", self.c)),
            left=not self.has(self.b, "inbox"),
            freed=not self.has(self.b),
            owed=self.has(self.c),
        )


class Finishing(Giving):
    steps = FROM_THE_QUEUE
    least_steps = 9

    def act(self):
        self.fs.send(self.b, f"re:{self.id}", "done\n")

    def happened(self):
        return wholly(
            state=either(self.standing(), ("taken", self.b), ("done", self.b)),
            freed=not self.has(self.b),
            awaited=not self.has(self.a, "waiting"),
            answer=either(len(ids(self.fs, f"{self.a}/inbox")), 0, 1),
        )


class Holding(Case):
    steps = FROM_THE_QUEUE
    least_steps = 9

    def prepare(self):
        self.text = (
            f"To: {self.b}\nMessage-ID: <{self.word}@test>\nExpect: task\nHold-Until: 1h\n\nwork"
        )

    def act(self):
        return self.fs.send(self.a, "m.eml", self.text)

    def happened(self):
        fs, folders = self.fs, (f"{self.a}/held", f"{self.b}/tasks")
        done = wholly(**{each: either(len(ids(fs, each)), 0, 1) for each in folders})
        id = self.act()  # Whatever became of it, a retry leaves exactly one.
        assert [ids(fs, each) for each in folders] == [[id]] * 2
        assert ids(fs, f"{self.a}/sent") == ids(fs, f"{self.b}/inbox") == []
        return done


class Releasing(Taking):
    def prepare(self):
        self.id = post(self.fs, self.b, sender=self.a, head=f"Cc: {self.c}\nHold-Until: 1h\n")

    def act(self):
        control(self.fs, self.a, f"unhold {self.id}")

    def happened(self):
        # The folders would show a second copy as one, so the files are counted.
        new = [self.fs.home / "boxes" / box / "new" for box in (self.b, self.c)]
        return wholly(
            state=either(self.standing(), ("held", None), ("taken", self.b)),
            left=not self.has(self.a, "held"),
            sent=self.has(self.a, "sent"),
            owed=self.has(self.b),
            once=either([len(os.listdir(each)) for each in new], [0, 0], [1, 1]),
        )


@pytest.mark.parametrize(
    "kind", [Taking, Giving, Finishing, Holding, Releasing], ids=lambda kind: kind.__name__
)
def test_a_crash_at_any_step_leaves_all_or_nothing(fs, meddler, kind):
    every_step.test_a_crash_at_any_step_leaves_all_or_nothing(fs, meddler, kind)


def test_what_a_power_cut_tore_has_not_happened_to_a_task(fs, meddler):
    answered, corrected = post(fs, "bob"), post(fs, "bob")
    with meddler.ordering("hold-syncs"):
        (fs / "bob/outbox" / f"re:{answered}").write_text("done\n")
        (fs / "alice/outbox" / f"fix:{corrected}").write_text("other work\n")
        assert len(ids(fs, "bob/owed")) == len(ids(fs, "bob/.superseded")) == 1
        fs.kill()
    for queued in (fs.home / "queue").iterdir():
        os.truncate(queued, 0)
    fs.mount()
    assert ids(fs, "bob/owed") == ids(fs, "alice/waiting") == [answered, corrected]
    assert standing(fs, answered) == standing(fs, corrected) == ("taken", "bob")
