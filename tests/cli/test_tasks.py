"""Tasks and held mail through the commands, the library and MCP."""

import time

import pytest

from memoryfs_cli.client import Failed, Refused, TimedOut
from tests.cli.test_mcp import tools_of
from tests.cli.users import finish
from tests.harness import until
from tests.support.tools import join


@pytest.fixture(autouse=True)
def board(fs):
    join(fs, "team", "alice", "bob", "carol")


def state(user, id):
    task = user.box.task_record(id)
    return task["state"], task["holder"]


def test_a_task_is_picked_handed_on_failed_reopened_and_done(alice, bob, carol):
    assert "no task is open" in bob.fails(1, "message pick")
    id = alice("message task team 'fix the parser'").strip()
    other = alice.box.task("team", "write the guide")
    assert [task["id"] for task in bob.json("message tasks --open")] == [other, id]
    lead = alice.start(f"message wait {id}")

    assert "\nfix the parser\n" in bob("message pick")
    assert "bob" in carol.fails(1, f"message pick {id}")
    assert "taken  bob  fix the parser" in carol("message tasks team")
    bob(f"message reply {id} 'half of it' --progress")
    assert any("half of it" in line for line in lead.stdout)
    bob(f"message give {id} team")
    assert "half of it" in carol(f"message pick {id[:6]}")
    assert lead.poll() is None

    assert "only one of" in carol.fails(2, f"message reply {id} no --failed --progress")
    carol(f"message reply {id} 'no compiler' --failed")
    assert lead.wait(20) == 1
    assert "no compiler" in lead.stdout.read()
    assert f"message give {id} team" in lead.stderr.read()
    assert [task["id"] for task in alice.json("message tasks --failed")] == [id]

    alice(f"message give {id} bob")
    assert state(alice, id) == ("taken", "bob")
    bob.box.reply(id, "fixed")
    assert "\nfixed\n" in alice(f"message wait {id}")  # The earlier failure no longer counts.
    alice.box.withdraw(other)
    assert "withdrawn" in alice.fails(1, f"message wait {other}")


def test_the_library_returns_results_and_raises_for_a_failed_task(alice, bob):
    assert bob.box.pick() is None
    id = alice.box.task("team", "count the files")
    assert bob.box.pick()["body"] == "count the files"
    bob.box.progress(id, "7 so far")
    with pytest.raises(TimedOut, match="from bob"):
        alice.box.wait(id, first=True, timeout=0.1)
    bob.box.reply(id, "12")
    assert [reply["body"] for reply in alice.box.wait(id)] == ["12"]

    lost = alice.box.task("team", "nobody can")
    for _ in range(3):
        bob.box.give(bob.box.pick(lost)["id"], "team")
    with pytest.raises(Failed, match=f"{lost} failed: "):
        alice.box.wait(lost)

    question = alice.box.send("bob", "why?", expect_reply=True)
    bob.box.fail(question, "no idea")
    assert [reply["status"] for reply in alice.box.wait(question)] == ["error"]
    done = alice.run(f"message wait {question}")
    assert (done.returncode, "no idea" in done.stdout) == (1, True)


def test_a_loop_takes_tasks_and_answers_a_reopened_one_again(fs, alice, bob):
    handler = "sh -c 'test -e ready && tail -n +3 | tr a-z A-Z'"
    bob.listen(f"message loop -- {handler}")
    id = alice.box.task("team", "shout")
    with pytest.raises(Failed):
        alice.box.wait(id)
    (fs.scratch / "ready").touch()
    alice.box.give(id, "team")
    assert alice.box.wait(id)[-1]["body"] == "SHOUT"
    assert state(alice, id)[0] == "done"


def test_held_mail(fs, alice, bob):
    for bad in "--in ''", "--in soon", "--at 2001-01-01", "--after ''", "--after zzzzzzzzzz":
        alice.fails(1, f"message send bob hello {bad}")
    alice.fails(2, "message send bob hello --in 1m --at 2099-01-01")
    now = time.time()
    in_an_hour = time.strftime("%Y-%m-%dT%H:%M", time.gmtime(now + 3600))
    later = alice(f"message send bob later --at {in_an_hour}", env={"TZ": "WEST+2"}).strip()
    never = alice("message send bob never --in 20m").strip()
    held = {record["id"]: record for record in alice.json("message list --held")}
    in_utc = time.strftime("%Y-%m-%dT%H", time.gmtime(now + 3 * 3600))
    assert held.keys() == {later, never} and held[later]["hold_until"].startswith(in_utc)
    assert bob.bodies() == []
    alice(f"message withdraw {never}")
    alice(f"message unhold {later}")
    assert bob.bodies() == ["later"]

    first = alice.box.task("team", "build")
    second = alice(f"message task team ship --after {first}").strip()
    assert state(alice, second) == ("held", None)
    with pytest.raises(Refused):
        bob.box.pick(second)
    lead = alice.start("message wait")
    bob.box.reply(bob.box.pick()["id"], "built as 41c2e07")
    until(lambda: state(alice, second) == ("open", None))
    assert "built as 41c2e07" in bob("message pick")
    assert lead.poll() is None
    bob.box.reply(second, "shipped")
    status, output, _ = finish(lead)
    assert (status, "\nshipped\n" in output) == (0, True)


async def test_through_mcp(alice, bob):
    async with tools_of(bob) as call:
        assert await call("tasks", action="pick") == "no task is open"
        id = alice.box.task("team", "fix the parser")
        assert "open" in await call("tasks", action="list")
        assert "fix the parser" in await call("tasks", action="pick")
        await call("send", reply_to=id, body="half", kind="progress")
        assert state(alice, id) == ("taken", "bob")
        await call("send", reply_to=id, body="stuck", kind="failed")
        assert state(alice, id)[0] == "failed"
        assert "reply_to" in await call("send", fails=True, to="alice", body="x", kind="failed")

        own = (await call("send", to="team", body="review", kind="task")).split()[1]
        await call("tasks", action="give", id=own, box="alice")
        assert state(bob, own) == ("taken", "alice")
        held = (await call("send", to="carol", body="then this", after=own)).split()[1]
        late = (await call("send", to="carol", body="much later", hold_until="2h")).split()[1]
        assert held in await call("list_mail", folder="held")
        await call("tasks", action="unhold", id=held)
        await call("tasks", action="withdraw", id=late)
        assert await call("list_mail", folder="held") == "no mail"
    assert [record["id"] for record in alice.fs.records("carol/inbox")] == [held]
