"""Paging and hold times on trio's mock clock, and what finished tasks cost, on a real store."""

import itertools
import sqlite3

import pytest
import trio

from memoryfs.base.clock import now
from memoryfs.base.home import Home
from memoryfs.boxes.task_records import State
from memoryfs.daemon.parts import Parts
from memoryfs.daemon.subscriptions import subscribe_for_home, subscribe_for_recovery
from memoryfs.runtime.wall_clock import WallClock


class MockWallClock:
    """The time of day as trio's clock has it, apart from jumps. It counts the timers set."""

    def __init__(self):
        self.offset, self.timers = now() - trio.current_time() * 1e6, 0
        self._sleep = trio.CancelScope()

    def now(self):
        return round(self.offset + trio.current_time() * 1e6)

    def jump(self, seconds):
        self.offset += seconds * 1e6
        self._sleep.deadline -= seconds

    async def sleep_until(self, stamp):
        self.timers += 1
        with trio.move_on_after(max(0, stamp - self.now()) / 1e6) as self._sleep:
            await trio.sleep_forever()


class Team:
    """A lead and three workers, all idle and all members of `crew`."""

    def __init__(self, parts):
        self.parts, self.clock = parts, MockWallClock()
        self.crew = parts.lifecycle.make("crew")
        self.pagers = {}
        for name in ("lead", "w1", "w2", "w3"):
            box = parts.lifecycle.make(name)
            parts.boxes.join(self.crew, box)
            self.pagers[name] = parts.pagers.of(box)
            self.pagers[name].report("idle")

    def send(self, sender, name, text):
        box, data = self.pagers[sender].box, text.encode()
        path = self.parts.spool.new_path(box, "text")
        with open(path, "wb") as file:
            file.write(data)
        return self.parts.sending.send(box, name, path, data, len(data), seen=True).id

    def post(self):
        return self.send("lead", "crew", "Expect: task\n\nwork\n")

    def pick(self, name):
        return self.parts.tasks.pick(self.pagers[name].box)

    async def paged_within(self, seconds):
        """Let time pass, and then read who has a notice of an open task."""
        await trio.sleep(seconds)
        paged = []
        for name, pager in self.pagers.items():
            for text in list(pager.notices.texts):
                pager.notices.remove(text)
                paged += [name] if "`message pick`" in text else []
        return paged


@pytest.fixture
async def team(tmp_path, monkeypatch):
    home = Home(str(tmp_path))
    home.prepare()
    async with trio.open_nursery() as running:
        parts = Parts(home, "/mnt", running, processes=None)
        subscribe_for_recovery(parts)
        subscribe_for_home(parts)
        team = Team(parts)
        monkeypatch.setattr("memoryfs.sending.task_rules.now", team.clock.now)
        running.start_soon(parts.offers.run)
        running.start_soon(parts.held.run, team.clock)
        yield team
        running.cancel_scope.cancel()
    parts.close()


async def test_an_open_task_pages_one_idle_member_a_minute_and_each_once(team, autojump_clock):
    team.post()
    pages = [await team.paged_within(seconds) for seconds in (1, 58, 2, 60, 3600)]
    assert pages == [["w1"], [], ["w2"], ["w3"], []]
    team.pagers["w1"].report("busy")
    team.pagers["w1"].report("idle")
    assert await team.paged_within(1) == []
    team.parts.tasks.give(team.pagers["w2"].box, team.pick("w2").id, "crew")
    assert await team.paged_within(1) == ["w1"]


async def test_several_tasks_page_several_members_but_none_with_a_task(team, autojump_clock):
    for _ in range(4):
        team.post()
    assert await team.paged_within(1) == ["w1", "w2", "w3"]
    taken = [team.pick(name) for name in ("w1", "w2", "w3")]
    assert await team.paged_within(600) == []
    team.send("w2", f"re:{taken[1].id}", "done")
    assert await team.paged_within(1) == ["w2"]


async def test_a_member_that_becomes_free_is_paged_at_once(team, autojump_clock):
    team.pagers["w1"].hold("snoozed")
    team.pagers["w2"].report("busy")
    team.post()
    assert await team.paged_within(1) == ["w3"]
    team.pagers["w2"].report("idle")
    assert await team.paged_within(1) == ["w2"]


async def test_a_page_is_taken_back_when_another_takes_the_task(team, autojump_clock):
    team.post()
    await trio.sleep(1)
    assert team.pagers["w1"].notices.texts
    team.pick("w3")
    assert await team.paged_within(600) == []


async def test_held_mail_comes_at_its_time_with_one_timer_each(team, autojump_clock):
    for length in ("2d", "20m", "1h"):
        team.send("lead", "w1", f"Hold-Until: {length}\n\nlater\n")
    start, seen = trio.current_time(), []
    for due, off in itertools.product((1200, 3600, 2 * 86400), (-0.001, 0.001)):
        await trio.sleep_until(start + due + off)
        seen.append(team.pagers["w1"].unread)
    assert seen == [0, 1, 1, 2, 2, 3] and team.clock.timers <= 4


async def test_held_mail_follows_the_time_of_day_when_that_jumps(team, autojump_clock):
    team.send("lead", "w1", "Hold-Until: 1h\n\nlater\n")
    await trio.sleep(1)
    team.clock.jump(-7200)
    await trio.sleep(7200)
    assert team.pagers["w1"].unread == 0
    team.clock.jump(7200)
    await trio.sleep(1)
    assert team.pagers["w1"].unread == 1


async def test_the_wall_clock_wakes_at_a_time_of_day():
    clock = WallClock()
    due = clock.now() + 20_000
    with trio.fail_after(10):
        await clock.sleep_until(due - 10**9)
        await clock.sleep_until(due)
    assert clock.now() >= due


async def test_finished_tasks_add_no_work_to_taking_or_listing(team):
    """The work is counted in SQLite's own steps, which no load on the machine changes."""
    parts, lead, worker = team.parts, team.pagers["lead"].box, team.pagers["w1"].box

    def steps_after(finished):
        with sqlite3.connect(f"{parts.home.state}/state.db") as other:
            columns = "(sender, board, holder, priority, state, serial)"
            done = [(lead.number, team.crew.number, worker.number)] * finished
            other.executemany(f"INSERT INTO tasks {columns} VALUES (?, ?, ?, 0, 'done', 0)", done)
        other.close()
        steps = []
        parts.database._db.set_progress_handler(lambda: steps.append(1), 1)
        id = team.post()
        assert parts.task_records.ids_on(team.crew, [State.OPEN]) == [id]
        assert team.pick("w1").id == id and len(parts.tasks.in_hand(worker)) == 1
        team.send("w1", f"re:{id}", "done")
        assert parts.task_records.unfinished() == []
        return len(steps)

    few = steps_after(100)
    assert steps_after(100_000) <= few * 1.1
