"""Eight loops work through a board while they and the server are killed at random.

`TASKS=1000` gives the long run.
"""

import os
import random
import time
from collections import Counter, defaultdict
from functools import partial
from subprocess import DEVNULL

import pytest

from memoryfs_cli.client import Box
from memoryfs_cli.client.errors import outlast
from tests.cli.users import script
from tests.crash.tools import crash_supervised, faults
from tests.harness import until
from tests.support.tools import join

TASKS = int(os.environ.get("TASKS", 80))
BOXES = ["w1", "w1", "w1", "w2", "w2", "w3", "w4", "w5"]  # Some loops share a box.
TASKS_PER_LOOP_KILL = 8
TASKS_PER_SERVER_KILL = 25

# One append is one line, so the log has a single order. The reply names the run that made it.
HANDLER = """\
echo "start $AGENT_MAIL_MID $LOOP $$" >> log
sleep 0.0$(($$ % 5 + 4))
echo "end $AGENT_MAIL_MID $LOOP $$" >> log
echo "$LOOP $$"
"""


class Crew:
    """The loops. Each that is killed is replaced by one with a new number."""

    def __init__(self, fs):
        self.fs = fs
        self.handler = script(fs.scratch / "bin/handler", HANDLER)
        self.log = fs.scratch / "log"
        self.log.touch()
        self.started = 0
        self.loops = [self.start(box) for box in BOXES]

    def start(self, box):
        self.started += 1
        command = "message", "loop", "--box", box, "--", self.handler
        process = self.fs.spawn(
            *command, env={"LOOP": self.started}, stdout=DEVNULL, stderr=DEVNULL
        )
        return self.started, process

    def kill(self, place):
        number, process = self.loops[place]
        with self.log.open("a") as log:
            log.write(f"killed - {number} -\n")
        process.kill()
        process.wait()
        self.loops[place] = self.start(BOXES[place])

    def replace_those_that_found_no_mount(self):
        for place, (_, process) in enumerate(self.loops):
            if process.poll() is not None:
                assert process.returncode == 2
                self.loops[place] = self.start(BOXES[place])

    def events(self):
        return [line.split() for line in self.log.read_text().splitlines()]


def post(lead, dice):
    """Post the tasks. Half of them wait for up to three recent ones."""
    needs = {}
    for number in range(TASKS):
        recent = list(needs)[-40:]
        after = dice.sample(recent, min(dice.choice([0, 0, 0, 1, 2, 3]), len(recent)))
        needs[lead.task("board", f"task {number}", after=after)] = after
    return needs


def work_through(fs, crew, lead, board, dice):
    """Kill as the work goes on, and reopen what fails. Returns the counts of all three."""
    patiently = partial(outlast, patience=30)
    counts = Counter()
    done, deadline = 0, time.monotonic() + 60
    while done < TASKS:
        assert time.monotonic() < deadline, f"stuck with {board.tasks('unfinished')[-3:]}"
        time.sleep(dice.uniform(0.01, 0.1))
        crew.replace_those_that_found_no_mount()
        failed = patiently(lambda: board.tasks("failed"))
        for task in failed:
            lead.give(task["id"], "board")
            counts["reopened"] += 1
        left = board.count("tasks/unfinished") + board.count("tasks/failed")
        if TASKS - left > done:
            done, deadline = TASKS - left, time.monotonic() + 60
        while counts["loops killed"] < done // TASKS_PER_LOOP_KILL:
            crew.kill(dice.randrange(len(BOXES)))
            counts["loops killed"] += 1
        if counts["servers killed"] < done // TASKS_PER_SERVER_KILL:
            crash_supervised(fs)
            counts["servers killed"] += 1
    return counts


def check_that_none_was_held_by_two(events):
    """A task may start again only if the loop that last started it has been killed."""
    holders, killed = {}, set()
    for event, id, loop, _ in events:
        if event == "killed":
            killed.add(loop)
        elif event == "start" and loop not in killed:  # A handler can outlive its loop.
            assert id not in holders or holders[id] in killed, f"{id}: {holders[id]} and {loop}"
            holders[id] = loop


@pytest.mark.timeout(120 + TASKS)
def test_each_task_is_done_once_and_in_order(supervised):
    fs, dice = supervised, random.Random(TASKS)
    for box in "lead", *set(BOXES):
        (fs / box).mkdir()
    join(fs, "board", *set(BOXES))
    lead, board = Box(str(fs / "lead")), Box(str(fs / "board"))
    needs = post(lead, dice)
    crew = Crew(fs)
    counts = work_through(fs, crew, lead, board, dice)
    until(lambda: not board.count("tasks/unfinished"))

    events = crew.events()
    starts = Counter(id for event, id, *_ in events if event == "start")
    print(f"{TASKS} tasks, {starts.total() - TASKS} run again, {dict(counts)}")
    assert counts["servers killed"] and any(needs.values())
    check_that_none_was_held_by_two(events)

    tasks = {task["id"]: task for task in board.tasks()}
    assert {id: task["state"] for id, task in tasks.items()} == dict.fromkeys(needs, "done")
    replies = defaultdict(list)
    for reply in lead.records("inbox"):
        replies[reply["in_reply_to"]].append(reply)
    assert {id: len(replies[id]) for id in needs} == dict.fromkeys(needs, 1)

    places = {tuple(event): place for place, event in enumerate(events)}
    finished = {
        id: places["end", id, *lead.message(replies[id][0]["id"])["body"].split()] for id in needs
    }
    for place, (event, id, *_) in enumerate(events):
        if event == "start":
            assert all(finished[earlier] < place for earlier in needs[id]), f"{id} began too soon"
    assert faults(fs) == []
