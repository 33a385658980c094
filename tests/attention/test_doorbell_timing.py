"""The doorbell's timing, on a real store and trio's mock clock."""

import itertools

import pytest
import trio

from memoryfs.base.home import Home
from memoryfs.boxes.properties import Properties
from memoryfs.daemon.parts import Parts
from memoryfs.daemon.subscriptions import subscribe_for_home
from memoryfs.formats import compose


class Bob:
    """Bob's pager, and a reader waiting there."""

    is_listener = True

    def __init__(self, parts):
        self.parts, self.numbers, self.woken = parts, itertools.count(), trio.Event()
        boxes = [parts.lifecycle.make(name) for name in ("alice", "carol", "bob")]
        self.pager = parts.pagers.of(boxes[-1])
        self.pager.waiters[self] = None

    def look_again(self):
        self.woken.set()

    def gets(self, sender="alice", priority=""):
        fields = {
            "From": f"{sender}@memoryfs.invalid",
            "Message-ID": f"<{next(self.numbers)}@memoryfs.invalid>",
            "Priority": priority,
            "Memoryfs-Recipients": "bob",
        }
        self.parts.delivery.deliver(compose.plain_message(fields, b"hello"))

    def reads_all(self):
        for row in list(self.parts.views.unread(self.pager.box).rows()):
            self.parts.marks.mark(self.pager.box, row.id, "read")

    async def seconds_to_ring(self):
        """None if a day passes in silence."""
        start = trio.current_time()
        with trio.move_on_after(86400):
            while not self.pager.verdict().rings:
                self.woken = trio.Event()
                await self.woken.wait()
            self.pager.doorbell.was_heard(self.parts.catalog.last_seq)
            return trio.current_time() - start
        return None


@pytest.fixture
async def bob(tmp_path, nursery):
    home = Home(str(tmp_path))
    home.prepare()
    parts = Parts(home, "/mnt", nursery, processes=None)
    subscribe_for_home(parts)
    yield Bob(parts)
    parts.close()


async def test_new_mail_rings_at_once_and_then_once_an_hour(bob, autojump_clock):
    for _ in range(5):
        bob.gets()
    assert [await bob.seconds_to_ring() for _ in range(3)] == [0, 3600, 3600]
    bob.reads_all()
    assert await bob.seconds_to_ring() is None


async def test_a_ring_for_new_mail_puts_off_the_reminder(bob, autojump_clock):
    bob.gets()
    await bob.seconds_to_ring()
    await trio.sleep(3000)
    bob.gets()
    assert [await bob.seconds_to_ring() for _ in range(2)] == [0, 3600]


async def test_low_priority_neither_rings_nor_reminds(bob, autojump_clock):
    bob.gets(priority="low")
    assert await bob.seconds_to_ring() is None


async def test_a_busy_box_rings_for_old_mail_and_seldom_for_one_sender(bob, autojump_clock):
    bob.pager.report("busy")
    bob.gets("alice")
    assert await bob.seconds_to_ring() == 60
    bob.gets("alice")
    assert await bob.seconds_to_ring() == 300
    bob.gets("carol")
    assert await bob.seconds_to_ring() == 60
    bob.gets("carol", priority="interrupt")
    assert await bob.seconds_to_ring() == 0


async def test_mail_that_a_busy_box_reads_in_time_never_rings(bob, autojump_clock):
    bob.pager.report("busy")
    bob.gets()
    await trio.sleep(59)
    bob.reads_all()
    assert await bob.seconds_to_ring() is None


async def test_held_mail_rings_when_the_box_goes_idle(bob, autojump_clock, nursery):
    async def go_idle():
        await trio.sleep(7)
        bob.pager.report("idle")

    bob.pager.report("busy")
    bob.gets()
    nursery.start_soon(go_idle)
    assert await bob.seconds_to_ring() == 7


@pytest.mark.parametrize("state", ["snoozed", "archived"])
async def test_a_held_box_is_silent_even_for_an_interrupt(bob, autojump_clock, state):
    bob.pager.hold(state)
    bob.gets(priority="interrupt")
    bob.pager.report("idle")
    assert await bob.seconds_to_ring() is None
    bob.pager.hold(None)
    assert await bob.seconds_to_ring() == 0


async def test_a_notice_rings_once_and_waits_for_a_busy_box(bob, autojump_clock):
    bob.pager.notify("one")
    assert [await bob.seconds_to_ring() for _ in range(2)] == [0, None]
    bob.pager.report("busy")
    bob.pager.notify("two")
    assert await bob.seconds_to_ring() == 60


async def test_a_box_may_set_its_own_timings(bob, autojump_clock):
    bob.parts.boxes.save(bob.pager.box, Properties(remind_minutes=2))
    bob.gets()
    assert [await bob.seconds_to_ring() for _ in range(2)] == [0, 120]
    bob.parts.boxes.save(bob.pager.box, Properties(remind_minutes=0))
    assert await bob.seconds_to_ring() is None
