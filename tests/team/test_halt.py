"""`memoryfs halt` and `resume`, as hooks, listeners, loops and wakes meet them."""

import os
import select
import signal

from tests.harness import until
from tests.support.agent import Agent, status
from tests.support.tool_calls import before_tool, edit, reason

AWKWARD = 'a "quote", \\n, %s, $(touch x), * and 🐛'


def admin(fs, *words, env=None):
    """Give what the command printed, or its complaint."""
    done = fs.run("memoryfs", *words, env=env)
    assert bool(done.returncode) == bool(done.stderr)
    return done.stdout + done.stderr


def is_denied(agent, **options):
    return "The operator has halted" in reason(before_tool(agent, **options))


def is_ready(file):
    return bool(select.select([file], [], [], 0)[0])


def test_a_halt_stops_one_box_through_a_rename_and_resume_wakes_it(fs):
    worker, other = Agent(fs).start(), Agent(fs).start()
    worker.hook("UserPromptSubmit")
    assert before_tool(worker) is None

    assert "no box is named" in admin(fs, "halt", worker.box, "nobody")
    assert "at most 1000" in admin(fs, "halt", worker.box, "--reason", "x" * 1001)
    assert before_tool(worker) is None
    assert admin(fs, "halt", worker.box.upper(), "--reason", f"{AWKWARD}\nclaude {{}}") == (
        f"halted {worker.box}\n"
    )
    assert (worker.state, other.state) == ("halted", "idle")
    answer = before_tool(worker)
    assert answer["continue"] is False
    assert reason(answer).endswith(f"{AWKWARD} claude {{}}")
    for client in ("codex", "cursor"):
        assert reason(before_tool(worker, client=client)) == reason(answer)
    assert is_denied(worker, fields={"agent_id": "a1"})
    assert not is_denied(other, session_id=worker.id)  # only an argument of its tool
    without_home = {"MEMORYFS_HOME": fs.scratch / "none", "MEMORYFS_MOUNT": fs.mnt}
    assert before_tool(worker, env=without_home) == answer

    old, worker.box = worker.box, "renamed"
    (fs / old).rename(fs / "renamed")
    fs.sh("echo state idle > renamed/ctl; echo state busy > renamed/ctl")
    assert is_denied(worker) and worker.state == "halted"
    fs.send("alice", "renamed", "Priority: interrupt\nkept")
    assert worker.hook("PostToolBatch") is None
    assert status(fs, "renamed")["doorbell"] == "quiet"

    assert "only the operator" in admin(fs, "resume", old, env=worker.env)
    assert "is not halted" in admin(fs, "resume", other.box)
    assert admin(fs, "resume", old) == "resumed renamed\n"
    assert (worker.state, status(fs, "renamed")["doorbell"]) == ("idle", "ringing")
    assert not is_denied(worker)
    context = worker.context("UserPromptSubmit")
    assert "lifted the halt" in context and "kept" in context
    assert status(fs, other.box)["notices"] == 0


def test_a_halt_is_set_and_holds_while_the_server_is_frozen_or_down(fs):
    worker, stranger = Agent(fs).start(), Agent(fs, "blog").start()
    pid = fs.pid
    os.kill(pid, signal.SIGSTOP)
    try:
        until(lambda: fs.run("ps", "-o", "state=", pid).stdout.strip() == "T")
        assert before_tool(worker) is None and worker.hook("PostToolBatch") is None
        admin(fs, "halt", "shop")
        unseen = Agent(fs)  # No server has heard of its start.
        assert is_denied(worker) and is_denied(unseen)
        assert not is_denied(stranger) and not is_denied(Agent(fs, "blog"))
        assert "resume shop" in admin(fs, "resume", worker.box)
    finally:
        os.kill(pid, signal.SIGCONT)
    later = Agent(fs).start()
    assert is_denied(later) and later.state == "halted"

    fs.kill()
    assert is_denied(later) and not is_denied(stranger)
    admin(fs, "halt", "--all")
    assert is_denied(stranger)
    assert "resume --all" in admin(fs, "resume", stranger.box)
    fs.mount()
    assert {worker.state, later.state, stranger.state} == {"halted"}

    fs.unmount()
    admin(fs, "resume", "--all")
    assert not is_denied(worker)
    fs.mount()
    assert all("lifted the halt" in each.context() for each in (worker, later, stranger))


def test_nothing_wakes_a_halted_box_but_the_operator_is_still_reached(fs):
    login = fs.run("message", "send", "alice", "hello") and fs.records("alice/inbox")[0]["from"]
    for box in ("bob", login):
        admin(fs, "wake", box, "--command", f"touch {fs.scratch}/woke-{box}")
    admin(fs, "halt", "--all")
    (fs / "late").mkdir()
    assert status(fs, "late")["state"] == "halted"

    fs.send("alice", f"bob,carol,{login}", "work")
    until((fs.scratch / f"woke-{login}").exists)
    with open(fs / "carol/job") as job, open(fs / "carol/doorbell") as bell:
        assert not is_ready(job) and not is_ready(bell)
        assert not (fs.scratch / "woke-bob").exists()
        admin(fs, "resume", "--all")
        assert "1 unread" in bell.readline()
        assert "work" in job.read()
    until((fs.scratch / "woke-bob").exists)


def test_a_halted_conversation_is_still_halted_when_it_is_resumed(fs):
    first = Agent(fs).start()
    admin(fs, "halt", first.box)
    first.hook("SessionEnd")

    assert is_denied(Agent(fs, id=first.id).start())
    admin(fs, "purge", "--yes", first.box)
    assert not list(fs.home.glob("halt-*"))


def test_hooks_do_not_wait_for_a_server_that_the_watchdog_finds_silent(fs):
    holder, other = Agent(fs).start(), Agent(fs).start()
    fs.sh(f"echo reserve a > {holder.box}/ctl")
    mark = fs.home / f"state/silent-{fs.pid}"
    mark.touch()
    assert not edit(other, "a")  # It did not ask the mount, which would deny this.
    mark.unlink()

    fs.unmount()
    admin(fs, "mount")  # This way has a watchdog, which might have removed the mark above.
    pid = fs.pid
    mark = fs.home / f"state/silent-{pid}"
    os.kill(pid, signal.SIGSTOP)
    try:
        until(mark.exists)
    finally:
        os.kill(pid, signal.SIGCONT)
    until(lambda: not mark.exists())
    assert edit(other, "a")
