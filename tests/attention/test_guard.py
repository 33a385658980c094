"""The reply-loop guard stops cycles of any length, and nothing else."""

import getpass
import itertools
import os

from tests.support.tools import cat, held, join, last_error, ls, refused, who


def circulate(fs, *boxes, hops):
    """Pass mail around a ring until a send is refused. Return who was stopped, or None."""
    for sender, recipient in itertools.islice(itertools.pairwise(itertools.cycle(boxes)), hops):
        try:
            fs.send(sender, recipient, "thanks!")
        except OSError:
            with refused("EDQUOT"):
                os.open(fs / sender / "outbox" / recipient, os.O_WRONLY | os.O_CREAT)
            return sender, recipient
    return None


def test_two_boxes_that_thank_each_other_are_stopped(fs):
    sender, recipient = circulate(fs, "alice", "bob", hops=100)
    assert len(ls(fs, f"{sender}/sent")) in (30, 31)
    assert "stop" in last_error(fs, sender).lower()
    assert who(fs)[sender]["stopped"] == [recipient]
    assert f"[loop with {recipient} stopped]" in cat(fs, "who")

    last = held(fs, f"{sender}/inbox")[-1]
    for name in (f"re:{last}", f"{recipient},carol"):
        with refused("EDQUOT"):
            fs.send(sender, name, "one more")
    assert held(fs, "carol/inbox") == []
    fs.send(sender, "carol", "others can still be reached")
    fs.send(sender, f"fix:{held(fs, f'{sender}/sent')[0]}", "corrections are never refused")
    fs.send(sender, "x.eml", f"To: {recipient}\nAuto-Submitted: auto-replied\n\nnor is this")


def test_a_ring_of_three_is_stopped_until_the_human_speaks(fs):
    sender, recipient = circulate(fs, "alice", "bob", "carol", hops=150)
    assert len(ls(fs, f"{sender}/sent")) in (30, 31)
    human = getpass.getuser()
    (fs / human).mkdir(exist_ok=True)
    fs.send(human, sender, "a client without hooks writes from this box too")
    assert who(fs)[sender]["stopped"] == [recipient]
    assert cat(fs, "operator/next").count(f"reply loop from {sender} to {recipient}") == 1
    fs.sh(f"memoryfs tell {sender} 'carry on'")
    assert who(fs)[sender]["stopped"] == []
    fs.send(sender, recipient, "carrying on")
    assert circulate(fs, human, "alice", hops=100)
    fs.sh("memoryfs tell alice 'operator mail is never refused'")


def test_a_loop_through_a_group_is_stopped(fs):
    join(fs, "ops", "alice", "bob")
    with refused("EDQUOT"):
        for sender in ("alice", "bob") * 50:
            fs.send(sender, "ops", "agreed")


def test_a_pipeline_without_a_cycle_is_never_limited(fs):
    for n in range(1000):
        (fs / "alice/outbox/bob").write_text(f"job {n}")
        (fs / "bob/outbox/carol").write_text(f"job {n}")
    assert cat(fs, "carol/inbox/.count").strip() == "1000"
    assert cat(fs, "alice/errors") == cat(fs, "bob/errors") == ""


def test_automatic_mail_and_corrections_count_on_neither_side(fs):
    own = fs.send("carol", "alice", "progress: 0")
    for n in range(40):
        question = fs.send("alice", "bob,carol", f"job {n}")
        fs.send("bob", f"re:{question}.eml", "Auto-Submitted: auto-replied\n\ndone")
        fs.send("carol", f"fix:{own}", f"progress: {n}")
    assert len(held(fs, "bob/inbox")) == 40


def test_the_limit_is_a_setting(fs):
    fs.configure("turn_limit = 3")
    assert circulate(fs, "alice", "bob", hops=10)
    fs.configure("turn_limit = 0")
    assert circulate(fs, "alice", "bob", hops=80) is None
