import os
import time

import pytest
import trio
import trio.testing

from memoryfs.runtime.keeper import GRACE_SECONDS
from memoryfs.runtime.runner import Runner, append_to_log
from memoryfs.triggers.wake_table import entry_for


async def test_requests_during_a_run_give_one_more_and_keys_are_apart(nursery, autojump_clock):
    runner, starts = Runner(nursery), []

    def request(key):
        async def job():
            starts.append((key, trio.current_time()))
            await trio.sleep(10)

        runner.request(key, job)

    request("a")
    request("a")
    await trio.sleep(1)
    for key in "aaab":
        request(key)
    await trio.sleep(100)

    assert starts == [("a", 0), ("b", 1), ("a", 10)]
    assert not runner.running


async def test_a_job_that_fails_is_logged_and_runs_again(nursery, autojump_clock, caplog):
    async def job():
        raise OSError("the disk is gone")

    runner = Runner(nursery)
    for _ in range(2):
        runner.request("a", job)
        await trio.sleep(1)

    assert caplog.text.count("the disk is gone") == 2


async def test_a_program_that_ignores_sigterm_is_killed(nursery, tmp_path, mock_clock):
    ready, outcomes = tmp_path / "pid", []

    async def run():
        script = f"trap '' TERM; echo $$ > {ready}; exec sleep 600"
        outcomes.append(await Runner(nursery).run(["sh", "-c", script], os.environ, 300))

    async def until(predicate):  # The clock stands still, as the program takes real time.
        deadline = time.monotonic() + 30
        while not predicate():
            assert time.monotonic() < deadline
            await trio.testing.wait_all_tasks_blocked(0.05)

    def next_timer():
        return trio.lowlevel.current_statistics().seconds_to_next_deadline

    nursery.start_soon(run)
    await until(lambda: ready.exists() and ready.read_text() and next_timer() == 300)
    mock_clock.jump(300)
    await until(lambda: next_timer() == GRACE_SECONDS)
    assert os.path.exists(process := f"/proc/{ready.read_text().strip()}")
    mock_clock.jump(GRACE_SECONDS)
    await until(lambda: outcomes)

    assert not os.path.exists(process)
    assert outcomes[0].fault == "was stopped after 300 s"


def test_a_log_rolls_before_it_passes_a_mebibyte(tmp_path):
    for letter in (b"a", b"b", b"c"):
        append_to_log(f"{tmp_path}/log", letter * 500_000)

    assert (tmp_path / "log").read_bytes() == b"c" * 500_000
    assert (tmp_path / "log.1").stat().st_size == 1_000_000


@pytest.mark.parametrize(
    ("names", "entry"),
    [
        (["shop-web-1"], "shop-web-"),
        (["shop-api"], "shop-"),
        (["shop-lead"], "shop-lead"),
        (["shop-new", "shop-lead"], "shop-lead"),
        (["reviewer", "shop-1"], "shop-"),
        (["shop"], None),
        (["odd--one"], None),
        (["odd--"], "odd--"),
    ],
)
def test_a_box_has_its_own_entry_or_else_its_longest_prefix(names, entry):
    assert entry_for(names, {"shop-", "shop-web-", "shop-lead", "odd--"}) == entry
