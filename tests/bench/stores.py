"""Mounts that hold a lot of mail, made by writing their maildirs first."""

import json
import os
import random
import time
from contextlib import ExitStack
from itertools import count

from memoryfs.formats import maildir
from tests.bench.measure import Report, timed, wake
from tests.harness import Mount, real_model, until

BODY = "the build is red"
THREAD_LENGTH = 4
PATIENCE = 3600

WORDS = [f"{a}{b}{c}" for a in "bdfgklmnprst" for b in ("a", "ee", "o", "u") for c in "dklmnpst"]
MESSAGE = """\
From: {sender}@memoryfs.invalid
To: {box}@memoryfs.invalid
Date: {date}
Subject: {subject}
Message-ID: <{n}.{box}@memoryfs.invalid>
{parent}MIME-Version: 1.0
Content-Type: text/plain; charset=utf-8
Content-Transfer-Encoding: 8bit

About ticket{n}:
{text}
"""


def fill(fs, sender, box, size, unread=False, words=WORDS):
    """Give `box` mail from `sender`. Message number N alone holds the word `ticketN`."""
    inbox, sent = (bytes(fs.home / "boxes" / path) for path in (box, f"{sender}/.Sent"))
    for path in (inbox, sent, os.path.dirname(sent)):
        maildir.make(path)
    choose = random.Random(box).choices
    first = int(time.time()) - size - 60
    for n in range(size):
        root = n - n % THREAD_LENGTH
        raw = MESSAGE.format(
            n=n,
            sender=sender,
            box=box,
            date=time.strftime("%a, %d %b %Y %H:%M:%S +0000", time.gmtime(first + n)),
            subject=" ".join(choose(words, k=5)),
            parent=f"In-Reply-To: <{root}.{box}@memoryfs.invalid>\n" if n != root else "",
            text="\n".join(" ".join(choose(words, k=12)) for _ in range(4)),
        ).encode()
        name = maildir.unique_name((first + n) * 1_000_000, maildir.id_of(raw))
        seen = maildir.with_flags(name, {maildir.SEEN})
        with open(os.path.join(sent, seen), "wb") as file:
            file.write(raw)
        os.link(file.name, os.path.join(inbox, b"new/" + name if unread else seen))


class Store(Mount):
    """A mount, with the trials that several sections share."""

    def __init__(self, model=False):
        super().__init__(model)
        assert not model or real_model(), "this needs the model; run `memoryfs model`"
        self.numbers = count()

    def __enter__(self):
        return self  # Mounting is left to `start`, so that the maildirs can be filled first.

    def start(self, *boxes):
        """Mount, and wait until the server and the disk have nothing left to do."""
        self.mount(timeout=PATIENCE)
        for box in boxes:
            (self / box).mkdir(exist_ok=True)
        self.wait_for_index()
        os.sync()

    def backlog(self):
        return json.loads((self / ".status").read_text())["index_backlog"]

    def wait_for_index(self):
        until(lambda: not self.backlog(), PATIENCE)

    def count(self, folder):
        return int((self / folder / ".count").read_text())

    def control(self, box, line):
        (self / box / "ctl").write_text(line)

    def trial(self, *argv, expect=""):
        return lambda: timed(argv, self.env, expect)

    def sender(self, source="alice", box="bob", text=BODY):
        return "sh", "-c", f'echo "{text}" > {self / source}/outbox/{box}'

    def time_send(self, argv=None, expect=""):
        before = self.count("bob/inbox")
        seconds = timed(argv or self.sender(), self.env, expect)
        assert self.count("bob/inbox") == before + 1
        self.read_newest("bob")
        return seconds

    def time_wake(self, source="alice", box="bob", settle=0.03):
        listen = ("cat", self / box / "doorbell")
        seconds = wake(listen, self.sender(source, box), self.env, r"^\d+ unread", settle)
        self.read_newest(box)
        return seconds

    def read_newest(self, box):
        with open(self / box / "inbox/.list") as listing:
            self.control(box, f"read {listing.readline().split()[0]}")


class Bench(ExitStack, Report):
    """One run: its options, its report, and the stores that its sections share."""

    def __init__(self, rounds, large, sets=()):
        ExitStack.__init__(self)
        Report.__init__(self)
        self.rounds, self.large, self.sets = rounds, large, sets
        self._stores = {}

    def store(self, size, unread=False):
        """A mount where bob has `size` messages from alice, plus whatever trials have sent."""
        if (size, unread) not in self._stores:
            fs = self._stores[size, unread] = Store()
            self.callback(fs.close)
            print(f"(filling and indexing a box of {size:,})", flush=True)
            fill(fs, "alice", "bob", size, unread)
            fs.start()
            assert fs.count("bob/inbox") == size
            assert fs.count("bob/unread") == (size if unread else 0)
        return self._stores[size, unread]

    def flat(self, what, small, large):
        """Report whether something takes as long on the large box as on the small one."""
        detail = f"{small * 1000:.2f} ms at 100, {large * 1000:.2f} ms at {self.large:,}"
        self.row(f"{what}, large box to small", large / small, "x", most=1.25, detail=detail)
