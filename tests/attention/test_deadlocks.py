import errno
import os
from itertools import pairwise

import pytest

from tests.support.tools import reader

QUESTION = "Expect: reply\n\nwhy?\n"


@pytest.mark.parametrize("ring", [["ann", "ben"], ["ann", "ben", "cy"]])
def test_cat_ends_when_a_ring_of_questions_closes(fs, ring):
    fs.sh(f"mkdir {' '.join(ring)}")
    ids = [fs.send(box, peer, QUESTION) for box, peer in pairwise(ring)]
    cats = [reader(fs, f"{box}/by-id/{id}/answer") for box, id in zip(ring, ids, strict=False)]
    back = fs.send(ring[-1], "ann", QUESTION)
    assert "deadlock" in cats[0].communicate(timeout=10)[1]
    (line,) = (fs / "ann/errors").read_text().splitlines()
    assert f"answer: {ring[-1]} asks you something (`message read {back}`" in line
    fs.send("ann", f"re:{back}", "because")
    fs.send("ben", f"re:{ids[0]}", "that is why")
    assert "that is why" in fs.sh(f"cat ann/by-id/{ids[0]}/answer")


def test_a_question_from_outside_the_ring_is_no_deadlock(fs):
    fs.sh("mkdir ann ben cy")
    id = fs.send("ann", "ben", QUESTION)
    fs.send("cy", "ann", QUESTION)
    assert "cy asks you something" in (fs / f"ann/by-id/{id}/stop-reason").read_text()
    done = fs.run("dd", "iflag=nonblock", f"if={fs / 'ann/by-id' / id / 'answer'}")
    assert os.strerror(errno.EAGAIN) in done.stderr
