"""When wakes fire and `sendmail` is tried again, on a real store and trio's mock clock."""

import itertools
import os

import pytest
import trio

from memoryfs.base.clock import now
from memoryfs.base.settings import Settings
from memoryfs.daemon.subscriptions import subscribe_for_mount
from memoryfs.formats import compose, maildir
from memoryfs.runtime.runner import Outcome
from tests.attention.test_doorbell_timing import bob  # noqa: F401


class Recorder:
    """Notes when each program would run, and gives `outcome` for it."""

    def __init__(self):
        self.times, self.outcome = [], Outcome(status=0)

    async def run(self, *_, **__):
        self.times.append(trio.current_time())
        return self.outcome


@pytest.fixture
async def runs(bob, nursery, monkeypatch):  # noqa: F811
    async def in_place(function, *arguments):  # The mock clock would jump while a thread works.
        return function(*arguments)

    async def keep_up():
        while True:
            await trio.sleep(0.25)
            for chore in chores:
                chore()

    parts, runner = bob.parts, Recorder()
    monkeypatch.setattr(trio.to_thread, "run_sync", in_place)
    monkeypatch.setattr(parts.syncer, "flush", lambda **_: trio.lowlevel.checkpoint())
    parts.config.settings = Settings(
        wake={"bob": {"command": "true"}}, sendmail="sendmail", relay_domains=["far.test"]
    )
    monkeypatch.setattr(parts.runner, "run", runner.run)
    chores = subscribe_for_mount(parts)
    parts.wakes.start()
    nursery.start_soon(keep_up)
    runner.bob = bob
    return runner


async def test_a_paged_listener_has_a_minute_to_read(runs, autojump_clock):
    runs.bob.gets()
    await runs.bob.seconds_to_ring()
    runs.bob.pager.waiters.clear()
    await trio.sleep(200)
    assert runs.times == [60]


async def test_mail_that_a_paged_listener_reads_never_fires(runs, autojump_clock):
    runs.bob.gets()
    await runs.bob.seconds_to_ring()
    runs.bob.pager.waiters.clear()
    await trio.sleep(59)
    runs.bob.reads_all()
    await trio.sleep(100)
    assert runs.times == []


async def test_a_page_is_void_once_its_session_ends(runs, autojump_clock):
    runs.bob.gets()
    await runs.bob.seconds_to_ring()
    runs.bob.pager.waiters.clear()
    await trio.sleep(5)
    runs.bob.pager.report("dormant")
    await trio.sleep(100)
    assert runs.times == [5]


async def test_a_listener_may_be_away_for_less_than_a_second(runs, autojump_clock):
    runs.bob.gets()
    runs.bob.pager.waiters.clear()
    await trio.sleep(0.6)
    runs.bob.pager.waiters[runs.bob] = None
    await trio.sleep(9.5)
    runs.bob.pager.waiters.clear()
    await trio.sleep(100)
    assert runs.times == [11]


@pytest.mark.parametrize("state", ["snoozed", "archived"])
async def test_held_mail_fires_once_when_the_hold_ends(runs, autojump_clock, state):
    runs.bob.pager.waiters.clear()
    runs.bob.pager.hold(state)
    runs.bob.gets()
    await trio.sleep(9.9)
    runs.bob.pager.hold(None)
    await trio.sleep(100)
    assert runs.times == [10]


async def test_mail_that_is_unread_again_fires_unless_a_run_covered_it(runs, autojump_clock):
    parts, pager = runs.bob.parts, runs.bob.pager
    pager.waiters.clear()
    pager.report("busy")
    runs.bob.gets()
    (row,) = parts.views.unread(pager.box).rows()
    for _ in range(2):
        runs.bob.reads_all()
        pager.report("dormant")
        await trio.sleep(10)
        parts.marks.mark(pager.box, row.id, "unread")
        await trio.sleep(10)
    assert runs.times == [10]


@pytest.mark.parametrize(
    "outcome", [Outcome("exited with status 75", status=75), Outcome("was stopped after 30 s")]
)
async def test_sendmail_is_tried_ever_less_often_for_an_hour(runs, autojump_clock, outcome):
    home, runs.outcome = runs.bob.parts.home, outcome
    fields = {"From": "alice@memoryfs.invalid", "Memoryfs-Recipients": "dana@far.test"}
    raw = compose.plain_message(fields, b"hello")
    name = maildir.unique_name(now() - 3000 * 1_000_000, maildir.id_of(raw))
    compose.write_new(os.fsencode(home.outgoing) + b"/" + name, raw)

    await trio.sleep(700)

    pauses = [later - earlier for earlier, later in itertools.pairwise(runs.times)]
    assert pauses[:-1] == [2, 4, 8, 16, 32, 64, 128, 256]
    assert 570 < runs.times[-1] < 601  # It was sent 50 minutes before this server started.
    assert os.listdir(home.outgoing) == []
    assert len(os.listdir(f"{home.boxes}/alice/new")) == 1
