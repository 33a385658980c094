"""What is looked up on demand, because it piles up, gives the same answers as a full reading."""

import json

from tests.support.agent import Agent, status
from tests.support.ended import leave_behind


def test_a_project_halt_covers_ended_sessions_that_were_not_loaded(fs):
    Agent(fs).start()
    (fs / "lead").mkdir()
    fs.unmount()
    seen, unseen, renamed, purged = leave_behind(fs, "shop", 4)
    fs.mount()
    fs.unmount()
    fs.mount()
    (fs / renamed).rename(fs / "renamed")
    assert status(fs, seen)["state"] == "dormant"

    assert fs.run("memoryfs", "halt", "shop", purged).returncode == 0
    Agent(fs, "other").start()
    assert fs.run("memoryfs", "purge", purged, "--yes").returncode == 0
    assert {status(fs, box)["state"] for box in (seen, unseen, "renamed")} == {"halted"}
    assert status(fs, "lead")["state"] != "halted"

    assert fs.run("memoryfs", "resume", "shop").returncode == 0
    assert {status(fs, box)["state"] for box in (seen, unseen, "renamed")} == {"dormant"}


def test_recall_finds_the_mail_of_an_ended_session_under_its_new_name(fs):
    agent = Agent(fs).start()
    (fs / "lead").mkdir()
    fs.unmount()
    names = leave_behind(fs, "shop", 3)
    fs.mount()
    (fs / names[1]).rename(fs / "renamed")

    done = fs.run("memory", "recall", "--json", "ticket1", env=agent.env)
    assert [json.loads(line)["box"] for line in done.stdout.splitlines()] == ["renamed"]


def test_the_latest_version_is_the_last_that_the_history_lists(fs):
    note, history = fs / "alice/memory/plan.md", fs / "alice/memory/.history/plan.md"
    for text in ("one", "two", None, "two", None, "", "one"):
        if text is None:
            note.unlink()
        else:
            note.write_text(text)
        listed = (history / ".json").read_text().splitlines()
        assert (history / ".latest").read_text().splitlines() == listed[-1:]
