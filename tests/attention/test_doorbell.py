"""The doorbell: when it rings, what it says, and how its readers wait and die."""

import os
import select
import signal
import subprocess
import sys

import pytest

from tests.harness import until
from tests.support.tools import (
    cat,
    ctl,
    drain,
    held,
    join,
    opened,
    output,
    reader,
    refused,
    ring,
    status,
    waits,
)

URGENT = "Priority: interrupt\n\nstop"


def listening(fs, box="bob"):
    return status(fs, box)["listening"]


def test_every_blocked_reader_gets_the_line(fs):
    join(fs, "ops", "bob")
    ctl(fs, "bob", "state snoozed")
    listeners = [reader(fs, "bob/doorbell") for _ in range(3)]
    fs.send("alice", "bob", "Subject: secret\n\ntext")
    fs.send("carol", "ops", URGENT)
    assert listening(fs) == 3
    ctl(fs, "bob", "state auto")
    line = f"2 unread (1 interrupt) for bob, ops: cat {fs / 'bob/next'}\n"
    assert [output(listener) for listener in listeners] == [line] * 3
    assert len(held(fs, "bob/unread")) == 2
    assert ring(fs, "bob") is None


def test_mail_that_came_between_listeners_rings_once(fs):
    assert ring(fs, "bob") is None
    for count in (1, 2):
        fs.send("alice", "bob", "nobody listens")
        fs.sh(": < bob/doorbell; cat bob/status; stat -L bob/doorbell")
        assert ring(fs, "bob").startswith(f"{count} unread")
        assert ring(fs, "bob") is None
    fs.unmount()
    fs.mount()
    assert ring(fs, "bob").startswith("2 unread")


def test_what_never_rings(fs):
    fs.send("alice", "bob", "Priority: low\n\nwhenever")
    ctl(fs, "bob", f"read {fs.send('alice', 'bob', 'seen already')}")
    assert ring(fs, "bob") is ring(fs, "alice") is None
    for state in ("snoozed", "archived"):
        ctl(fs, "bob", f"state {state}")
        fs.send("alice", "bob", URGENT)
        assert ring(fs, "bob") is None
    ctl(fs, "bob", "state snoozed 1")
    assert cat(fs, "bob/doorbell").startswith("3 unread (2 interrupt")


def test_a_busy_box_rings_for_interrupts_and_old_mail(fs):
    ctl(fs, "bob", "state busy")
    fs.send("alice", "bob", "comes with the next tool call")
    assert ring(fs, "bob") is None
    assert "busy" in status(fs, "bob")["why"]
    for _ in range(2):
        fs.send("alice", "bob", URGENT)
        assert ring(fs, "bob")
    cat(fs, "bob/next")

    ctl(fs, "bob", "set page_age_seconds 0.2")
    fs.send("carol", "bob", "grows old")
    assert cat(fs, "bob/doorbell")
    ctl(fs, "bob", "set page_age_seconds 0")
    fs.send("carol", "bob", "within the burst")
    assert ring(fs, "bob") is None
    listener = reader(fs, "bob/doorbell")
    ctl(fs, "bob", "state idle")
    assert output(listener).startswith("2 unread")


def test_a_reminder_is_one_ring_however_much_is_unread(fs):
    for n in range(30):
        fs.send("alice", "bob", f"job {n}")
    assert ring(fs, "bob")
    ctl(fs, "bob", "set remind_minutes 0.02")
    assert cat(fs, "bob/doorbell").startswith("30 unread")
    ctl(fs, "bob", "set remind_minutes 60")
    assert ring(fs, "bob") is None


def test_poll_and_nonblocking_reads(fs):
    question = fs.send("bob", "alice", "Expect: reply\n\nwell?")
    for name in ("doorbell", "changed", "take", "job", f"by-id/{question}/answer"):
        cat(fs, "bob/next")
        target = f"re:{question}" if "answer" in name else "bob"
        with opened(fs / "bob" / name, os.O_RDONLY | os.O_NONBLOCK) as fd:
            poller = select.poll()
            poller.register(fd, select.POLLIN)
            assert not poller.poll(20), name
            with refused("EAGAIN"):
                os.read(fd, 100)
            fs.spawn("sh", "-c", f"sleep 0.05; echo hi > alice/outbox/{target}", cwd=fs.mnt)
            assert poller.poll(10_000), name
            assert drain(fd), name


def test_a_signal_ends_a_blocked_read(fs):
    question = fs.send("bob", "alice", "Expect: reply\n\nwell?")
    for name in ("doorbell", "take", "changed", f"by-id/{question}/answer"):
        for number in (signal.SIGTERM, signal.SIGKILL):
            process = reader(fs, f"bob/{name}")
            process.send_signal(number)
            assert process.wait(10) == -number
    for shell in ("bash", "dash"):
        for script in ("timeout 0.2 cat bob/doorbell", "timeout 0.2 cat < bob/doorbell"):
            assert fs.run(shell, "-c", script, cwd=fs.mnt, timeout=10).returncode == 124
    until(lambda: listening(fs) == 0)


def test_a_signal_reaches_a_reader_in_a_thread_or_with_a_handler(fs):
    in_thread = "threading.Thread(target=lambda: open(sys.argv[1]).read()).start()"
    with_handler = "signal.signal(15, lambda *_: sys.exit(7)); open(sys.argv[1]).read()"
    for code, result in ((in_thread, -signal.SIGTERM), (with_handler, 7)):
        command = (sys.executable, "-c", f"import signal, sys, threading; {code}")
        process = reader(fs, "bob/doorbell", command)
        process.terminate()
        assert process.wait(10) == result


def test_a_reader_waits_on_through_harmless_signals(fs):
    listeners = [reader(fs, f"bob/{name}") for name in ("doorbell", "take")]
    for listener in listeners:
        listener.send_signal(signal.SIGWINCH)
        listener.send_signal(signal.SIGSTOP)
        os.waitpid(listener.pid, os.WUNTRACED)
        listener.send_signal(signal.SIGCONT)
        until(lambda listener=listener: waits(listener))
    fs.send("alice", "bob", "one for the taker")
    fs.send("alice", "bob", "one that stays unread")
    assert "unread for bob" in output(listeners[0])
    assert "one for the taker" in output(listeners[1])


def test_a_killed_reader_swallows_neither_a_ring_nor_mail(fs):
    for name in ("doorbell", "take") * 10:
        process = reader(fs, f"bob/{name}")
        process.kill()
        id = fs.send("alice", "bob", "just after the kill")
        process.wait(10)
        assert ring(fs, "bob"), name
        assert held(fs, "bob/unread") == [id]
        assert id in cat(fs, "bob/next")


def test_stop_ends_the_listeners_of_one_box(fs):
    listeners = [reader(fs, f"bob/{name}") for name in ("doorbell", "take", "job")]
    bystander = reader(fs, "carol/doorbell")
    ctl(fs, "bob", "stop")
    for listener in listeners:
        assert "canceled" in listener.communicate(timeout=10)[1]
    fs.send("alice", "bob,carol", "life goes on")
    assert output(bystander)
    assert ring(fs, "bob")


@pytest.mark.parametrize("end", ["unmount", "kill"])
def test_a_lost_mount_never_reads_as_no_mail(fs, end):
    question = fs.send("bob", "alice", "Expect: reply\n\nwell?")
    names = ("doorbell", "take", f"by-id/{question}/answer")
    listeners = [reader(fs, f"bob/{name}") for name in names]
    getattr(fs, end)()
    for listener in listeners:
        assert listener.wait(10) == 1


def test_500_blocked_readers_hold_up_nobody_and_can_each_be_killed(fs):
    def crowd(box):
        quiet = {"stdout": subprocess.DEVNULL}
        processes = [fs.spawn("cat", fs / box / "doorbell", **quiet) for _ in range(250)]
        until(lambda: listening(fs, box) == 250, 30)
        return processes

    doomed, patient = crowd("bob"), crowd("carol")
    listener = reader(fs, "alice/doorbell")
    id = fs.send("bob", "alice", "still flowing")
    assert output(listener)
    assert id in cat(fs, "alice/next")

    for count, process in enumerate(doomed):
        process.send_signal((signal.SIGTERM, signal.SIGKILL)[count % 2])
    assert {process.wait(30) for process in doomed} == {-signal.SIGTERM, -signal.SIGKILL}
    assert all(process.poll() is None for process in patient)
    fs.send("alice", "carol", "wake up")
    assert {process.wait(30) for process in patient} == {0}
    until(lambda: listening(fs, "bob") == listening(fs, "carol") == 0)
