"""Whether anything slows down as mail piles up."""

import time
from functools import partial
from itertools import pairwise

from tests.bench.measure import lines, medians, megabytes, ms, timed
from tests.bench.stores import PATIENCE, Store, fill
from tests.harness import family

# Microseconds an entry on a pyfuse3 server that does nothing else, on a two-core machine.
LS_FLOOR = 1.8
GREP_FLOOR = 150
CHANGED_BOXES = 10


def time_next(fs):
    fs.send("alice", "bob", "one more")
    return timed(["cat", fs / "bob/next"], fs.env, r"^mail: \w{10}")


def time_search(fs):
    """Each search is for another word, so that no cache can answer it."""
    fs.wait_for_index()
    return timed(["ls", fs / f"bob/search/ticket{next(fs.numbers) % 100}"], fs.env, lines(1))


EVERYDAY = {
    "send": Store.time_send,
    "send to wake": Store.time_wake,
    "newest 20": lambda fs: timed(["head", "-20", fs / "bob/inbox/.list"], fs.env, lines(20)),
    "status": lambda fs: timed(["cat", fs / "bob/status"], fs.env, "unread: "),
    "who": lambda fs: timed(["cat", fs / "who"], fs.env, "bob .* unread"),
    "next": time_next,
}


def compare(bench, stores, trials):
    for what, trial in trials.items():
        bench.flat(what, *medians(bench.rounds, *(partial(trial, fs) for fs in stores)))


def scale(bench):
    """Everyday work on a large box against a box of 100."""
    stores = bench.store(100), bench.store(bench.large)
    compare(bench, stores, EVERYDAY | {"rare-word search": time_search})


def backlog(bench):
    """The same when nothing in either box was ever read."""
    stores = bench.store(100, unread=True), bench.store(bench.large, unread=True)
    for fs in stores:
        timed(["cat", fs / "bob/doorbell"], fs.env, "unread")

    # Every `next` takes eight, which the small box cannot spare.
    def time_next_of_many(fs):
        for _ in range(7):
            fs.send("alice", "bob", "one more")
        return time_next(fs)

    compare(bench, stores, EVERYDAY | {"next": time_next_of_many})


def listing(bench):
    """The cost of an entry in `ls` and `grep -r`, less that of starting the program."""

    def per_entry(fs, command, folder, rounds):
        entries = sum(1 for _ in (fs / "bob" / folder).iterdir())
        argv = [*command, fs / "bob" / folder]
        whole = fs.trial(*argv, expect=lines(entries))
        start = fs.trial(command[0], "--version")
        seconds, overhead = medians(rounds, whole, start)
        return (seconds - overhead) / entries * 1e6

    for command, folder, floor, rounds in (
        (["ls"], "inbox", LS_FLOOR, 5),
        (["ls"], "by-thread", LS_FLOOR, 5),
        (["grep", "-rl", "^From: alice"], "inbox", GREP_FLOOR, 1),
    ):
        small = per_entry(bench.store(1000), command, folder, 3 * rounds)
        large = per_entry(bench.store(bench.large), command, folder, rounds)
        what = f"{' '.join(command[:2])} {folder}"
        detail = f"{small:.2f} µs an entry at 1,000, {large:.2f} µs at {bench.large:,}"
        bench.row(f"{what}, large box to 1,000", large / small, "x", most=1.25, detail=detail)
        bench.row(f"{what}, an entry", max(small, large), "µs", most=2 * floor)


def search(bench):
    """A search for mail that was just sent, against notmuch on an index of its own."""
    size = min(bench.large, 10_000)
    fs = bench.store(size)
    config = fs.scratch / "notmuch-config"
    (fs.scratch / "index").mkdir()
    config.write_text(f"[database]\npath={fs.scratch}/index\nmail_root={fs.home}/boxes/bob\n")
    notmuch = ["notmuch", f"--config={config}"]
    timed([*notmuch, "new"], fs.env)

    def ours():
        word = f"fresh{next(fs.numbers)}"
        fs.send("alice", "bob", word)
        seconds = timed(["ls", fs / "bob/search" / word], fs.env, lines(1))
        fs.read_newest("bob")
        return seconds

    theirs = fs.trial(*notmuch, "search", "ticket7", expect=lines(1))
    mine, floor = medians(bench.rounds, ours, theirs)
    detail = f"ours {ms(mine)}, notmuch {ms(floor)}, on {size:,} messages"
    bench.row("search after a send, time to notmuch", mine / floor, "x", most=2, detail=detail)


def million(bench):
    """Mounting 1,000 boxes that hold ten times the large box. It takes about half an hour."""
    boxes = [f"box{n}" for n in range(1000)]
    sizes = dict.fromkeys(boxes, bench.large * 9 // 1000)
    sizes["box0"] += bench.large
    fs = bench.enter_context(Store())
    for sender, box in pairwise([boxes[-1], *boxes]):
        fill(fs, sender, box, sizes[box])
    fs.mount(timeout=PATIENCE)  # Indexing would take an hour, so it goes on behind the trials.
    peak = megabytes(fs.pid, "VmHWM")
    fs.unmount()

    def time_mount(expect):
        started = time.perf_counter()
        fs.mount(timeout=PATIENCE)
        timed(["head", "-1", fs / "box0/inbox/.list"], fs.env, expect)
        return time.perf_counter() - started

    bench.row(f"remount with {sum(sizes.values()):,} messages", time_mount(lines(1)), "s", most=2)
    for box in boxes[:CHANGED_BOXES]:
        fs.send(boxes[-1], box, "just before the crash")
        sizes[box] += 1
    fs.kill()
    seconds = time_mount("just before the crash")
    detail = f"{CHANGED_BOXES} boxes had new mail, among them the large one and its sender"
    bench.row("mount after the server was killed", seconds, "s", most=2, detail=detail)

    assert {box: fs.count(f"{box}/inbox") for box in boxes} == sizes
    timed(["cat", fs / "who"], fs.env, lines(len(boxes)))
    total = sum(map(megabytes, family(fs.pid)))
    detail = f"{total:.0f} MB with its children, {peak:.0f} MB at the peak of the first scan"
    bench.row("server memory", megabytes(fs.pid), "MB", most=150, detail=detail)
