"""Tasks, through the files of a real mount."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from tests.crash.tools import request
from tests.harness import until
from tests.support.agent import Agent
from tests.support.tasks import notices, owing, pick, post, standing, task
from tests.support.tools import (
    arrive,
    cat,
    ctl,
    given,
    held,
    join,
    last_error,
    now_or_never,
    opened,
    output,
    outside_mail,
    reader,
    record,
    refused,
)

# It takes one job for each line of its input, and prints the id.
LOOP = """
import os, sys
jobs = []
for _ in sys.stdin:
    jobs.append(os.open(sys.argv[1], os.O_RDWR))
    print(os.read(jobs[-1], 1000).split()[1].decode(), flush=True)
"""


class Loop:
    def __init__(self, fs, box):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
        self.process = fs.spawn(sys.executable, "-c", LOOP, fs / box / "job", **pipes)

    def ask(self):
        self.process.stdin.write("\n")
        return self

    def job(self):
        return self.process.stdout.readline().strip()

    def die(self):
        self.process.kill()
        self.process.wait()


def test_a_task_goes_from_the_board_to_one_member_and_is_done(fs):
    join(fs, "crew", "bob", "carol")
    first, urgent = post(fs), post(fs, head="Priority: interrupt\n")
    assert held(fs, "crew/tasks/open") == held(fs, "alice/waiting") == [first, urgent]
    assert held(fs, "bob/inbox") == [] and owing(fs, first) == ["crew"]
    with refused("ENXIO"):
        fs.send("bob", f"re:{first}", "not mine yet")
    assert "does not hold the task" in last_error(fs, "bob")

    assert [pick(fs, "carol"), pick(fs, "bob"), pick(fs, "bob")] == [urgent, first, None]
    assert held(fs, "bob/inbox") == held(fs, "bob/owed") == [first]
    assert standing(fs, first) == ("taken", "bob") and owing(fs, first) == ["bob"]
    assert "  taken  bob  alice  work" in cat(fs, "crew/tasks/.list")
    with refused("EBUSY"):
        pick(fs, "carol", f"by-id/{first[:6]}/pick")
    assert "taken by bob" in last_error(fs, "carol")

    fs.send("bob", f"progress:{first}", "half")
    fs.send("bob", f"re:{first}", "Expect: reply\n\nwhich half next?")
    assert held(fs, "bob/owed") == [first]
    follow_up = fs.send("alice", f"re:{first}", "any")
    assert follow_up in held(fs, "bob/inbox") and held(fs, "carol/inbox") == [urgent]
    ctl(fs, "alice", f"archive {' '.join(held(fs, 'alice/inbox'))}\n")
    waiter = reader(fs, f"alice/by-id/{first}/answer")
    answer = fs.send("bob", f"re:{first}", "whole")
    assert given(output(waiter)) == [answer] == [task(fs, first)["answer"]]
    assert standing(fs, first) == ("done", "bob") and owing(fs, first) == []

    failure = fs.send("carol", f"fail:{urgent}", "no")
    assert record(fs, "alice", failure)["status"] == "error"
    assert held(fs, "crew/tasks/failed") == [urgent]
    assert held(fs, "alice/waiting") == held(fs, "crew/tasks/unfinished") == []
    ctl(fs, "alice", f"give {urgent} crew\n")
    assert pick(fs, "bob", f"by-id/{urgent}/pick") == urgent


def test_of_many_takers_one_gets_each_task(fs):
    takers = [f"w{number}" for number in range(8)]
    for name in takers:
        (fs / name).mkdir()
    join(fs, "inner", *takers)
    join(fs, "crew", "inner")
    ids = [post(fs) for _ in range(40)] + [post(fs, text="large\n" * 200_000)]
    with ThreadPoolExecutor(8) as pool:
        taken = list(pool.map(lambda box: list(iter(lambda: pick(fs, box), None)), takers))
    assert sorted(id for each in taken for id in each) == sorted(ids)
    assert [sorted(held(fs, f"{box}/owed")) for box in takers] == list(map(sorted, taken))


def test_giving_losing_and_late_replies(fs):
    join(fs, "crew", "bob", "carol")
    id = post(fs)
    pick(fs, "bob")
    fs.send("bob", f"progress:{id}", "step one is in")
    with refused("EACCES"):
        ctl(fs, "carol", f"give {id} carol\n")
    ctl(fs, "bob", f"give {id} carol\n")
    assert held(fs, "bob/owed") == [] and held(fs, "carol/unread") == [id]

    late = fs.send("bob", f"re:{id}", "too late")
    assert "closed nothing" in cat(fs, f"bob/by-id/{late}/warnings")
    (fs / "bob/outbox" / f"fail:{id}").write_text("from a shell")
    assert "is held by carol" in notices(fs, "bob")
    assert late in held(fs, "alice/inbox") and standing(fs, id) == ("taken", "carol")
    assert now_or_never(fs, f"alice/by-id/{id}/answer") is None

    ctl(fs, "carol", f"archive {id}\n")
    assert "open again: carol archived it" in notices(fs, "alice")
    assert "step one is in" in cat(fs, "bob/pick")
    ctl(fs, "bob", f"give {id} crew\npick {id}\ngive {id} crew\n")
    assert standing(fs, id) == ("failed", None) and "has failed" in notices(fs, "alice")
    with refused("ECANCELED"):
        cat(fs, f"alice/by-id/{id}/answer")

    direct = post(fs, "bob")
    assert standing(fs, direct) == ("taken", "bob") and held(fs, "bob/tasks") == [direct]
    ctl(fs, "alice", f"give {direct} carol\n")
    assert held(fs, "bob/owed") == [] and held(fs, "carol/owed") == [direct]
    ctl(fs, "carol", f"give {direct} crew\n")
    assert pick(fs, "bob") == direct

    with refused("EINVAL"):
        post(fs, "bob,carol")
    question = fs.send("alice", "carol", "Expect: reply\n\nwell?")
    report = fs.send("carol", f"progress:{question}", "thinking")
    ctl(fs, "carol", f"withdraw {report}\n")
    assert held(fs, "carol/owed") == [question]
    outside = arrive(fs, "crew", outside_mail(Expect="task", Memoryfs_Board="crew"))
    assert record(fs, "crew", outside)["expect"] == "reply" and pick(fs, "bob") is None


def test_the_state_follows_corrections_renames_purges_and_a_lost_cache(fs):
    join(fs, "crew", "bob", "carol")
    corrected, done, withdrawn, purged, orphaned, waiting = (post(fs) for _ in range(6))
    assert [pick(fs, "bob") for _ in range(4)] + [pick(fs, "carol")]
    fs.send("bob", f"re:{done}", "done")
    newer = fs.send("alice", f"fix:{corrected}", "other work")
    fs.send("bob", f"re:{corrected}", "an answer to the old text")
    assert standing(fs, corrected) == ("taken", "bob")
    ctl(fs, "alice", f"withdraw {withdrawn}\n")
    request(fs, "purge", purged)
    request(fs, "purge", "carol")
    os.rename(fs / "bob", fs / "rob")
    os.rename(fs / "crew", fs / "gang")
    board = fs.records("gang/tasks")
    assert [(each["id"], each["state"], each["holder"]) for each in reversed(board)] == [
        (newer, "taken", "rob"),
        (done, "done", "rob"),
        (orphaned, "open", None),
        (waiting, "open", None),
    ]
    fs.unmount()
    shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert fs.records("gang/tasks") == board and held(fs, "rob/owed") == [newer]
    fs.send("rob", f"re:{newer}", "done")
    request(fs, "purge", "gang")
    assert held(fs, "alice/waiting") == [] and "is gone" in task(fs, waiting)["cause"]


def test_a_session_loses_its_task_when_it_dies_but_not_when_the_server_does(fs):
    first = Agent(fs).start()
    stranger = Agent(fs, "elsewhere", MEMORYFS_SUBSCRIBE="shop").start()
    id, direct = post(fs, "shop"), post(fs, first.box)
    assert pick(fs, stranger.box) is None and pick(fs, first.box) == id
    fs.kill()
    fs.mount()
    assert standing(fs, id) == ("taken", first.box)
    first.crash()
    until(lambda: standing(fs, id) == ("open", None))
    assert f"the session of {first.box} ended" in notices(fs, "alice")
    assert standing(fs, direct) == ("taken", first.box)

    second = Agent(fs).start()
    assert held(fs, f"{second.box}/inbox") == []
    until(lambda: f"{id} is open on shop" in second.briefing + notices(fs, second.box))
    assert pick(fs, second.box) == id
    fs.kill()
    second.crash()
    fs.mount()
    until(lambda: standing(fs, id) == ("open", None))


def test_loops_that_share_a_box_keep_their_tasks_until_they_die(fs):
    join(fs, "crew", "bob")
    one, two = Loop(fs, "bob").ask(), Loop(fs, "bob")
    shared = post(fs)
    assert one.job() == shared
    direct = post(fs, "bob")
    assert two.ask().job() == direct
    fs.kill()
    fs.mount()
    assert now_or_never(fs, "bob/job") is None
    assert two.ask().job() == direct  # It may have missed the first one.
    fs.unmount()
    fs.mount()
    one.die()
    until(lambda: standing(fs, shared) == ("open", None))
    assert standing(fs, direct) == ("taken", "bob")
    fs.send("bob", f"re:{direct}", "done")
    assert standing(fs, direct) == ("done", "bob")

    assert two.ask().job() == shared
    two.die()
    until(lambda: standing(fs, shared) == ("open", None))
    with opened(fs / "bob/job", os.O_RDWR):
        pass  # It read nothing, so it is not to blame.
    until(lambda: standing(fs, shared) == ("open", None))
    with opened(fs / "bob/job", os.O_RDWR) as job:
        os.read(job, 1000)
    until(lambda: standing(fs, shared) == ("failed", None))

    again = post(fs, "bob")
    with opened(fs / "bob/job", os.O_RDWR) as job:
        assert given(os.read(job, 1000).decode()) == [again]
    assert given(cat(fs, "bob/job")) == [again]


def test_the_guard_stops_no_work_but_stops_tasks_that_bounce(fs):
    fs.configure("turn_limit = 3\n")
    join(fs, "crew", "bob")
    with refused("EDQUOT"):
        for _ in range(10):
            fs.send("bob", "alice", "ping")
            fs.send("alice", "bob", "pong")
    for _ in range(5):
        id = post(fs)
        assert pick(fs, "bob") == id
        fs.send("bob", f"re:{id}", "done")
    with refused("EDQUOT"):
        fs.send("alice", "crew", "chat\n")

    post(fs, "carol")
    for _ in range(3):
        post(fs, "alice", sender="carol")
        fs.send("bob", "bob", "Hold-Until: 1h\n\nagain")
    with refused("EDQUOT"):
        post(fs, "alice", sender="carol")
    with refused("EDQUOT"):
        fs.send("bob", "bob", "Hold-Until: 1h\n\nagain")


def test_a_halted_box_takes_nothing_until_it_is_resumed(fs):
    join(fs, "crew", "bob")
    ctl(fs, "bob", "state idle\n")
    assert fs.run("memoryfs", "halt", "bob").returncode == 0
    id = post(fs)
    with refused("EPERM"):
        pick(fs, "bob")
    assert id not in notices(fs, "bob") and now_or_never(fs, "bob/job") is None
    loop = Loop(fs, "bob").ask()
    assert fs.run("memoryfs", "resume", "bob").returncode == 0
    assert loop.job() == id
    fs.send("bob", f"fail:{id}", "no")
    assert f"{id} on crew has failed" in notices(fs, "operator")


def test_the_command_says_how_to_take_a_task_that_was_answered_from_the_board(fs):
    join(fs, "crew", "bob")
    task = fs.send("alice", "crew", "Expect: task\n\nfix the parser")

    done = fs.run("message", "--box", "bob", "reply", task, "it is fixed")

    assert done.returncode == 1
    assert f"does not hold the task {task}, which is open; `message pick {task}`" in done.stderr
    assert held(fs, "alice/inbox") == []
