"""What piles up in months of use: ended sessions, and a lead that has written to thousands."""

import time
import uuid
from contextlib import ExitStack
from functools import partial
from subprocess import DEVNULL

from memoryfs_cli.admin.top.survey import Survey
from memoryfs_cli.client import Mount
from tests.bench.clients import Session
from tests.bench.measure import cpu_percent, lines, medians, megabytes, ms
from tests.bench.stores import BODY, PATIENCE, Store
from tests.harness import until
from tests.support.agent import Agent
from tests.support.ended import leave_behind, watches

FEW = 10


def used_home(fs, ended):
    """Mount a home with one live session, and this many of its project that have ended."""
    fs.start("lead", "alice", "bob")
    Agent(fs).start()
    fs.unmount()
    names = leave_behind(fs, "shop", ended)
    fs.start()
    # A purge visits every resting box, as the server's slow round would, before it asks.
    fs.run("memoryfs", "purge", "--ended", "--older-than", "999d", timeout=PATIENCE)
    return names


def kilobytes(fs):
    """Give the disk that the home takes, after an unmount has emptied the databases' logs."""
    fs.unmount()
    used = int(fs.run("du", "-sk", fs.home).stdout.split()[0])
    fs.mount(timeout=PATIENCE)
    return used * 1.024


def clocked(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def time_start(session):
    """Start another conversation beside `session`, and end it again."""
    ours = {"session_id": str(uuid.uuid4())}
    seconds = session.time_hook("SessionStart", "Your mail address", source="startup", **ours)
    session.time_hook("SessionEnd", "", reason="other", **ours)
    return seconds


def time_remount(fs):
    return clocked(lambda: (fs.unmount(), fs.mount()))


def time_mount_after_kill(fs):
    fs.kill()
    return clocked(fs.mount)


def time_backup(bench, fs):
    """Back the home up, and meanwhile send to see how long that holds anyone up."""
    started, sends = time.perf_counter(), []
    backup = fs.spawn("memoryfs", "backup", fs.scratch / "backup.tar.gz", stdout=DEVNULL)
    while backup.poll() is None:
        sends.append(clocked(partial(fs.send, "alice", "bob", BODY)))
        time.sleep(0.05)
    assert backup.returncode == 0
    detail = f"the backup took {time.perf_counter() - started:.0f} s"
    bench.row("slowest send during a backup", max(sends), "s", most=1, detail=detail)


def ended(bench):
    """Everyday work beside 10 ended sessions and beside thousands; searching and purging them."""
    many = bench.large // 10
    with ExitStack() as stack:
        small, large = stores = [stack.enter_context(Store()) for _ in range(2)]
        used_home(small, FEW)
        names = used_home(large, many)

        def compare(what, trials, rounds=bench.rounds):
            few, lots = medians(rounds, *trials)
            detail = f"{ms(few)} with {FEW}, {ms(lots)} with {many:,}"
            bench.row(f"{what}, many ended to few", lots / few, "x", most=1.25, detail=detail)

        def command(fs, *words, expect=""):
            return fs.trial("message", "--box", "alice", *words, expect=expect)

        extra = watches(large) - watches(small)
        bench.row("watches for ended sessions", extra, "", most=0)
        each = (kilobytes(large) - kilobytes(small)) / (many - FEW)
        bench.row("disk for an ended session", each, "KB", most=50, detail="with one message")
        compare("remount", [partial(time_remount, fs) for fs in stores], 1 + bench.rounds // 5)
        compare("who", [fs.trial("cat", fs / "who", expect="lead") for fs in stores])
        compare("a send", [partial(fs.time_send, None) for fs in stores])
        compare("message send", [command(fs, "send", "lead", BODY) for fs in stores])
        sessions = [Session(fs) for fs in stores]
        compare("a hook", [session.time_silence for session in sessions])
        compare("a session's start", [partial(time_start, session) for session in sessions])
        compare("top", [partial(clocked, Survey(Mount(str(fs.mnt))).look) for fs in stores])

        (seconds,) = medians(3, partial(time_mount_after_kill, large))
        bench.row("mount after the server was killed", seconds, "s", most=2)

        large.wait_for_index()
        for word, hits in ("ticket7", 1), ("batch0", 100), ("green", many):
            words = "search", word, "--all-boxes", "-n", "100"
            shown = min(hits, 100) + (hits > 100)  # One more line says how many are left out.
            (seconds,) = medians(bench.rounds, command(large, *words, expect=lines(shown)))
            bench.row(f"search --all-boxes, {hits:,} found", seconds * 1000, "ms", most=200)
        assert large.count(f"{names[-1]}/search/green") == 1

        time_backup(bench, large)

        words = "memoryfs", "purge", "--ended", "--older-than", "90d", "--yes"
        seconds = large.trial(*words, expect=f"destroyed {many:,} of")()
        bench.row("purge --ended, for each box", seconds / many * 1000, "ms", most=5)


def memory_for_exchanges(fs, workers):
    """Give how much the server grows when lead exchanges a message with each of these boxes."""
    fs.configure("turn_limit = 0")  # The guard counts all the same.
    fs.start("lead", *workers)
    before = megabytes(fs.pid, "RssAnon")
    for name in workers:
        (fs / "lead/outbox" / name).write_text(BODY)
        (fs / name / "outbox/lead").write_text(BODY)
    until(lambda: fs.count("lead/inbox") == len(workers))
    return megabytes(fs.pid, "RssAnon") - before


def crowd(bench):
    """A lead that exchanges mail with thousands of boxes, and then waits for them all."""
    workers = [f"w{number}" for number in range(bench.large * 3 // 100)]
    with Store() as control:  # The catalog caches any mail, up to a limit, whoever it is for.
        for_mail = memory_for_exchanges(control, ["w0"] * len(workers))
    with Store() as fs:
        grown = memory_for_exchanges(fs, workers)
        detail = (
            f"{grown:.0f} MB with {len(workers):,} boxes, {for_mail:.0f} MB for that mail with one"
        )
        bench.row("memory for a lead's many boxes", grown - for_mail, "MB", most=20, detail=detail)

        fs.wait_for_index()
        time.sleep(2)
        bench.row("idle CPU beside them", cpu_percent(fs.pid, 10), "%", most=1)

        for name in workers:
            (fs / "lead/outbox" / name).write_text(f"Expect: reply\n\n{BODY}")
        until(lambda: fs.count("lead/waiting") == len(workers))
        started = time.perf_counter()
        done = fs.run("message", "--box", "lead", "wait", "--timeout", "1")
        seconds = time.perf_counter() - started
        assert done.returncode == 3 and done.stderr.count("\n") == 1, done.stderr
        bench.row("message wait --timeout 1 on them all", seconds, "s", most=1.5)
        bench.row("its report", len(done.stderr), "chars", most=300)
