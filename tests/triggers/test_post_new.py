import shutil
import time

import pytest

from tests.harness import until

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Notes its surroundings, and then waits to be let go.
PROGRAM = """#!/bin/sh
echo "$# $PWD $(cat) $(($(ps -o pgid= $$) - $$))" > ~/how
tr '\\0' '\\n' < /proc/$$/environ > ~/env
echo start >> ~/runs
until [ -e ~/go ]; do sleep 0.01; done
"""


def program(fs, ending="echo end >> ~/runs; echo said"):
    path = fs.scratch / "after mail"
    path.write_text(PROGRAM + ending)
    path.chmod(0o755)
    (fs.scratch / "runs").touch()
    return path


def runs(fs):
    return (fs.scratch / "runs").read_text().split()


def log(fs):
    path = fs.home / "logs/post-new.log"
    return path.read_text() if path.exists() else ""


def test_the_command_runs_bare_and_mail_during_a_run_gives_one_more(fs):
    fs.send("alice", "bob", "before it is set")
    fs.configure(f'post_new_command = "{program(fs)}"')
    fs.send("alice", "bob", "first")
    until(lambda: runs(fs))
    for n in range(5):
        fs.send("alice", "bob,carol", f"later {n}")

    (fs.scratch / "go").touch()

    until(lambda: log(fs) == "said\nsaid\n")
    fs.unmount()
    assert runs(fs) == ["start", "end", "start", "end"]
    assert (fs.scratch / "how").read_text() == "0 /  0\n"
    assert sorted((fs.scratch / "env").read_text().split()) == [
        f"HOME={fs.scratch}",
        "MEMORYFS_IN_POST_NEW_COMMAND=1",
        f"PATH={SYSTEM_PATH}",
    ]


def test_the_next_server_waits_for_a_run_that_outlived_a_crash(fs):
    fs.configure(f'post_new_command = "{program(fs, "echo said; echo end >> ~/runs")}"')
    fs.send("alice", "bob", "first")
    until(lambda: runs(fs))
    fs.kill()
    fs.mount()
    fs.send("alice", "bob", "second")
    time.sleep(0.5)  # for a second run to show, if one began

    (fs.scratch / "go").touch()

    until(lambda: len(runs(fs)) == 4)
    assert runs(fs) == ["start", "end", "start", "end"]


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "not an absolute path"), ("/bin/echo hi", "could not start")]
)
def test_a_command_that_cannot_run_is_a_line_in_its_log(fs, command, cause):
    fs.configure(f'post_new_command = "{command}"')
    fs.send("alice", "bob", "hello")
    until(lambda: cause in log(fs))


class Notmuch:
    """The user's own database, set up as the manual says."""

    def __init__(self, fs):
        self.fs, self.index = fs, fs.scratch / "index"
        hooks = fs.scratch / "hooks"
        self.config = fs.scratch / "notmuch-config"
        self.config.write_text(
            f"[database]\npath={self.index}\nmail_root={fs.home}/boxes\nhook_dir={hooks}\n"
            "[index]\nheader.Supersedes=Supersedes\nheader.XSupersedes=X-Supersedes\n"
            "[search]\nexclude_tags=superseded\n[maildir]\nsynchronize_flags=false\n"
        )
        self.index.mkdir()
        hooks.mkdir()
        hook = fs.run("memoryfs", "post-new", "--hook-path").stdout.strip()
        for name in ("post-new", "post-insert"):
            (hooks / name).symlink_to(hook)

    def run(self, *arguments, input=None):
        env = {"NOTMUCH_CONFIG": self.config}
        return self.fs.run("notmuch", *arguments, env=env, input=input)

    def __call__(self, *arguments, input=None):
        done = self.run(*arguments, input=input)
        assert not (done.returncode or done.stderr), done.stderr
        return done.stdout

    def words(self, query):
        """Each test message ends with a word of its own."""
        files = self("search", "--output=files", "--duplicate=1", query).splitlines()
        return sorted((self.fs.home / file).read_text().split()[-1] for file in files)


def outside(sender, word, header=""):
    return f"From: {sender}\nMessage-ID: <{word}@example.org>\n{header}Subject: s\n\n{word}\n"


def test_the_hook_hides_what_the_mount_hides_also_after_a_rebuild(fs):
    notmuch = Notmuch(fs)
    wrong = fs.send("alice", "bob", "wrong")
    fs.send("alice", "own.eml", "To: bob\nMessage-ID: <own@example.org>\n\nown")
    notmuch("new")
    (fs / "alice").rename(fs / "lead")
    fs.send("lead", f"fix:{wrong}", "right")
    for sender, word, header in (
        ("alice@memoryfs.invalid", "forged", "Supersedes: <own@example.org>\n"),
        ("ci@example.org", "green", "X-Supersedes: <red@example.org>\n"),
        ("CI@example.org", "red", ""),
        ("other@example.org", "stranger", "Supersedes: <green@example.org>\n"),
        ("ci@example.org", "itself", "Supersedes: <itself@example.org>\n"),
    ):
        fs.drop("bob", outside(sender, word, header).encode())
    fs.sh("cd carol/memory; echo old > a; echo new > a; echo draft > b; mv b a; ls")
    shown = ["forged", "green", "itself", "own", "right", "stranger"]
    until(lambda: len(fs.records("bob/inbox")) == len(shown))

    for _ in ("as it grew", "from nothing"):
        notmuch("new")
        assert notmuch.words("tag:agent and not tag:memory") == shown
        assert notmuch.words("tag:superseded and not tag:memory") == ["red", "wrong"]
        assert notmuch.words("tag:memory") == ["draft"]
        shutil.rmtree(notmuch.index)
        notmuch.index.mkdir()
    assert len(fs.records("bob/unread")) == len(shown)
    assert not (fs.home / "logs/post-new.log").exists()


def test_the_hook_works_after_insert_and_starts_the_command_without_waiting(fs):
    notmuch = Notmuch(fs)
    notmuch("new")
    command = program(fs, "notmuch new > /dev/null; echo end >> ~/runs; echo said")
    notmuch("config", "set", "memoryfs.post_new_command", command)

    notmuch("insert", "--folder=bob", input=outside("ci@example.org", "red"))
    until(lambda: runs(fs))
    correction = outside("ci@example.org", "green", "Supersedes: <red@example.org>\n")
    notmuch("insert", "--folder=bob", input=correction)
    assert notmuch.words("tag:agent") == ["green"]
    until(lambda: " -> FLOCK" in fs.sh(f"grep :{running_lock(fs)} /proc/locks"))
    (fs.scratch / "go").touch()

    until(lambda: log(fs) == "said\nsaid\n")
    assert runs(fs) == ["start", "end", "start", "end"]
    assert f"NOTMUCH_CONFIG={notmuch.config}" in (fs.scratch / "env").read_text()


def running_lock(fs):
    return (fs.home / "state/post-new.running").stat().st_ino


def test_the_hook_names_the_setting_that_it_lacks(fs):
    notmuch = Notmuch(fs)
    notmuch.config.write_text(notmuch.config.read_text().replace("header.XSuper", "header.Other"))

    assert "notmuch config set index.header.XSupersedes X-Supersedes" in notmuch.run("new").stderr
