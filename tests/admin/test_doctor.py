"""`memoryfs doctor`: each fault is made for real, and the fix that it gives is carried out."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.crash.tools import boxes, everything, holders_of
from tests.harness import BIN
from tests.support.tools import needs


def failures(fs, *wrapper, env=None):
    done = fs.run(*wrapper, BIN / "memoryfs", "doctor", "--json", env=env)
    findings = [json.loads(line) for line in done.stdout.splitlines()]
    failed = [each for each in findings if each["verdict"] == "fail"]
    assert (done.returncode, done.stderr) == (bool(failed), "")
    assert len({each["check"] for each in findings}) == 10
    return {each["check"]: each["text"] for each in failed}


def follow(fs, advice):
    assert fs.run("sh", "-c", re.search("run `(.*?)`", advice)[1]).returncode == 0


def hiding(path):
    """A wrapper under which `path` is unusable, for that command alone."""
    script = 'mount --bind -o ro,nodev /dev/null "$0" && exec "$@"'
    return *apart(), "sh", "-c", script, path


def apart():
    """A wrapper that gives a command its own mounts, and its own limits in /proc/sys/user."""
    wrapper = "unshare", "--map-root-user", "--mount"
    if subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("needs user namespaces")
    return wrapper


def library(name):
    listing = subprocess.check_output(["/sbin/ldconfig", "-p"], text=True)
    return Path(re.search(rf"=> (.*/{name}\.so\.\d+)\n", listing)[1]).resolve()


def test_all_is_well_and_looking_changes_nothing(fs):
    fs.send("bob", "alice", "memoryfs")
    before = everything(fs)
    done = fs.run("memoryfs", "doctor")
    assert done.returncode == 0
    assert re.findall(r"(?m)^ok +(\w+)", done.stdout) == [
        *("fuse", "settings", "mount", "inotify", "send", "store", "index", "PATH")
    ]
    assert len(fs.records("alice/unread")) == 1
    assert everything(fs) == before
    assert holders_of(fs, "trial message") == []
    assert not [path for path in holders_of(fs, "doctor-") if not path.startswith("state/state.db")]


def test_a_server_that_answers_and_cannot_send(fs):
    fs.unmount()
    fs.expect_log("")
    (fs.scratch / "sitecustomize.py").write_text(
        "import os\nrename = os.rename\n"
        "os.rename = lambda old, new: 1 / 0 if b'/queue/' in os.fsencode(new) else rename(old, new)"
    )
    fs.mount(env={"PYTHONPATH": fs.scratch})
    failed = failures(fs)
    assert list(failed) == ["send"] and "server.log" in failed["send"]
    assert boxes(fs) == ["alice", "bob", "carol"]


def test_a_dead_mount_and_bad_settings(fs):
    fs.kill()
    fs.configure("turn_limt = 3")
    failed = failures(fs)
    assert "did you mean turn_limit" in failed["settings"]
    fs.configure("")
    follow(fs, failed["mount"])
    assert not failures(fs)


def test_a_damaged_message_and_a_foreign_pager(fs):
    id = fs.send("alice", "bob", "whole")
    (file,) = (fs.home / "boxes/bob/new").iterdir()
    file.chmod(0o600)
    file.write_bytes(file.read_bytes().replace(b"whole", b"wh0le"))
    (fs.scratch / "pager").symlink_to("/bin/cat")
    failed = failures(fs, env={"PATH": f"{fs.scratch}:{fs.env['PATH']}"})
    assert failed["PATH"] == f"`pager` is {fs.scratch}/pager; put {BIN} first on PATH"
    assert id in failed["store"] and "memoryfs purge ID" in failed["store"]
    assert fs.run("memoryfs", "purge", "--yes", id).returncode == 0


def test_hooks_that_no_longer_fit(fs):
    for client in "claude", "codex", "cursor":
        fs.run("memoryfs", "install-hook", "--client", client)
    assert not failures(fs)
    said = fs.run("memoryfs", "doctor").stdout
    assert "cursor is set up for briefing, mail, hints, halt, reservations; no idle wake" in said
    assert "once you have trusted them" in said
    (fs.scratch / ".codex/memoryfs-hook.sh").write_text("# an older one\n")
    follow(fs, failures(fs)["hooks"])
    rules = fs.scratch / ".codex/rules/memoryfs.rules"
    rules.write_text('prefix_rule(pattern=["message", ["send"]], decision="allow")\n')
    follow(fs, failures(fs)["hooks"])
    assert "host_executable" in rules.read_text()
    (fs.scratch / ".claude/settings.json").write_text('{"enabledPlugins": {"memoryfs@x": true}}')
    follow(fs, failures(fs)["hooks"])
    assert not failures(fs)


@needs("unshare")
@pytest.mark.parametrize(
    ("missing", "package"),
    [("fusermount3", "fuse3"), ("/dev/fuse", "fuse3"), ("libfuse3", "libfuse3-dev")],
)
def test_what_mounting_lacks_is_named_by_its_package(fs, missing, package):
    fs.unmount()
    if missing == "fusermount3":
        wrapper = "env", f"PATH={BIN}"
    else:
        wrapper = hiding(library(missing) if missing.startswith("lib") else missing)
    advice = failures(fs, *wrapper)["fuse"]
    assert missing in advice and f"install the package {package}" in advice
    done = fs.run(*wrapper, "memoryfs", "mount")
    assert (done.returncode, done.stderr) == (1, f"memoryfs: {advice}\n")


@needs("unshare")
def test_mail_flows_without_notmuch(fs):
    fs.unmount()
    fs.expect_log("index|notmuch|lookup failed")
    script = """
        memoryfs mount; cd ~/.memoryfs/mnt; echo hello > alice/outbox/bob; cat bob/next
        ls bob/search/hello || echo no search; cd; memoryfs doctor; memoryfs unmount
    """
    done = fs.run(*hiding(library("libnotmuch")), "sh", "-c", script)
    assert re.search(r"search will not work: .*package libnotmuch-dev", done.stderr)
    assert re.search(r"(?ms)^hello$.*^no search$.*^FAIL +index .*libnotmuch-dev", done.stdout)


@needs("unshare")
@pytest.mark.parametrize("what", ["instances", "watches"])
def test_a_used_up_inotify_limit_is_named(fs, what):
    fs.unmount()
    script = f'echo 0 > /proc/sys/user/max_inotify_{what} && exec "$@"'
    wrapper = *apart(), "sh", "-c", script, "sh"
    advice = failures(fs, *wrapper)["inotify"]
    assert f"no inotify {what} left" in advice and f"sysctl fs.inotify.max_user_{what}=" in advice
    done = fs.run(*wrapper, "memoryfs", "mount")
    assert (done.returncode, done.stderr) == (1, f"memoryfs: {advice}\n")


@needs("unshare")
def test_outside_mail_rings_in_a_box_for_which_no_watch_is_left(fs):
    fs.unmount()
    fs.expect_log("no inotify watches left")
    script = """
        echo 3 > /proc/sys/user/max_inotify_watches
        memoryfs mount; trap 'memoryfs unmount' EXIT; cd ~/.memoryfs
        for text in first second; do
            sleep 0.6
            printf 'From: ops@example.org\\n\\n%s\\n' $text > boxes/carol/tmp/$text
            mv boxes/carol/tmp/$text boxes/carol/new
            timeout 10 cat mnt/carol/take
        done
        memoryfs doctor || echo 100 > /proc/sys/user/max_inotify_watches
        timeout 20 sh -c 'until memoryfs doctor | grep "^ok  *inotify"; do sleep 0.1; done'
    """
    done = fs.run(*apart(), "sh", "-ec", script)
    assert "sysctl fs.inotify.max_user_watches=" in done.stderr
    expected = r"^first$.*^second$.*^FAIL +inotify [^\n]*max_user_watches.*^ok +inotify"
    assert re.search(expected, done.stdout, re.MULTILINE | re.DOTALL), done.stdout
