import json
import re
import subprocess
import uuid

from tests.harness import until
from tests.support.agent import Agent, members, status


def notices(fs, box):
    return re.findall("^notice: (.*)", (fs / box / "next").read_text(), re.M)


def test_a_repository_and_its_worktrees_are_one_project(fs):
    git = "git -c user.name=a -c user.email=a@example.org"
    fs.sh(
        f"cd {fs.scratch}; git init -q 'Web Shop'; cd 'Web Shop'; mkdir src;"
        f"{git} commit -q --allow-empty -m x; git worktree add -q ../fix"
    )

    first, second = Agent(fs, "Web Shop/src").start(), Agent(fs, "fix").start()

    assert [first.box, second.box] == [f"web-shop-{first.id[:8]}", f"web-shop-{second.id[:8]}"]
    assert members(fs, "web-shop") == {first.box, second.box}
    assert fs.run("memory", "path", "--project", env=first.env).stdout == f"{fs / 'web-shop'}\n"
    first.hook("SessionEnd")
    assert members(fs, "web-shop") == {second.box}


def test_a_project_never_takes_a_name_that_is_something_elses(fs):
    Agent(fs, "one/shop").start()

    for folder, seat in (("two/shop", ""), ("alice", ""), ("api", "api")):
        agent = Agent(fs, folder, MEMORYFS_BOX=seat).start()
        name = folder.rpartition("/")[2]
        (project,) = status(fs, agent.box)["member_of"]
        assert re.fullmatch(f"{name}-[0-9a-f]{{4}}", project)


def test_sessions_whose_ids_start_alike_do_not_share_a_box(fs):
    first = Agent(fs, id="1234abcd-0001").start()
    first.hook("SessionEnd")  # Its box is gone, but resuming would make it again.

    second = Agent(fs, id="1234abcd-0002").start()

    assert second.box != first.box == Agent(fs, id=first.id).start("SessionStart resume").box


def test_a_seats_next_session_finds_its_mail_and_notes(fs):
    first = Agent(fs, CLAUDE_CODE_AGENT="Code Reviewer").start()
    (fs / "code-reviewer/memory/style.md").write_text("no tabs")
    first.crash()
    id = fs.send("alice", "code-reviewer", "please look")

    second = Agent(fs, MEMORYFS_BOX="Code-Reviewer").start()

    assert second.box == second.whoami() == "code-reviewer"
    assert "style.md" in second.briefing
    assert id in second.context()


def test_a_worker_that_inherits_a_held_seat_gets_its_own_box(fs):
    lead = Agent(fs, MEMORYFS_BOX="bob").start()
    worker = Agent(fs, MEMORYFS_BOX="bob")
    assert "has no box" in worker.whoami()
    fs.send("alice", "bob", "for the lead")

    worker.start()

    assert worker.whoami() == worker.box == f"shop-{worker.id[:8]}"
    assert re.search("notice: .*bob", context := worker.context())
    assert "for the lead" not in context
    assert worker.whoami(MEMORYFS_BOX="carol") == "carol"
    assert lead.whoami() == "bob"
    lead.hook("SessionEnd")
    assert worker.start("SessionStart compact").box != "bob"


def test_a_loops_handler_does_not_take_the_loops_questions(fs):
    fs.send("alice", "bob", "next in the queue")

    handler = Agent(fs, MEMORYFS_BOX="bob", AGENT_MAIL_PERSONA="bob").start()

    assert handler.context("UserPromptSubmit") == ""


def test_a_seat_that_cannot_be_a_box_is_explained(fs):
    agent = Agent(fs, MEMORYFS_BOX="../who").start()

    assert agent.box == agent.whoami() == f"shop-{agent.id[:8]}"
    assert "cannot name a box" in agent.context()


def test_a_session_without_a_box_borrows_none(fs):
    lead = Agent(fs).start()

    assert "has no box" in Agent(fs).whoami()
    assert "has no box" in lead.whoami(CODEX_SESSION_ID="started-from-its-shell")
    assert "has no box" in lead.whoami(CURSOR_CONVERSATION_ID="started-from-its-shell")
    assert Agent(fs, MEMORYFS_BOX="carol").whoami() == "carol"
    inner = Agent(fs, CODEX_SESSION_ID="the-one-that-started-it").start()
    assert inner.whoami() == inner.box


def test_the_address_outlasts_clearing_a_restart_and_resuming(fs):
    agent = Agent(fs).start()
    box, old_id = agent.box, agent.id

    agent.hook("SessionEnd clear")
    assert agent.state == "idle"
    agent.id = str(uuid.uuid4())
    assert agent.start("SessionStart clear").box == box
    fs.kill()
    fs.mount()
    assert agent.whoami() == agent.whoami(CLAUDE_CODE_SESSION_ID=old_id, CLAUDE_PID=None) == box

    agent.hook("SessionEnd")
    assert not (fs / box).exists()
    resumed = Agent(fs, "elsewhere", id=agent.id).start("SessionStart resume")
    assert resumed.box == resumed.whoami(CLAUDE_CODE_SESSION_ID="a-throwaway") == box
    assert members(fs, "shop") == {box}


def test_a_conversation_resumed_twice_is_live_until_both_end(fs):
    first = Agent(fs).start()
    second = Agent(fs, id=first.id).start("SessionStart resume")

    second.hook("SessionEnd")

    assert (second.box, first.state) == (first.box, "idle")
    assert members(fs, "shop") == {first.box}


def test_a_renamed_box_stays_the_sessions(fs):
    agent = Agent(fs).start()
    (fs / agent.box).rename(fs / "tester")
    assert agent.whoami() == "tester"

    agent.hook("SessionEnd")

    assert status(fs, "tester")["state"] == "dormant"
    assert Agent(fs, id=agent.id).start("SessionStart resume").box == "tester"


def test_a_box_removed_under_its_session_comes_back_at_the_next_prompt(fs):
    agent = Agent(fs).start()
    (fs / agent.box).rmdir()
    assert agent.hook("PostToolBatch") is None

    agent.hook("UserPromptSubmit")

    assert agent.state == "busy"


def test_only_boxes_that_hold_nothing_go_with_their_session(fs):
    empty, mailed, noted, crashed, live = (Agent(fs).start() for _ in range(5))
    seated = Agent(fs, MEMORYFS_BOX="tester").start()
    fs.send("alice", mailed.box, "unread")
    (fs / noted.box / "drafts/plan").write_text("x")
    for agent in (empty, mailed, noted, seated):
        agent.hook("SessionEnd")
    crashed.crash()
    (fs / noted.box / "drafts/plan").unlink()

    assert f"removed {noted.box}" in fs.run("memoryfs", "sweep").stdout

    left = {path.name for path in fs.mnt.glob("shop-*")}
    assert left == {mailed.box, live.box}
    assert mailed.state == seated.state == "dormant"
    assert "tester" not in (fs / "who").read_text()
    fs.unmount()
    fs.mount()
    assert (mailed.state, live.state) == ("dormant", "idle")


def test_groups_are_joined_once(fs):
    agent = Agent(fs, MEMORYFS_SUBSCRIBE="Carol, ops ../x").start()
    assert members(fs, "carol") == members(fs, "ops") == {agent.box}
    assert "../x" in agent.context()
    (fs / "ops/members" / agent.box).unlink()

    agent.start("SessionStart compact")

    assert members(fs, "ops") == set()


def test_all_reaches_every_other_live_session(fs):
    sender, other, ended = (Agent(fs, MEMORYFS_BOX=box).start() for box in ("a", "b", "c"))
    ended.hook("SessionEnd")

    id = fs.send(sender.box, "@all", "main is frozen")

    assert [path.parts[-3] for path in fs.mnt.glob(f"*/inbox/*{id}.eml")] == [other.box]


def test_states_come_from_hooks_the_status_file_and_the_process(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    for event, state in [
        ("SubagentStop", "idle"),
        ("UserPromptSubmit", "busy"),
        ("PermissionRequest", "blocked"),
        ("PostToolBatch in a subagent", "blocked"),  # It was not the subagent that asked.
        ("Stop", "idle"),
        ("PostToolBatch", "busy"),
    ]:
        bob.hook(event)
        assert bob.state == state, event

    file = fs.scratch / f".claude/sessions/{bob.process.pid}.json"
    file.parent.mkdir(parents=True)
    file.write_text(json.dumps({"status": "shell"}))
    until(lambda: bob.state == "idle")
    bob.process.kill()  # Not reaped: a zombie is no live process.
    until(lambda: bob.state == "dormant")
    assert status(fs, "alice")["state"] == "unknown"


def test_listeners_end_with_their_session(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    pagers = []
    for verb in (["listen", "--monitor"], ["listen"], ["watch"]):
        pagers.append(fs.spawn("pager", *verb, env=bob.env, stdout=subprocess.PIPE))
        until(lambda: status(fs, "bob")["listening"] == len(pagers))

    bob.crash()

    assert [pager.communicate(timeout=10)[0] for pager in pagers] == [b""] * 3
    fs.send("alice", "bob", "for the next session")
    assert (fs / "bob/doorbell").read_text().startswith("1 unread")


def test_an_asker_hears_once_of_idleness_and_then_of_the_end(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    id = fs.send("alice", "bob", "Expect: reply\nwhich port?")

    for _ in range(2):
        bob.hook("UserPromptSubmit")
        bob.hook("Stop")

    assert status(fs, "alice")["doorbell"] == "ringing"
    (notice,) = notices(fs, "alice")
    assert re.search(f"bob went idle.*sent no mail.*{id}", notice)
    assert fs.records("alice/inbox") == []
    bob.crash()
    assert re.search(f"bob ended.*{id}", until(lambda: notices(fs, "alice"))[0])


def test_a_follower_hears_of_each_turn_unless_it_is_snoozed(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    fs.sh("echo follow bob >alice/ctl; printf 'follow bob\nstate snoozed' >carol/ctl")

    bob.hook("UserPromptSubmit")
    fs.send("bob", "shop", "done")
    bob.hook("Stop")

    assert notices(fs, "alice") == ["bob went idle, and sent mail meanwhile"]
    assert notices(fs, "carol") == []


def test_two_followers_do_not_wake_each_other_for_ever(fs):
    alice, bob = (Agent(fs, MEMORYFS_BOX=box).start() for box in ("alice", "bob"))
    fs.sh("echo follow bob >alice/ctl; echo follow alice >bob/ctl")
    bob.hook("UserPromptSubmit")
    bob.hook("Stop")

    assert "bob went idle" in alice.context("UserPromptSubmit by the monitor")
    alice.hook("Stop")

    assert notices(fs, "bob") == []


def test_a_sender_learns_that_the_reader_has_ended(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    ask = ["message", "--box", "alice", "ask", "bob", "which port?"]
    asking = fs.spawn(*ask, stderr=subprocess.PIPE)
    until(bob.context)

    bob.hook("SessionEnd")

    assert asking.wait(10) == 3
    assert "dormant" in fs.run("message", "--box", "alice", "send", "bob", "hello?").stderr
