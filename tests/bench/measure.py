"""Timing whole processes, and printing each figure beside its goal.

A *trial* is a function that does one piece of work, checks that it was done, and returns
the seconds that it took.
"""

import os
import re
import shutil
import statistics
import time
from pathlib import Path

from tests.harness import family

TICKS = os.sysconf("SC_CLK_TCK")


class Process:
    """A program started with less overhead than `subprocess` has, which would blur the ratios."""

    def __init__(self, argv, env, stdin=os.devnull):
        self.argv = [str(word) for word in argv]
        program = shutil.which(self.argv[0], path=env.get("PATH"))
        self.pipe, sink = os.pipe()
        self._output = b""
        files = [(os.POSIX_SPAWN_OPEN, 0, stdin, os.O_RDONLY, 0)]
        files += [(os.POSIX_SPAWN_DUP2, sink, fd) for fd in (1, 2)]
        self.started = time.perf_counter()
        self.pid = os.posix_spawn(program, self.argv, env, file_actions=files)
        os.close(sink)

    def await_line(self, pattern):
        """Return the time at which a whole line that matches could be read."""
        while not re.search(f"(?:{pattern}).*\n".encode(), self._output, re.MULTILINE):
            chunk = os.read(self.pipe, 1 << 20)
            assert chunk, f"{self.argv} ended without its line: {self._output[-500:]!r}"
            self._output += chunk
            read_at = time.perf_counter()
        return read_at

    def finish(self, expect=""):
        """Wait for the end and return its time. `expect` is a regex or a test of the output."""
        chunks = [self._output, *iter(lambda: os.read(self.pipe, 1 << 20), b"")]
        _, status = os.waitpid(self.pid, 0)
        ended = time.perf_counter()
        os.close(self.pipe)
        text = b"".join(chunks).decode()
        done = expect(text) if callable(expect) else re.search(expect, text)
        assert status == 0, f"{self.argv} failed: {text[-500:]}"
        assert done, f"{self.argv} did not do its work: {text[-500:]!r}"
        return ended


def timed(argv, env, expect="", stdin=os.devnull):
    process = Process(argv, env, stdin)
    return process.finish(expect) - process.started


def wake(listen, send, env, expect, settle):
    """From the start of a sender until the line of a listener that was waiting can be read."""
    listener = Process(listen, env)
    time.sleep(settle)
    sender = Process(send, env)
    ended = listener.await_line(expect)
    listener.finish()
    sender.finish()
    return ended - sender.started


def lines(count):
    return lambda text: text.count("\n") == count


def medians(rounds, *trials):
    """Take turns, so that whatever else the machine is doing slows all trials alike."""
    samples = [[] for _ in trials]
    for start in range(rounds):
        for offset in range(len(trials)):
            index = (start + offset) % len(trials)
            samples[index].append(trials[index]())
    return [statistics.median(times) for times in samples]


def cpu_percent(pid, seconds):
    """The share of one core that a process and its children use from now on."""

    def used():
        stats = (Path(f"/proc/{member}/stat").read_text() for member in family(pid))
        return (
            sum(int(n) for stat in stats for n in stat.rpartition(") ")[2].split()[11:15]) / TICKS
        )

    before = used()
    time.sleep(seconds)
    return 100 * (used() - before) / seconds


def megabytes(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1000


def ms(seconds):
    return f"{seconds * 1000:.2f} ms"


class Report:
    def __init__(self):
        self.verdicts = []

    def row(self, what, figure, unit, *, least=None, most=None, detail=""):
        met = figure >= least if most is None else figure <= most
        goal = f">= {least:g}" if most is None else f"<= {most:g}"
        self.verdicts.append(met)
        verdict = "met" if met else "MISSED"
        print(f"{what:<42}{figure:>9.2f} {unit:<5} {goal:<8} {verdict:<7}{detail}", flush=True)
