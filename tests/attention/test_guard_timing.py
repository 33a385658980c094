"""The guard's counting, on trio's mock clock."""

import random
import tracemalloc

import pytest
import trio

from memoryfs.attention.guard import Guard
from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal

LIMIT = 3


def send(guard, sender, recipient):
    """Whether it was let through."""
    try:
        guard.check(sender, [recipient], LIMIT)
    except Refusal:
        return False
    guard.sent(sender, [recipient])
    return True


def sends_until_refused(guard, ring):
    hops = list(zip(ring, ring[1:] + ring[:1], strict=True)) * 100
    return next(count for count, hop in enumerate(hops) if not send(guard, *hop))


@pytest.mark.parametrize("size", [2, 3, 7])
async def test_a_ring_of_any_size_is_stopped(size):
    # The ring's last box takes its first turn in the first round, and so is refused first.
    assert sends_until_refused(Guard(EventBus()), list(range(size))) == (LIMIT + 1) * size - 1


async def test_retrying_keeps_it_stopped_and_ten_quiet_minutes_lift_it(autojump_clock):
    guard = Guard(EventBus())
    sends_until_refused(guard, ["a", "b"])
    for _ in range(5):
        await trio.sleep(599)
        guard.forget_old()
        assert not send(guard, "b", "a")
    assert guard.stopped("b") == ["a"]
    await trio.sleep(600)
    assert guard.stopped("b") == []
    assert send(guard, "b", "a")


async def test_the_human_lifts_it_in_both_directions():
    guard = Guard(EventBus())
    sends_until_refused(guard, ["a", "b"])
    guard.human_spoke("a")
    assert sends_until_refused(guard, ["b", "a"]) == 2 * LIMIT


@pytest.mark.parametrize("seed", range(5))
async def test_traffic_without_a_cycle_is_never_refused(seed):
    guard, chance = Guard(EventBus()), random.Random(seed)
    assert all(send(guard, *sorted(chance.sample(range(6), 2))) for _ in range(500))


async def test_a_ring_longer_than_the_news_is_stopped():
    assert sends_until_refused(Guard(EventBus()), list(range(300))) < (LIMIT + 3) * 300


async def test_a_lead_of_thousands_costs_little_and_its_rings_are_still_stopped():
    guard = Guard(EventBus())
    tracemalloc.start()
    for worker in range(3000):
        assert send(guard, "lead", worker) and send(guard, worker, "lead")
    used, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert used < 15_000_000
    assert sends_until_refused(guard, ["lead", 7, 8]) <= (LIMIT + 1) * 3
