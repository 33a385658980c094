import json

import pytest

from memoryfs_cli.client import Refused, TimedOut
from tests.cli.users import finish
from tests.harness import until


def question_for(user):
    return until(lambda: user.box.records("owed"))[0]["id"]


def test_a_lead_waits_once_for_three_workers(alice, mount):
    workers = [mount.box(f"w{n}", create=True) for n in range(3)]
    tasks = [alice.box.send(worker.name, "task", expect_reply=True) for worker in workers]
    workers[0].reply(tasks[0], "done before the wait began")
    lead = alice.start("message wait")
    until(lambda: alice.box.count("unread") == 0)
    workers[2].reply(tasks[2], "done second")
    until(lambda: alice.box.count("unread") == 0)
    assert lead.poll() is None
    workers[1].reply(tasks[1], "done last")
    status, output, _ = finish(lead)
    assert status == 0
    assert [line for line in output.splitlines() if line.startswith("done")] == [
        "done before the wait began",
        "done second",
        "done last",
    ]
    assert "no question is open" in alice.fails(1, "message wait")


def test_a_timeout_names_who_is_missing_and_how_to_go_on(alice, bob, carol):
    id = alice.box.send("bob,carol", "ready?", expect_reply=True)
    bob.box.reply(id, "bob is ready")
    assert "bob is ready" in alice("message wait --any")
    error = alice.fails(3, "message wait --timeout 0.05")
    assert f"from carol; go on with `message wait {id}`" in error
    carol.box.reply(id, "carol is ready")
    assert [reply["body"] for reply in alice.json("message wait")] == ["carol is ready"]
    assert len(alice.json(f"message wait {id}")) == 2


def test_ask_prints_the_reply(alice, bob):
    asker = alice.start("message ask bob 'which port?'")
    bob.box.reply(question_for(bob), "8080")
    status, output, _ = finish(asker)
    assert (status, "\n8080\n" in output, alice.box.count("unread")) == (0, True, 0)


def test_a_wait_goes_on_across_a_remount(fs, alice, bob, carol):
    asker = alice.start("message ask bob,carol 'which port?' --json")
    id = question_for(bob)
    bob.box.reply(id, "8080")
    until(lambda: alice.box.count("unread") == 0)
    fs.unmount()
    fs.mount()
    carol.box.reply(id, "8081")
    status, output, _ = finish(asker)
    assert (status, [json.loads(line)["body"] for line in output.splitlines()]) == (
        0,
        ["8080", "8081"],
    )


@pytest.mark.parametrize("ring", [["alice", "bob"], ["alice", "bob", "carol"]])
def test_a_ring_of_questions_does_not_deadlock(request, ring):
    users = [request.getfixturevalue(name) for name in ring]
    askers = [
        user.start(f"message ask {peer} why? --timeout 0")
        for user, peer in zip(users, ring[1:] + ring[:1], strict=True)
    ]
    status, _, error = finish(until(lambda: [a for a in askers if a.poll() is not None])[0])
    assert (status, "asks you something" in error) == (3, True)


def test_a_task_in_hand_does_not_end_a_wait_but_an_interrupt_does(alice, bob, carol):
    alice.box.send("bob", "task", expect_reply=True)
    bob.box.read()
    asker = bob.start("message ask alice 'which branch?'")
    id = question_for(alice)
    with pytest.raises(TimedOut, match="waited"):
        bob.box.wait(id, timeout=0.05)
    carol.box.send("bob", "stop everything", priority="interrupt")
    status, _, error = finish(asker)
    assert (status, "interrupt" in error, bob.box.count("unread")) == (3, True, 1)


def test_a_wait_follows_corrections_and_ends_when_no_reply_can_come(alice, bob):
    first = alice.box.send("bob", "port?", expect_reply=True)
    bob.box.reply(alice.box.correct(first, "which port?"), "8080")
    assert [reply["body"] for reply in alice.box.wait(first)] == ["8080"]

    declined = alice.box.send("bob", "lunch?", expect_reply=True)
    bob.box.mark("archive", declined)
    with pytest.raises(Refused, match="archived"):
        alice.box.wait(declined)
    withdrawn = alice.box.send("bob", "dinner?", expect_reply=True)
    alice.box.withdraw(withdrawn)
    with pytest.raises(Refused, match="withdrawn"):
        alice.box.wait(withdrawn)
