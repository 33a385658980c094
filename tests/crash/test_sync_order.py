"""A power cut keeps only what was synced, so the order of the server's system calls is checked."""

import os
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import pytest

from tests.crash.tools import as_root, control, faults, ids
from tests.harness import until
from tests.support.tools import needs

pytestmark = [needs("strace"), as_root]  # Under strace, fusermount3 is not setuid.

SYNCS = "fsync,fdatasync,syncfs"
CHANGES = "/^(rename|link|unlink)(at2?)?$,truncate,ftruncate,pwrite64,writev"


@dataclass
class Call:
    thread: int
    text: str
    began: int  # line numbers in the trace
    ended: int


class Trace:
    """A server under strace, and its calls from the time that it was ready."""

    def __init__(self, fs, *options):
        self._fs, self._log = fs, fs.scratch / "trace"
        fs.unmount()
        wrapper = ["strace", "-f", "--seccomp-bpf", "-y", "-s", "200", "-o", self._log]
        fs.mount(*wrapper, "-e", f"trace={SYNCS},{CHANGES}", *options)
        # SQLite syncs its log's header when it starts the log. That must not pass for our sync.
        control(fs, "alice", "about the first change")
        assert faults(fs) == []
        self.loop = fs.pid
        self._skipped = len(self._lines())

    def _lines(self):
        return self._log.read_text(errors="replace").splitlines()

    def end(self):
        assert faults(self._fs) == []
        assert "syncfs(" not in self._log.read_text(errors="replace")  # It waits for others' data.
        self.calls, unfinished = [], {}
        for number, line in enumerate(self._lines()[self._skipped :]):
            thread, text = line.split(maxsplit=1)
            if not text.startswith("<... "):
                self.calls.append(Call(int(thread), text, number, number))
                unfinished[thread] = self.calls[-1]
            elif thread in unfinished:
                unfinished[thread].ended = number

    def first(self, pattern, after=None):
        later = (call for call in self.calls if not after or call.began > after.ended)
        return next(call for call in later if re.search(pattern, call.text))

    def syncs(self):
        return [call for call in self.calls if call.text.partition("(")[0] in SYNCS.split(",")]

    def synced(self, path, after, before=None):
        """Whether a sync of this path began after one call, and ended before another."""
        return any(
            re.search(f"{path}>", call.text)
            for call in self.syncs()
            if call.began > after.ended and (not before or call.ended < before.began)
        )


@pytest.mark.parametrize("others", [1, 20], ids=["few boxes", "many boxes"])
def test_the_id_is_given_and_the_queue_left_only_after_the_syncs(fs, others):
    recipients = [f"box{number}" for number in range(others)] + ["bob"]
    for box in recipients[:-1]:
        (fs / box).mkdir()
    trace = Trace(fs)
    id = fs.send("alice", ",".join(recipients), "hello")
    trace.end()
    written = trace.first(r"^pwrite64\(\d+<[^>]*staged>")
    committed = trace.first(rf"^rename.*staged.*/queue/.*{id}")
    answered = trace.first(rf'^writev\(\d+</dev/fuse.*"{id}\\n"')
    retired = trace.first(rf"^unlink.*/queue/.*{id}")
    discarded = trace.first(r"^(unlink|f?truncate).*/spool/alice")
    assert written.ended < committed.began < discarded.began
    assert trace.synced(f"/queue/[^>]*{id}[^>]*", written, answered)
    assert trace.synced("/queue", committed, answered)
    for folder in [r"alice/\.Sent/cur", *(f"{box}/new" for box in recipients)]:
        linked = trace.first(f"^link.*/{folder}/")
        assert committed.ended < linked.began
        assert trace.synced(folder, linked, answered) and trace.synced(folder, linked, retired)
    assert not [call for call in trace.calls if "state.db" in call.text]


def test_every_other_change_is_synced_unasked_and_off_the_loop(fs):
    id = fs.send("alice", "bob", "hello")
    trace = Trace(fs)
    (fs / "alice/outbox/carol").write_text("nobody waits for this")
    assert faults(fs) == []
    control(fs, "bob", f"read {id}\ntag +mine {id}")
    assert faults(fs) == []
    (fs / "bob/memory/note").write_text("text")
    os.listdir(fs / "bob/memory")
    trace.end()
    assert trace.synced("carol/new", trace.first("^link.*carol/new/"))
    assert trace.synced("bob/cur", trace.first("^rename.*bob/cur/"))
    assert trace.synced("state.db-wal", trace.first("^pwrite64.*state.db-wal.*"))
    assert trace.synced(r"\.Memory/cur", trace.first(r"^link.*\.Memory/cur/"))
    saved = trace.first("^rename.*/memory/note")
    assert trace.synced("/memory/note", saved) and trace.synced("/memory", saved)
    assert [call.text for call in trace.syncs() if call.thread == trace.loop] == []


def test_a_box_has_its_new_name_on_disk_before_its_folders_move(fs):
    trace = Trace(fs)
    (fs / "bob").rename(fs / "robert")
    trace.end()
    moved = trace.first("^rename.*/boxes/robert")
    assert trace.synced("state.db-wal", trace.first("^pwrite64.*state.db-wal"), moved)


def test_a_purge_is_on_disk_before_it_starts_and_before_it_ends(fs):
    id = fs.send("alice", "bob", "hello")
    trace = Trace(fs)
    assert fs.run("memoryfs", "purge", "--yes", id).returncode == 0
    trace.end()
    decided, removed = trace.first("^pwrite64.*state.db-wal"), trace.first("^unlink.*/bob/new/")
    assert trace.synced("state.db-wal", decided, trace.first("^unlink.*/boxes/"))
    finished = trace.first("^pwrite64.*state.db-wal", after=removed)
    assert trace.synced("bob/new", removed, finished)


def test_senders_share_the_syncs_of_a_slow_disk(fs):
    senders = 24
    trace = Trace(fs, "-e", f"inject={SYNCS}:delay_enter=50ms")
    with ThreadPoolExecutor(senders) as pool:
        sent = list(
            pool.map(lambda n: fs.send("alice", f"{n}.eml", "To: bob\n\nhi"), range(senders))
        )
    trace.end()
    assert sorted(ids(fs, "bob/inbox")) == sorted(sent)
    assert 0 < len(trace.syncs()) < 2 * senders  # One sender alone needs four.


def test_a_box_that_is_renamed_before_its_sync_is_still_synced(fs):
    trace = Trace(fs, "-e", "inject=fsync:delay_enter=200ms")
    (fs / "alice/outbox/carol").write_text("keeps the disk busy")
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(fs.send, "alice", "bob", "hello")
        until(lambda: ids(fs, "bob/inbox"))
        (fs / "bob").rename(fs / "robert")
    trace.end()
    answered = trace.first(rf'^writev\(\d+</dev/fuse.*"{sending.result()}\\n"')
    # The trace has the name that the folder bore when its sync began.
    assert trace.synced("/(bob|robert)/new", trace.first("^link.*/bob/new/"), answered)


@pytest.mark.parametrize("area", ["drafts", "memory"])
def test_fsync_on_a_folder_syncs_it_and_those_above(fs, area):
    trace = Trace(fs)
    (fs / "alice" / area / "a").mkdir()
    folder = os.open(fs / "alice" / area / "a", os.O_RDONLY)
    os.fsync(folder)
    os.close(folder)
    trace.end()
    for path in (f"alice/{area}/a", f"alice/{area}", "state/boxes/alice", "state/boxes"):
        assert any(f"/{path}>" in call.text for call in trace.syncs()), path
