"""What recall costs: the time of a question and of a hint, indexing, and memory."""

import os
import random
import statistics
import sys
import time
from functools import partial
from itertools import cycle

from memoryfs.search.recall.child import IDLE_SECONDS
from tests.bench.mcp_tools import Server
from tests.bench.measure import medians, megabytes, ms, timed
from tests.bench.recall_sets import OWN_SET, Project, load
from tests.bench.stores import Store, fill
from tests.harness import until
from tests.support.recall import process_of

(CORPUS,) = load(OWN_SET)["corpora"]
QUESTIONS = [query["text"] for query in CORPUS["queries"]]
# With repeats, so that a random choice has common and rare words as real text does.
WORDS = [word for text in CORPUS["docs"].values() for word in text.split() if word.isalpha()]
PASSAGE_WORDS = 50  # Two such lines do not fit in one passage.
REPORT_WORDS = 120
PROCESSES = ("Embedder", "Ranker", "Writer")
FIVE_HITS = r"\A(/.+\n  .+\n){5}\Z"


def percentile(times, rank):
    return statistics.quantiles(times, n=100, method="inclusive")[rank - 1]


def lines_of_words(choose, lines, words):
    return "".join(" ".join(choose(WORDS, k=words)) + "\n" for _ in range(lines))


def time_cat(bench, fs, folder, passages, most):
    questions = cycle(QUESTIONS)

    def trial():
        name = next(questions).replace("/", "%2F")
        return timed(["cat", fs / folder / name], fs.env, FIVE_HITS)

    trial()  # Loads the model and the vectors.
    (seconds,) = medians(3 * bench.rounds, trial)
    bench.row(f"cat recall/, {passages:,} passages", seconds * 1000, "ms", most=most)


def time_clients(bench, fs, project):
    """Time the command in a session, and the MCP tool."""
    questions = cycle(QUESTIONS)
    env = fs.env | project.variables
    command, floor = medians(
        bench.rounds,
        lambda: timed(["memory", "recall", next(questions)], env, FIVE_HITS),
        fs.trial(sys.executable, "-c", "import click"),
    )
    detail = f"{ms(command)} in all"
    bench.row(
        "memory recall, beyond click's start",
        (command - floor) * 1000,
        "ms",
        most=20,
        detail=detail,
    )
    (fs / "bob").mkdir()
    (fs / project.name / "members/bob").touch()
    server = Server(fs)

    def time_tool():
        started = time.perf_counter()
        result = server.ask("tools/call", name="recall", arguments={"question": next(questions)})
        seconds = time.perf_counter() - started
        assert result["content"][0]["text"].count("note by") == 5, result
        return seconds

    (seconds,) = medians(bench.rounds, time_tool)
    bench.row("MCP recall", seconds * 1000, "ms", most=20)
    server.process.communicate()


def recall(bench):
    """Questions, hints and memory, with a tenth of `--large` passages in a project's notes."""
    passages = bench.large // 10
    choose = random.Random(0).choices
    with Store(model=True) as fs:
        fs.start("alice")
        project = Project(fs, "shop")
        for number in range(passages // 10):
            project.add(f"note{number}.md", lines_of_words(choose, 10, PASSAGE_WORDS))
        fs.wait_for_index()
        time_cat(bench, fs, f"{project.agent.box}/recall", passages, most=20)

        long_prompts = [lines_of_words(choose, 4, PASSAGE_WORDS) for _ in range(bench.rounds)]
        times = [project.prompt(text)[0] for text in QUESTIONS[: 3 * bench.rounds] + long_prompts]
        detail = f"median {ms(statistics.median(times))}; a quarter have 200 words"
        bench.row(
            "p95 prompt hook with hints", percentile(times, 95) * 1000, "ms", most=50, detail=detail
        )
        time_clients(bench, fs, project)

        sizes = {name: megabytes(pid) for name in PROCESSES if (pid := process_of(fs, name))}
        detail = ", ".join(f"{name} {size:.0f}" for name, size in sizes.items())
        detail += f", the server {megabytes(fs.pid):.0f}"
        bench.row("memory of the model's process", sizes["Embedder"], "MB", most=150, detail=detail)


def recall_large(bench):
    """A question in a box of `--large` messages, each one passage."""
    with Store(model=True) as fs:
        fill(fs, "alice", "bob", bench.large, words=WORDS)
        fs.start()
        time_cat(bench, fs, "bob/recall", bench.large, most=60)


def indexing(bench):
    """Indexing reports by meaning, and pages between two other boxes meanwhile."""
    reports = bench.large // 25
    choose = random.Random(0).choices
    with Store(model=True) as fs:
        fs.configure('recall_model = "none"')  # So that the words are indexed beforehand.
        fs.start("alice", "bob", "dave", "erin")
        for _ in range(reports):
            (fs / "alice/outbox/bob").write_text(lines_of_words(choose, 8, REPORT_WORDS // 8))
        fs.wait_for_index()
        page = partial(fs.time_wake, "dave", "erin", settle=0.015)
        quiet = [page() for _ in range(bench.rounds)]

        fs.configure("")
        started = time.perf_counter()
        until(fs.backlog)
        model = until(lambda: process_of(fs, "Embedder"))
        waiting = fs.backlog()
        while (left := fs.backlog()) > waiting / 2:
            time.sleep(0.2)
        rate = reports * (1 - left / waiting) / (time.perf_counter() - started)
        niceness = os.getpriority(os.PRIO_PROCESS, model)
        detail = f"of {REPORT_WORDS} words each, at niceness {niceness}"
        bench.row("reports indexed by meaning", rate, "/s", least=50, detail=detail)

        times = []
        while len(times) < bench.rounds and left:
            times.append(page())
            # Indexing pauses for mail, so the next page waits until it has gone on.
            time.sleep(0.8)
            paused_at = fs.backlog()
            while (left := fs.backlog()) >= max(paused_at - 2, 1):
                time.sleep(0.05)
        detail = f"median of {len(times)}: {ms(statistics.median(times))}"
        detail += f"; {ms(statistics.median(quiet))} when quiet"
        bench.row("slowest page meanwhile", max(times) * 1000, "ms", most=10, detail=detail)


def recall_idle(bench):
    """Whether recall's processes go when nothing is asked."""
    with Store(model=True) as fs:
        fs.start("alice", "bob")
        fs.send("alice", "bob", QUESTIONS[0])
        fs.wait_for_index()
        timed(["cat", fs / "bob/recall" / QUESTIONS[0]], fs.env, "mail from")
        assert process_of(fs, "Embedder")
        time.sleep(IDLE_SECONDS + 5)
        what = f"recall's processes after {IDLE_SECONDS} s idle"
        bench.row(what, sum(bool(process_of(fs, name)) for name in PROCESSES), "", most=0)
