"""Who is listed, what is said of each box, and the warnings that a sender gets."""

import json
import subprocess

from tests.support.agent import Agent
from tests.support.tools import cat, ctl, output, reader, who

DETAILS = {"kind", "project", "client", "folder", "branch", "pane", "since", "cause", "owes"}


def listed(fs, *options, env=None):
    done = fs.run("message", "who", "--json", *options, env=env)
    assert done.returncode == 0, done.stderr
    return {peer["box"]: peer for peer in map(json.loads, done.stdout.splitlines())}


def test_the_root_says_who_is_who_and_a_box_does_not(fs):
    subprocess.run(["git", "init", "-q", "-b", "fix-cart", fs.scratch / "shop"], check=True)
    worker = Agent(fs, TMUX_PANE="%3").start()
    Agent(fs, MEMORYFS_BOX="lead").start()
    fs.send("alice", "operator", "hello")
    boxes = who(fs)
    assert boxes[worker.box] == boxes[worker.box] | {
        "kind": "session",
        "project": "shop",
        "client": "claude",
        "folder": str(worker.folder),
        "branch": "fix-cart",
        "pane": "%3",
        "about": "fix-cart",
    }
    assert boxes[worker.box]["since"].endswith("Z")
    assert [boxes[name]["kind"] for name in ("lead", "shop", "bob")] == ["seat", "project", "plain"]
    assert [box["unread"] for box in boxes.values() if box["kind"] == "operator"] == [1]

    alone = {"MEMORYFS_DIR": fs / "bob"}
    assert not DETAILS & listed(fs, env=alone)[worker.box].keys()
    assert "fix-cart" not in cat(fs, "bob/who") + cat(fs, "bob/who.json")
    assert fs.run("message", "who", "--all", env=alone).returncode == 2

    fs.run("message", "about", "the cart's  totals", env=worker.env).check_returncode()
    assert who(fs)[worker.box]["about"] == "the cart's totals"
    fs.run("message", "about", "", env=worker.env).check_returncode()
    assert who(fs)[worker.box]["about"] == "fix-cart"


def test_ended_and_foreign_sessions_are_left_out_unless_a_reply_is_awaited(fs):
    ended, owing, foreign = Agent(fs).start(), Agent(fs).start(), Agent(fs, "blog").start()
    lead = Agent(fs).start()
    assert ended.box in lead.briefing
    assert foreign.box not in lead.briefing
    fs.send(lead.box, ended.box, "for your information")
    fs.send(lead.box, owing.box, "Expect: reply\nwhich port?")
    ended.hook("SessionEnd")
    owing.hook("SessionEnd")

    seen = listed(fs, env=lead.env)
    assert not {ended.box, foreign.box} & seen.keys()
    assert {"blog", "alice", lead.box} <= seen.keys()
    assert seen[owing.box]["owes"] == [lead.box]
    assert foreign.box in listed(fs)
    assert {ended.box, foreign.box} <= listed(fs, "--all", env=lead.env).keys()
    fs.send(lead.box, foreign.box, "Expect: reply\nwhich host?")
    assert foreign.box in listed(fs, env=lead.env)
    assert f'(to {owing.box}: "which port?")' in lead.start("SessionStart compact").briefing

    lead.hook("SessionEnd")
    fs.unmount()
    fs.mount()
    assert not {ended.box, owing.box, lead.box} & who(fs).keys()
    Agent(fs, id=ended.id).start()
    assert who(fs)[ended.box]["unread"] == 1


def test_a_sender_is_warned_when_nothing_will_bring_the_mail(fs):
    def warnings():
        return cat(fs, f"alice/by-id/{fs.send('alice', 'bob', 'hello')}/warnings")

    assert warnings() == ""
    for state in ("blocked", "dormant", "snoozed", "idle"):
        ctl(fs, "bob", f"state {state}")
        assert warnings().startswith(f"bob is {state}")
    fs.configure("[wake.bob]\ncommand = 'true'\nfrom = ['carol']")
    assert "no listener or wake" in warnings()
    fs.configure("[wake.bob]\ncommand = 'true'")
    assert warnings() == ""
    fs.configure("")
    cat(fs, "bob/next")
    listener = reader(fs, "bob/doorbell")
    id = fs.send("alice", "bob", "hello")
    output(listener)
    assert cat(fs, f"alice/by-id/{id}/warnings") == ""


def test_the_task_in_hand_shows_at_the_root_and_its_failure_is_told(fs):
    task = fs.send("alice", "bob", "Expect: task\nport the parser")
    assert who(fs)["bob"]["about"] == f"task {task}: port the parser"
    assert "parser" not in cat(fs, "carol/who")
    fs.send("bob", f"fail:{task}", "no compiler")
    assert who(fs)["bob"]["about"] == ""
    assert f"notice: the task {task} on bob has failed" in cat(fs, "operator/next")
