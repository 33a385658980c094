"""`kill -9` at random moments under load. `KILLS=1000` gives the long run."""

import contextlib
import errno
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from tests.crash.tools import body, control, crash_supervised, faults, files_in, ids, server_pid
from tests.harness import until

KILLS = int(os.environ.get("KILLS", 6))
KILLS_PER_HOME = 50
MOUNT_IS_DOWN = (errno.ENOTCONN, errno.ECONNABORTED, errno.ENOENT)


class Load:
    """Each job notes what the server has acknowledged."""

    def __init__(self, fs):
        self.fs, self.over = fs, threading.Event()
        self.texts, self.corrected, self.archived, self.notes = {}, set(), set(), []
        self.cut_off = 0

    @property
    def has_met_every_case(self):
        return bool(self.cut_off and self.archived and self.corrected and self.notes)

    def repeat(self, job):
        for number in count():
            if self.over.wait(0.002):
                return
            job(number)

    def insist(self, action, *arguments):
        for _ in range(3000):
            try:
                return action(*arguments)
            except OSError as error:
                assert error.errno in MOUNT_IS_DOWN, error
                self.cut_off += error.errno == errno.ECONNABORTED
                time.sleep(0.02)
        raise AssertionError("the mount did not come back")

    def send(self, key, name="m.eml", head="To: bob, carol\n", padding=0):
        text = f"{key}\n" + "padding\n" * padding
        message = f"{head}Message-ID: <{key}@test>\n\n{text}"
        id = self.insist(self.fs.send, "alice", name, message)
        self.texts[id] = text
        return id

    def send_and_archive(self, number):
        id = self.send(f"archived-{number}")
        self.insist(control, self.fs, "bob", f"archive {id}")
        self.archived.add(id)

    def send_and_correct(self, number):
        id = self.send(f"wrong-{number}")
        self.send(f"right-{number}", f"fix:{id}.eml", head="")
        self.corrected.add(id)

    def send_long(self, number):
        self.send(f"long-{number}", padding=20_000)
        self.over.wait(0.05)

    def save_note(self, number):
        def save():
            note = self.fs / "carol/memory/note"
            note.write_text(f"version {number}")
            if note.read_text() != f"version {number}":
                raise OSError(errno.ENOTCONN, "it crashed between the close and the save")

        self.insist(save)
        self.notes.append(f"version {number}")


@pytest.mark.timeout(600)
@pytest.mark.parametrize("first", range(0, KILLS, KILLS_PER_HOME))
def test_nothing_acknowledged_is_lost_or_doubled(supervised, first):
    fs, load, dice = supervised, Load(supervised), random.Random(first)
    jobs = (load.send_and_archive, load.send_and_correct, load.send_long, load.save_note)
    with ThreadPoolExecutor(len(jobs)) as pool, contextlib.ExitStack() as stack:
        stack.callback(load.over.set)
        running = [pool.submit(load.repeat, job) for job in jobs]
        least = min(KILLS_PER_HOME, KILLS - first)
        for kills in range(least + KILLS_PER_HOME):
            if kills >= least and load.has_met_every_case:  # A kill may fall between two calls.
                break
            time.sleep(dice.uniform(0.02, 0.3))  # long enough to cross a commit of the catalog
            crash_supervised(fs)
    for job in running:
        job.result()
    until(lambda: server_pid(fs))
    print(f"{len(load.texts)} messages, {len(load.notes)} saves, {load.cut_off} calls cut off")

    assert load.has_met_every_case
    current = Counter(load.texts.keys() - load.corrected)
    assert Counter(ids(fs, "alice/sent")) == Counter(ids(fs, "carol/unread")) == current
    assert Counter(ids(fs, "bob/inbox") + ids(fs, "bob/archive")) == current
    assert set(ids(fs, "bob/archive")) == load.archived
    for box in ("alice", "bob", "carol"):
        assert sorted(ids(fs, f"{box}/.superseded")) == sorted(load.corrected)
    assert {id: body(fs, "carol", id).decode() for id in load.texts} == load.texts
    history = sorted(files_in(fs / "carol/memory/.history/note").items())
    assert [text for _, text in history] == load.notes
    assert faults(fs) == []
