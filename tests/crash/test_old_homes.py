"""A home that any version wrote opens whole, and one from a later version is left alone."""

import json
import os
import shutil
from itertools import count

import pytest

from memoryfs.base.home import FORMAT
from memoryfs.boxes.migrations import VERSION
from tests.crash.make_home import HOMES, described
from tests.crash.tools import Meddler, faults, ids
from tests.harness import until


@pytest.mark.parametrize("with_cache", [True, False])
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_stored_home_opens_whole(fs, format, with_cache):
    unpack(fs, format)
    if not with_cache:
        shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert_whole(fs)
    (id,) = ids(fs, "bob/search/attached")
    assert (fs / "bob/by-id" / id / "parts/build.log").read_bytes() == b"\0\1\2\xff"
    assert fs.send("alice", "team", "to a former name") in ids(fs, "carol/unread")


def test_a_migration_that_is_killed_at_any_step_is_finished_or_has_not_begun(fs):
    def store():
        files = [fs.home / "format", fs.home / "state/state.db", *fs.home.glob("boxes/**/*")]
        return {path: path.is_file() and path.read_bytes() for path in files}

    meddler, deaths = Meddler(fs), []
    for step in count(1):
        unpack(fs, 1)
        before = store()
        meddler.order("die-at", step)
        fs.server = fs.spawn("memoryfs", "mount", "--foreground", env=meddler.env)
        until(lambda: not fs.running or os.path.exists(fs / ".status"), 30)
        meddler.cancel("die-at")
        if not (last_words := meddler.last_words()):
            break
        deaths.append(last_words)
        fs.kill()
        if (fs.home / "format").read_text() == "1\n":  # The old server would open it.
            assert store() == before
        fs.mount()
        assert_whole(fs)
        assert faults(fs) == []
    assert "format.new" in deaths[0] and sum("COMMIT" in each for each in deaths) >= VERSION


def unpack(fs, format):
    fs.unmount()
    shutil.rmtree(fs.home)
    fs.home.mkdir()
    archive = HOMES / f"format-{format}.tar.gz"
    assert fs.run("tar", "-xf", archive, "-C", fs.home).returncode == 0


def assert_whole(fs):
    assert_includes(described(fs), json.loads((fs.home / "shown.json").read_text()))


def assert_includes(now, then):
    """A later version may add keys to a record, and nothing else."""
    if isinstance(then, dict):
        for key, value in then.items():
            assert_includes(now[key], value)
    elif isinstance(then, list):
        for pair in zip(now, then, strict=True):
            assert_includes(*pair)
    else:
        assert now == then


def test_a_backup_of_an_old_home_leaves_it_old_and_is_restored_whole(fs):
    unpack(fs, 1)
    fs.run("memoryfs", "backup", "old.tar.gz").check_returncode()
    old = fs.home.rename(fs.scratch / "old")
    assert (old / "format").read_text() == "1\n"
    fs.run("memoryfs", "restore", "old.tar.gz").check_returncode()
    shutil.copy(old / "shown.json", fs.home)
    fs.mount()
    assert_whole(fs)


def test_a_newer_format_is_refused_untouched(fs):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in fs.home.rglob("*")}

    fs.unmount()
    (fs.home / "format").write_text(f"{FORMAT + 1}\n")
    before = contents()
    for verb in ("mount", "reindex"):
        done = fs.run("memoryfs", verb)
        assert done.returncode and "upgrade memoryfs" in done.stderr
    assert contents() == before
    (fs.home / "format").write_text(f"{FORMAT}\n")
