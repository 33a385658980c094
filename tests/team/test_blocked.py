"""Who is told of a blocked session, and when."""

import json
import subprocess

import pytest
import trio

from memoryfs.base.home import Home
from memoryfs.daemon import upkeep
from memoryfs.daemon.parts import Parts
from memoryfs.daemon.subscriptions import subscribe_for_home, subscribe_for_mount
from tests.harness import until
from tests.support.agent import Agent
from tests.support.tools import cat, ctl, who

SUBAGENT = "PostToolBatch in a subagent"


@pytest.fixture
async def parts(tmp_path, nursery):
    home = Home(str(tmp_path))
    home.prepare()
    parts = Parts(home, "/mnt", nursery, processes=None)
    subscribe_for_home(parts)
    subscribe_for_mount(parts)
    nursery.start_soon(upkeep.repeat, [parts.block_notices.review])
    yield parts
    parts.close()


async def test_one_notice_comes_after_twenty_seconds_of_one_block(parts, autojump_clock):
    lead, worker = (parts.pagers.of(parts.lifecycle.make(name)) for name in ("lead", "worker"))
    parts.follows.add(lead.box, worker.box)
    for _ in range(3):
        worker.report("blocked", "a question to the user")
        await trio.sleep(19.5)
        worker.report("busy")
    assert (lead.notices.texts, parts.boxes.operator) == ([], None)

    worker.report("blocked", "a question to the user")
    await trio.sleep(20.5)
    news = "worker is blocked on a question to the user"
    told = [lead, parts.pagers.of(parts.boxes.operator)]
    for pager in told:
        assert pager.notices.texts == [news]
        pager.notices.remove(news)
    await trio.sleep(600)
    assert [pager.notices.texts for pager in told] == [[], []]


def woken(fs):
    log = fs.scratch / "woken"
    return log.read_text().splitlines() if log.exists() else []


def test_a_block_reaches_the_asker_the_wait_and_the_operators_wake(fs):
    fs.configure("blocked_seconds = 0")
    done = fs.run(
        "memoryfs", "wake", "operator", "--command", 'echo "$MEMORYFS_WAKE_NOTICE" >> ~/woken'
    )
    assert (done.returncode, done.stderr) == (0, "")
    worker = Agent(fs, TMUX_PANE="%7").start()
    worker.hook("UserPromptSubmit")
    question = fs.send("alice", worker.box, "Expect: reply\nis it done?")
    waiting = fs.spawn("message", "--box", "alice", "wait", stderr=subprocess.PIPE, text=True)

    worker.hook("PermissionRequest")
    news = f"{worker.box} is blocked on a permission prompt (Bash)"
    assert waiting.stderr.readline() == f"message: {news}\n"
    assert until(lambda: woken(fs)) == [f"{news}, in tmux pane %7, in {worker.folder}"]
    assert f"notice: {news}; it still owes you a reply to {question}\n" in cat(fs, "alice/next")
    assert news in fs.run("message", "--box", "alice", "wait", "--timeout", "0.1").stderr
    assert news in fs.run("message", "--box", "bob", "send", worker.box, "hello").stderr
    worker.hook(SUBAGENT)
    assert who(fs)[worker.box]["cause"] == "a permission prompt (Bash)"
    assert waiting.poll() is None
    waiting.kill()

    worker.hook("PermissionRequest", tool_name="AskUserQuestion")
    until(lambda: "on a question to the user" in woken(fs)[-1])
    worker.hook("Stop", hook_event_name="StopFailure", error="rate_limit")
    until(lambda: "on an API error (rate_limit)" in woken(fs)[-1])
    # A run that an unmount cuts short is repeated at the next mount.
    until(lambda: not list(fs.home.glob("state/wake-*.running")))
    status = fs.scratch / f".claude/sessions/{worker.process.pid}.json"
    status.parent.mkdir(parents=True)
    status.write_text(json.dumps({"status": "idle"}))
    fs.unmount()
    fs.mount()
    ctl(fs, "bob", "state blocked")
    until(lambda: "bob is blocked" in woken(fs)[-1])
    assert (len(woken(fs)), worker.state) == (4, "blocked")
    worker.hook("UserPromptSubmit")
    assert who(fs)[worker.box]["cause"] is None


def test_a_notice_whose_wake_failed_fires_it_at_the_next_mount(fs):
    command = 'test -e ~/online && echo "$MEMORYFS_WAKE_NOTICE" >> ~/woken'
    fs.configure(f"blocked_seconds = 0\n[wake.operator]\ncommand = '{command}'\nfrom = ['carol']")
    ctl(fs, "bob", "state blocked")
    until(
        lambda: (
            (fs.home / "logs/wake.log").exists()
            and "command" in (fs.home / "logs/wake.log").read_text()
        )
    )
    fs.unmount()
    (fs.scratch / "online").touch()
    fs.mount()
    assert until(lambda: woken(fs))[0].startswith("bob is blocked")


def test_a_session_that_waits_for_its_subagent_has_not_gone_idle(fs):
    lead = Agent(fs).start()
    ctl(fs, "alice", f"follow {lead.box}")
    lead.hook("UserPromptSubmit")
    fs.send(lead.box, "bob", "started")
    lead.hook("Stop", background_tasks=[{"type": "monitor"}, {"type": "subagent"}])
    lead.hook("PermissionRequest", agent_id=lead.payload(SUBAGENT)["agent_id"])
    lead.hook(SUBAGENT, agent_id="another")
    assert lead.state == "blocked"
    lead.hook(SUBAGENT)
    assert (lead.state, cat(fs, "alice/next")) == ("idle", "")

    lead.hook("UserPromptSubmit by the monitor")
    lead.hook("Stop", background_tasks=[{"type": "monitor"}])
    assert f"{lead.box} went idle, and sent mail meanwhile" in cat(fs, "alice/next")
