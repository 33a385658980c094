"""Fifty boxes with every kind of traffic. The server's memory and descriptors must stay flat."""

import contextlib
import os
import random
import select
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

import click

from tests.crash.make_home import WITH_ATTACHMENT
from tests.crash.tools import control, descendants
from tests.harness import Mount
from tests.support.tools import cat, drain, given, opened, outside_mail, refused

BOXES = [f"box{number}" for number in range(50)]
SAMPLES = 30
AGENTS = 3
CATALOG_CACHE_MIB = 32  # SQLite fills this as the mail grows, and then stops.
MEMORY_SLACK_MIB = 8


class Agent:
    """Each action works on one of this agent's own boxes, so that it knows what to expect."""

    def __init__(self, fs, number):
        self.fs, self.dice, self.own = fs, random.Random(number), BOXES[number::AGENTS]
        self.done = Counter()

    def run(self, over):
        while not over.wait(0.005):
            (action,) = self.dice.choices(list(WEIGHTS), list(WEIGHTS.values()))
            action(self, self.dice.choice(self.own))
            self.done[action.__name__] += 1

    def peer(self, box):
        return self.dice.choice([other for other in BOXES if other != box])

    def send(self, box):
        head = self.dice.choice(["", "Expect: reply\n", "Priority: interrupt\n", "Tags: ci\n"])
        return self.fs.send(box, self.peer(box), f"{head}word{self.dice.randrange(1000)}\n")

    def send_to_a_group(self, box):
        (self.fs / box / "outbox/group").write_text("to everyone in it\n")

    def send_large(self, box):
        self.fs.send(box, self.peer(box), "a line of a log\n" * 30_000)

    def send_attachment(self, box):
        id = self.fs.send(box, "m.eml", WITH_ATTACHMENT.replace("bob", self.peer(box)))
        assert (self.fs / box / "by-id" / id / "parts/build.log").read_bytes()

    def send_a_draft(self, box):
        (self.fs / box / "drafts/plan").write_text("a plan\n")
        (self.fs / box / "drafts/plan").rename(self.fs / box / "outbox" / self.peer(box))

    def correct(self, box):
        id = self.fs.send(box, f"fix:{self.send(box)}", "better\n")
        control(self.fs, box, f"withdraw {id}")

    def mistype(self, box):
        with refused("ENXIO"):
            self.fs.send(box, f"nobody{self.dice.random()}", "text")

    def get_outside_mail(self, box):
        self.fs.drop(box, outside_mail())

    def read_and_answer(self, box):
        for id in given(cat(self.fs, f"{box}/next"))[:1]:
            control(self.fs, box, f"tag +seen {id}\narchive {id}")
            if "(external)" not in cat(self.fs, f"{box}/by-id/{id}/message")[:100]:
                self.fs.send(box, f"re:{id}", "an answer\n")

    def listen_and_give_up(self, box):
        for name in ("doorbell", "take", "changed"):
            with opened(self.fs / box / name, os.O_RDWR * (name == "take") | os.O_NONBLOCK) as fd:
                if select.select([fd], [], [], 0.002)[0]:
                    with contextlib.suppress(BlockingIOError):
                        drain(fd)

    def kill_a_listener(self, box):
        self.fs.run("timeout", "0.05", "cat", self.fs / box / "changed")

    def look(self, box):
        for name in ("who", "status", "events", "errors", "receipts", "inbox/.list", "owed/.json"):
            cat(self.fs, f"{box}/{name}")
        for name in ("unread", "by-thread", "waiting"):
            os.listdir(self.fs / box / name)

    def search(self, box):
        os.listdir(self.fs / box / f"search/word{self.dice.randrange(1000)}")

    def keep_a_note(self, box):
        (self.fs / box / "memory/notes.md").write_text(f"{self.dice.random()}\n")

    def join_or_leave(self, box):
        file = self.fs / "group/members" / box
        if file.exists():
            file.unlink()
        elif self.dice.random() < 0.2:
            file.touch()

    def come_and_go(self, box):
        name = f"{box}-{self.dice.randrange(10**12)}"
        (self.fs / name).mkdir()
        control(self.fs, name, "state busy\nstate idle")
        (self.fs / name).rmdir()


WEIGHTS = {
    **dict.fromkeys((Agent.send, Agent.read_and_answer), 100),
    **dict.fromkeys((Agent.send_a_draft, Agent.correct, Agent.mistype, Agent.keep_a_note), 15),
    **dict.fromkeys((Agent.get_outside_mail, Agent.listen_and_give_up, Agent.search), 15),
    **dict.fromkeys((Agent.send_to_a_group, Agent.send_attachment, Agent.look), 8),
    **dict.fromkeys((Agent.join_or_leave, Agent.come_and_go), 8),
    **dict.fromkeys((Agent.send_large, Agent.kill_a_listener), 1),
}


def sample(fs, pid):
    status = dict(line.split(":") for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    catalog = sum(path.stat().st_size for path in fs.home.glob("cache/catalog.db")) / 2**20
    resident = int(status["RssAnon"].split()[0]) / 1024
    return {
        "MiB": resident,
        "MiB less cache": resident - min(catalog, CATALOG_CACHE_MIB),
        "descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        "threads": int(status["Threads"]),
        "processes": len(descendants(pid)),
    }


def growth(samples, key):
    """From the middle third to the last; the first is for warming up."""
    values = [each[key] for each in samples]
    third = len(values) // 3
    return median(values[-third:]) - median(values[third:-third])


@click.command()
@click.option("--minutes", default=10.0, show_default=True, help="How long the traffic lasts.")
def main(minutes):
    """Run the soak. Exits 1 if anything grows, fails or is logged."""
    with Mount() as fs, ThreadPoolExecutor(AGENTS) as pool:
        fs.configure("turn_limit = 0")
        for box in (*BOXES, "group"):
            (fs / box).mkdir()
        agents, over, samples = [Agent(fs, n) for n in range(AGENTS)], threading.Event(), []
        running = [pool.submit(agent.run, over) for agent in agents]
        try:
            while len(samples) < SAMPLES and not any(each.done() for each in running):
                time.sleep(60 * minutes / SAMPLES)
                samples.append(sample(fs, fs.pid))
                click.echo("  ".join(f"{key} {value:.0f}" for key, value in samples[-1].items()))
        finally:
            over.set()
        for each in running:
            each.result()
        done = sum((agent.done for agent in agents), Counter())
        click.echo(f"{done.total()} actions of {len(done)} kinds; {cat(fs, '.status').strip()}")
        fs.verify()
    allowed = {"MiB less cache": MEMORY_SLACK_MIB, "descriptors": 8, "threads": 4, "processes": 2}
    grown = [key for key, most in allowed.items() if growth(samples, key) > most]
    click.echo("growth: " + ", ".join(f"{key} {growth(samples, key):+.1f}" for key in allowed))
    sys.exit(f"not flat: {', '.join(grown)}" if grown else 0)


if __name__ == "__main__":
    main()
