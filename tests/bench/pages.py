"""How soon a page comes when many listen, or while the server is busy elsewhere."""

import os
import statistics
import subprocess
import time

from tests.bench.measure import Process, cpu_percent, medians, ms
from tests.bench.stores import Store
from tests.harness import kill_group, until
from tests.support.tools import cat, join, who

MIB = 1 << 20


def listen(fs, boxes):
    """Start `cat doorbell` for each of these and return once they all wait."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    processes = [fs.spawn("cat", fs / box / "doorbell", **pipes) for box in boxes]
    until(lambda: sum(row["listening"] for row in who(fs).values()) == len(boxes), 60)
    time.sleep(0.2)
    return processes


def fanout(bench):
    """One message to 200 boxes, each with a listener."""
    boxes = [f"w{n}" for n in range(200)]

    def page_all():
        listeners = listen(fs, boxes)
        sender = Process(fs.sender(box="team"), fs.env)
        pages = [listener.stdout.readline() for listener in listeners]
        seconds = time.perf_counter() - sender.started
        sender.finish()
        assert all(b"unread" in page for page in pages)
        for listener in listeners:
            listener.communicate()
        return seconds

    with Store() as fs:
        fs.start("alice", *boxes)
        join(fs, "team", *boxes)
        (seconds,) = medians(5, page_all)
    bench.row("all of 200 boxes paged", seconds * 1000, "ms", most=100)


def idle(bench):
    """500 readers that wait on doorbells."""

    def time_kill():
        victim = readers.pop()
        started = time.perf_counter()
        victim.terminate()
        victim.wait()
        seconds = time.perf_counter() - started
        time.sleep(seconds / 3)  # Or every signal would come at the same point of a period.
        return seconds

    boxes = [f"w{n}" for n in range(50)]
    with Store() as fs, Store() as quiet:
        fs.start("alice", "bob", *boxes)
        quiet.start("alice", "bob")
        readers = listen(fs, boxes * 10)
        bench.row("CPU with 500 idle readers", cpu_percent(fs.pid, 5), "%", most=5)
        crowded, alone = medians(bench.rounds, fs.time_wake, quiet.time_wake)
        detail = f"{ms(crowded)} with them, {ms(alone)} without"
        bench.row("send to wake beside them", crowded / alone, "x", most=1.25, detail=detail)
        slowest = max(time_kill() for _ in range(20))
        bench.row("slowest of 20 to die of a signal", slowest * 1000, "ms", most=100)


def load(bench):
    """A page between two small boxes while a large one is listed, reindexed or flooded."""
    fs = bench.store(bench.large)
    for box in ("dave", "erin"):
        (fs / box).mkdir(exist_ok=True)
    for what, command in {
        "listed": "ls bob/inbox",
        "reindexed": "cd /; memoryfs reindex",
        "flooded": "echo flood > alice/outbox/bob",
    }.items():
        script = f"while :; do {command} || exit; done > /dev/null"
        noise = fs.spawn("timeout", "600", "sh", "-c", script, cwd=fs.mnt)
        time.sleep(0.5)
        times = [fs.time_wake("dave", "erin", settle=0.015) for _ in range(10 * bench.rounds)]
        assert noise.poll() is None, f"`{command}` failed"
        kill_group(noise)
        p99 = statistics.quantiles(times, n=100, method="inclusive")[-1]
        detail = f"median {ms(statistics.median(times))}"
        bench.row(f"p99 page while another box is {what}", p99 * 1000, "ms", most=10, detail=detail)
        if what == "reindexed":
            fs.wait_for_index()


def bulk(bench):
    """Pages, one straight after another, while a message of 32 MiB is sent and then read."""

    def time_page():
        started = time.perf_counter()
        (fs / "dave/outbox/erin").write_text("ping")
        assert "unread" in cat(fs, "erin/doorbell")
        seconds = time.perf_counter() - started
        time.sleep(0.002)
        return seconds

    with Store() as fs:
        fs.start("alice", "bob", "dave", "erin")
        for kind, data in {
            "text": (b"x" * 63 + b"\n") * (32 * MIB // 64),
            "bytes": os.urandom(32 * MIB),
        }.items():
            (fs.scratch / kind).write_bytes(data)
            os.sync()
            script = f"exec 3<> alice/outbox/bob; cat {fs.scratch / kind} >&3; read id <&3"
            script += "; cat bob/next bob/by-id/$id/message > /dev/null"
            sender = fs.spawn("sh", "-ec", script, cwd=fs.mnt)
            times = []
            while sender.poll() is None:
                times.append(time_page())
            assert sender.returncode == 0
            what, detail = f"slowest page during 32 MiB of {kind}", f"of {len(times)} pages"
            bench.row(what, max(times) * 1000, "ms", most=50, detail=detail)
        assert fs.count("bob/inbox") == 2
