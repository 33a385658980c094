"""A home that any version wrote opens whole, and one from a later version is left alone."""

import json
import shutil

import pytest

from memoryfs.base.home import FORMAT
from tests.crash.make_home import HOMES, described
from tests.crash.tools import ids


@pytest.mark.parametrize("with_cache", [True, False])
@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_a_stored_home_opens_whole(fs, format, with_cache):
    fs.unmount()
    shutil.rmtree(fs.home)
    fs.home.mkdir()
    archive = HOMES / f"format-{format}.tar.gz"
    assert fs.run("tar", "-xf", archive, "-C", fs.home).returncode == 0
    if not with_cache:
        shutil.rmtree(fs.home / "cache")
    fs.mount()
    assert_includes(described(fs), json.loads((fs.home / "shown.json").read_text()))
    (id,) = ids(fs, "bob/search/attached")
    assert (fs / "bob/by-id" / id / "parts/build.log").read_bytes() == b"\0\1\2\xff"
    assert fs.send("alice", "team", "to a former name") in ids(fs, "carol/unread")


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
