"""Waiting on more questions than one look covers."""

import pytest

from memoryfs_cli.client import Box, TimedOut
from memoryfs_cli.client.waiting import RECENT


def test_a_wait_on_many_questions_ends_briefly_and_misses_no_reply(fs):
    alice = Box(str(fs / "alice"))
    workers = [f"w{n}" for n in range(80)]
    for name in workers:
        (fs / name).mkdir()
    asked = {name: alice.send(name, "status?", expect_reply=True) for name in workers}
    with pytest.raises(TimedOut, match=r"w7 and 72 more; go on with `message wait`$"):
        alice.wait(timeout=0.1)

    last = fs.send("w79", f"re:{asked.pop('w79')}", "the last is first")
    assert [reply["id"] for reply in alice.wait(first=True)] == [last]

    waiter = fs.spawn("message", "wait", *asked.values(), env={"MEMORYFS_BOX": "alice"})
    for name, id in asked.items():
        fs.send(name, f"re:{id}", "done")
    assert waiter.wait(30) == 0
    assert alice.count("unread") == 0


def test_replies_that_are_there_outlast_the_timeout_and_any_left_over_are_told_of(fs, alice, bob):
    asked = [alice.box.send("bob", "status?", expect_reply=True) for _ in range(RECENT + 1)]
    for id in asked:
        fs.send("bob", f"re:{id}", "done")
    done = alice.run("message wait --json")
    assert (done.returncode, done.stdout.count("\n")) == (0, RECENT)
    assert "more replies (1 unread)" in done.stderr
    assert len(alice.box.wait(*asked, timeout=0.001)) == len(asked)
