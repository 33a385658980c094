"""Against hcom, the fastest agent mailbox known, and mblaze, which is a bare maildir."""

import os
import shlex
import subprocess
import sys
import time

from tests.bench.measure import Process, lines, medians, ms, timed, wake
from tests.bench.stores import BODY, Store
from tests.harness import BIN

SENDERS = 4
BURST = 50
SETTLE = 0.05
OUTSIDE = "BENCH_OUTER_NAMESPACE"


def isolate():
    """Start again in a network namespace with only loopback, where hcom can reach nothing."""
    namespace = os.readlink("/proc/self/ns/net")
    if os.environ.get(OUTSIDE, namespace) == namespace:
        unprivileged = ["--map-root-user", "--mount"] if os.geteuid() else []
        argv = ["unshare", "--net", *unprivileged, *sys.orig_argv]
        os.execvpe("unshare", argv, os.environ | {OUTSIDE: namespace})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)


class Hcom:
    def __init__(self, folder):
        flags = folder / ".hcom/.tmp/flags"
        flags.mkdir(parents=True)
        (flags / "update_check").touch()
        (folder / "body").write_text(BODY)
        self.env = {"HOME": str(folder)}
        self.send = self.argv(f"send @bob --name alice --quiet --file {folder}/body")
        for command in ("start --as", "listen 1 --name"):
            for name in ("alice", "bob"):
                timed(self.argv(f"{command} {name}"), self.env)

    def argv(self, words):
        return [BIN / "hcom", *words.split()]

    def time_wake(self):
        return wake(self.argv("listen 10 --name bob --json"), self.send, self.env, BODY, SETTLE)

    def time_list(self, limit, expected=None):
        argv = self.argv(f"events --type message --mention bob --last {limit}")
        return timed(argv, self.env, lines(expected or limit))


class Mblaze:
    def __init__(self, folder):
        self.maildir, self.letter = folder / "maildir", folder / "letter"
        self.env = {"HOME": str(folder), "PATH": os.environ["PATH"], "MBLAZE_PAGER": ""}
        self.send = ["mdeliver", self.maildir]
        timed(["mmkdir", self.maildir], self.env)
        self.letter.write_text(f"From: alice\nTo: bob\nSubject: {BODY}\n\n{BODY}\n")

    def time_send(self):
        return timed(self.send, self.env, stdin=self.letter)

    def time_list(self, limit):
        script = f"mlist {self.maildir} | head -{limit} | mscan 2> /dev/null"
        return timed(["sh", "-c", script], self.env, lines(limit))


def burst(argv, env, stdin=os.devnull):
    """The seconds a send when several shells each start one sender after another."""
    command = f"{shlex.join(map(str, argv))} < {stdin} || exit\n"
    started = time.perf_counter()
    shells = [Process(["/bin/sh", "-c", command * BURST], env) for _ in range(SENDERS)]
    return (max(shell.finish() for shell in shells) - started) / (SENDERS * BURST)


def peers(bench):
    """Plain files against hcom and mblaze."""

    def row(what, goal, ours, theirs, floor=None, show=ms):
        detail = f"ours {show(ours)}, hcom {show(theirs)}"
        detail += f", mblaze {show(floor)}" if floor else ""
        bench.row(f"{what}, speed to hcom", theirs / ours, "x", least=goal, detail=detail)

    with Store() as fs:
        fs.start("alice", "bob")
        hcom, mblaze = Hcom(fs.scratch), Mblaze(fs.scratch)
        rounds = 3 * bench.rounds

        # First, while hcom's listener has no backlog to return at once.
        waking = medians(rounds, lambda: fs.time_wake(settle=SETTLE), hcom.time_wake)
        row("send to wake", 2, *waking)

        certain = f'exec 3<> {fs / "alice/outbox/bob"}; echo "{BODY}" >&3; read id <&3; echo $id'
        plain, durable, *others = medians(
            rounds,
            fs.time_send,
            lambda: fs.time_send(["sh", "-c", certain], expect=r"^\w{10}\n"),
            lambda: timed(hcom.send, hcom.env),
            mblaze.time_send,
        )
        row("send", 4.5, plain, *others)
        row("send that waits for the disk", 2, durable, *others)

        bursts = 1000 // (SENDERS * BURST)
        crowded = medians(
            bursts,
            lambda: burst(fs.sender(), fs.env),
            lambda: burst(hcom.send, hcom.env),
            lambda: burst(mblaze.send, mblaze.env, mblaze.letter),
        )
        row("four senders", 2.5, *crowded, show=lambda seconds: f"{1 / seconds:,.0f} a second")

        assert fs.count("bob/inbox") == 3 * rounds + 1000
        assert len(os.listdir(mblaze.maildir / "new")) == rounds + 1000
        hcom.time_list(1_000_000, expected=2 * rounds + 1000)

        fs.wait_for_index()
        for limit, goal in ((20, 3), (1000, 6)):
            listing = medians(
                rounds,
                fs.trial("head", f"-{limit}", fs / "bob/inbox/.list", expect=lines(limit)),
                lambda limit=limit: hcom.time_list(limit),
                lambda limit=limit: mblaze.time_list(limit),
            )
            row(f"newest {limit:,}", goal, *listing)
