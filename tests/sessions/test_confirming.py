"""In a session, mail stays due until it has reached the session's own conversation."""

import json

import pytest

from tests.support.agent import Agent, status

IN_SUBAGENT = "PostToolBatch in a subagent"
READERS = [
    "cat next",
    "cat take",
    "message read",
    "message read --json",
    "message read {id}",
    "message read {id} --json",
    "message wait {question}",
    "cat by-id/{question}/answer",
]


@pytest.fixture
def bob(fs):
    return Agent(fs, MEMORYFS_BOX="bob").start()


def unread(fs):
    return [record["id"] for record in fs.records("bob/unread")]


def receipt(fs, id):
    return json.loads((fs / f"alice/by-id/{id}/receipts.json").read_text())["status"]


def answered(fs, reader):
    """Have alice answer a question of bob's. Gives the answer's id and the command to read it."""
    question = fs.send("bob", "alice", "Expect: reply\nwhich port?")
    id = fs.send("alice", f"re:{question}", "first\n\tsecond\n3\tthird\nlast\n")
    return id, reader.format(id=id, question=question)


def check_reader(fs, bob, reader):
    _, command = answered(fs, reader)
    assert bob.after(command) == ""
    assert bob.context() == ""

    for cut in ("| head -c 60", "| tail -n 2 | cut -c 9-", "| sed s/second//", ">/dev/null"):
        id, command = answered(fs, reader)
        assert f"--- end {id} ---" in bob.after(f"{command} {cut}"), (reader, cut)

    id, command = answered(fs, reader)
    assert bob.after(command, IN_SUBAGENT) == ""
    assert unread(fs) == []
    assert f"--- end {id} ---" in bob.context()
    assert bob.context() == ""


@pytest.mark.parametrize("reader", READERS)
def test_only_what_the_conversation_shows_whole_stays_read(fs, bob, reader):
    check_reader(fs, bob, reader)


def test_of_six_messages_those_that_head_cut_off_come_again(fs, bob):
    ids = [fs.send("alice", "bob", f"number {n}") for n in range(6)]

    context = bob.after("head -12 next")

    assert [id for id in ids if f"--- {id} ---" in context] == ids[1:]


def test_an_excerpt_and_numbered_lines_count_as_whole(fs, bob):
    fs.send("alice", "bob", "a long line\n" * 2000)

    assert bob.after("cat -n next") == ""


def test_a_notice_is_due_in_the_same_way(fs, bob):
    carol = Agent(fs, MEMORYFS_BOX="carol").start()
    fs.sh("echo follow carol > bob/ctl")

    for script, repeats in [("cat next", 0), ("message read --json", 0), ("head -1 next", 1)]:
        carol.hook("UserPromptSubmit")
        carol.hook("Stop")
        assert bob.after(script).count("carol went idle") == repeats


@pytest.mark.parametrize("end", ["StopFailure", "SessionEnd", "SessionEnd clear", "crash"])
def test_mail_that_no_request_carried_is_unread_again(fs, bob, end):
    seen = fs.send("alice", "bob", "this one was answered")
    bob.context("UserPromptSubmit")
    id = fs.send("alice", "bob", "the build is red")
    assert id in bob.context()

    if end == "crash":
        bob.crash()
        fs.kill()
        fs.mount()
        fs.sh("echo sweep > .ctl")
    elif end == "StopFailure":
        assert bob.hook("Stop", hook_event_name=end, error="invalid_request") is None
        assert bob.state == "blocked"
    else:
        bob.hook(end)

    assert unread(fs) == [id]
    assert (receipt(fs, seen), receipt(fs, id)) == ("read", "delivered")
    assert id not in (fs / "alice/receipts").read_text()


def test_a_prompt_repeats_what_an_escaped_turn_got_but_a_notification_within_it_does_not(fs, bob):
    id = fs.send("alice", "bob", "the build is red")
    assert id in bob.context("UserPromptSubmit")

    assert bob.context("UserPromptSubmit by the monitor") == ""
    assert id in bob.context("UserPromptSubmit")

    bob.hook("Stop")
    bob.hook("SessionEnd")
    assert unread(fs) == []


def test_mail_taken_after_the_last_tool_call_rings_again_at_the_stop(fs, bob):
    id = fs.send("alice", "bob", "the build is red")
    fs.sh("cat bob/doorbell bob/next")

    bob.hook("Stop")

    assert (unread(fs), status(fs, "bob")["doorbell"]) == ([id], "ringing")


@pytest.mark.parametrize(
    "script",
    [
        "rm unread/*",
        "cat job",
        "cat next; message mark {id} read",
        "cat next; rm inbox/*",
        "cat next; message reply {id} done",
        "message loop --once -- cat",
    ],
)
def test_marks_jobs_and_replies_stand(fs, bob, script):
    id = fs.send("alice", "bob", "the build is red")

    bob.after(script.format(id=id), IN_SUBAGENT)

    assert bob.context() == ""
    assert unread(fs) == []


def test_what_was_read_outside_a_session_stays_read(fs):
    fs.send("alice", "bob", "the build is red")
    fs.sh("cat bob/next")

    assert Agent(fs, MEMORYFS_BOX="bob").start().context("UserPromptSubmit") == ""


def test_a_payload_past_the_limit_only_delays_the_repeat(fs, bob):
    id = fs.send("alice", "bob", "the build is red")
    fs.sh("cat bob/next")

    assert bob.context(padding="x" * (17 << 20)) == ""
    assert id in bob.context()
