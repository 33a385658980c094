"""Files on the disk under the mount point: nothing takes them for the tree, or hides them."""

import re
import sys
from pathlib import Path

import pytest

from tests.crash.tools import files_in, ids
from tests.support.tools import needs


def moved_to(text):
    return Path(re.search(r"were moved to (\S+);", text)[1])


@needs("rsync")
def test_a_restored_copy_of_a_mounted_home(fs):
    fs.expect_log("were moved to")
    id = fs.send("alice", "bob", "before the backup")
    (fs / "alice/memory/n.md").write_text("a note\n")
    backup = fs.scratch / "backup"
    fs.run("rsync", "-aH", f"{fs.home}/", backup)
    fs.unmount()
    fs.home.rename(fs.scratch / "lost")
    backup.rename(fs.home)
    assert (fs / "README").exists() and (fs / "alice/README").exists()

    for command, env in [
        ("memoryfs status", {}),
        ("message --box alice send bob hi", {}),
        ("memory --box alice write n.md changed", {}),
        ("message who", {"MEMORYFS_DIR": fs / "alice"}),
    ]:
        done = fs.run(*command.split(), env=env)
        assert done.returncode == 2 and re.search("not.* mounted", done.stderr), command
    assert re.search(r"(?m)^FAIL +mount", fs.run("memoryfs", "doctor").stdout)
    library = f"from memoryfs_cli.client import Box; Box('{fs.mnt}/alice').content('memory/n.md')"
    assert "is not mounted" in fs.run(sys.executable, "-c", library).stderr

    (fs / "alice/outbox/bob").write_text("hi\n")
    done = fs.run("memoryfs", "mount")
    assert done.stdout.startswith("mounted")
    kept = moved_to(done.stderr)
    assert (kept / "alice/outbox/bob").read_text() == "hi\n"
    assert f"not sent; it is in {kept}/alice/outbox" in (fs / "alice/next").read_text()
    assert ids(fs, "bob/inbox") == [id]
    fs.unmount()
    assert not list(fs.mnt.iterdir())


def test_doctor_tells_of_files_that_were_moved_with_nobody_watching(fs):
    fs.expect_log("were moved to")
    for text in ("first", "second"):
        fs.unmount()
        fs.sh(f"mkdir -p dave/outbox; echo {text} > dave/outbox/bob")
        assert fs.run("memoryfs", "status").returncode == 2
        fs.mount()
    done = fs.run("memoryfs", "doctor")
    assert done.returncode == 0
    kept = [files_in(moved_to(line)) for line in re.findall(r"note +mount .*", done.stdout)]
    assert sorted(files["dave/outbox/bob"] for files in kept) == ["first\n", "second\n"]


@pytest.mark.parametrize("name", ["letter.txt", ".profile"])
def test_a_folder_is_cleared_only_once_it_has_been_the_mount_point(fs, name):
    fs.expect_log("were moved to")
    fs.unmount()
    fs.mnt = fs.env["MEMORYFS_MOUNT"] = fs.scratch / "documents"
    fs.mnt.mkdir()
    (fs / name).write_text("mine")
    done = fs.run("memoryfs", "mount")
    assert done.returncode == 1 and f"would hide the files in {fs.mnt}" in done.stderr
    assert files_in(fs.mnt) == {name: "mine"}

    (fs / name).unlink()
    fs.mount()
    fs.unmount()
    (fs / name).write_text("stray")
    assert files_in(moved_to(fs.run("memoryfs", "mount").stderr)) == {name: "stray"}
