import signal
import subprocess
import time

import pytest

from tests.cli.users import Terminal, User, finish, script
from tests.harness import BIN, Mount, until

MONITOR = "pager listen --monitor"
QUICK = {"MEMORYFS_MONITOR_SPACING_SECONDS": "0"}


def test_listen_pages_without_reading(alice, bob):
    listener = bob.listen("pager listen")
    assert "listening:" in bob("pager status")
    alice.box.send("bob", "a secret", subject="the subject")
    status, page, banner = finish(listener)
    assert (status, page.count("\n"), "listening as bob" in banner) == (0, 1, True)
    assert page.startswith("1 unread")
    assert "subject" not in page
    assert "no mail came" in bob.fails(3, "pager listen --quiet --timeout 0.05")
    assert "1 unread will not ring" in bob.run("pager listen --timeout 0.05").stderr

    alice.box.send("bob", "another secret", subject="the second")
    listed = bob("pager listen", env={"MEMORYFS_PAGE_LIST": "yes"})
    assert "bob  alice  the second" in listed
    assert "secret" not in listed
    assert bob.box.count("unread") == 2


def test_the_first_listen_makes_the_box_and_subscribes_once(fs, mount):
    dave = User(fs, "dave", env={"MEMORYFS_SUBSCRIBE": "bob, ops"})
    dave.run("pager listen --box dave --timeout 0.01")
    assert sorted(dave.box.status()["member_of"]) == ["bob", "ops"]
    mount.leave("ops", "dave")
    dave.run("pager listen --box dave --timeout 0.01")
    assert dave.box.status()["member_of"] == ["bob"]


def test_of_two_watchers_one_gets_the_message_and_stop_ends_the_other(alice, bob):
    watchers = [bob.listen("pager watch", listeners=n) for n in (1, 2)]
    alice.box.send("bob", "only once")
    until(lambda: any(watcher.poll() is not None for watcher in watchers))
    bob("pager off")
    (won, message, _), (lost, nothing, why) = sorted(map(finish, watchers))
    assert (won, lost, nothing, "only once" in message, "stop" in why) == (0, 1, "", True, True)
    assert bob.box.count("unread") == 0


def test_snooze_holds_the_page_until_resume(alice, bob):
    bob("pager snooze 10m")
    alice.box.send("bob", "hello")
    done = bob.run("pager listen --timeout 0.05")
    assert (done.returncode, "snoozed" in done.stderr) == (3, True)
    bob("pager resume")
    assert bob.json("pager status")[0]["doorbell"] == "ringing"
    assert "10m" in bob.fails(2, "pager snooze soon")


def test_listeners_carry_on_across_a_crash_and_a_rename(fs, mount, alice, bob, carol):
    monitor, listener = bob.listen(MONITOR, env=QUICK), carol.listen("pager listen")
    fs.kill()
    fs.mount()
    until(lambda: bob.box.status()["listening"] and carol.box.status()["listening"])
    mount.rename("bob", "robert")
    mount.rename("carol", "caroline")
    alice.box.send("robert,caroline", "hello")
    assert "robert" in monitor.stdout.readline()
    status, page, _ = finish(listener)
    assert (status, page.startswith("1 unread")) == (0, True)


def test_the_monitor_spaces_its_lines_and_a_second_one_takes_over(fs, alice, bob):
    first = bob.listen(MONITOR, env={"MEMORYFS_MONITOR_SPACING_SECONDS": "0.4"})
    second = bob.start(MONITOR, env=QUICK)
    began = time.monotonic()
    for count in 1, 2:
        alice.box.send("bob", "hello")
        assert first.stdout.readline().startswith(f"{count} unread")
    assert time.monotonic() - began >= 0.4
    assert (fs / "bob/events").read_text().count("monitor") == 1
    first.send_signal(signal.SIGHUP)
    assert finish(first) == (0, "", "")

    alice.box.send("bob", "hello")
    assert second.stdout.readline().startswith("3 unread")
    second.terminate()
    assert finish(second) == (0, "", "")


def test_stop_also_ends_a_monitor_that_stands_by(bob):
    monitors = [bob.listen(MONITOR), bob.start(MONITOR)]

    def stopped():
        bob.box.control("stop")
        return monitors[1].poll() is not None

    # This listener never leaves, so the second monitor can only be standing by.
    with open(bob.box / "take", "rb", buffering=0):
        until(stopped)
    assert [finish(monitor) for monitor in monitors] == [(0, "", "")] * 2


def test_the_monitor_says_once_that_it_is_deaf_rings_again_and_can_be_turned_off(fs, alice, bob):
    bob.fails(2, f"{MONITOR} --timeout 5")
    bob.fails(2, f"{MONITOR} --quiet")
    assert bob(MONITOR, env={"MEMORYFS_MONITOR": "false"}) == ""
    impatient = "from memoryfs_cli.pager import monitor, main; monitor.DEAF_SECONDS = 0.3; main()"
    monitor = bob.listen(f"python -c '{impatient}' listen --monitor")
    for count in 1, 2:
        fs.unmount()
        assert monitor.stdout.readline().startswith("pager: DEAF - ")
        fs.mount()
        until(lambda: bob.box.status()["listening"])
        alice.box.send("bob", f"hello {count}")
        assert monitor.stdout.readline().startswith("1 unread")
        bob("message read")
    monitor.terminate()
    assert finish(monitor) == (0, "", "")


def test_a_monitor_that_never_reached_the_mount_ends_with_its_reader(unmounted):
    monitor = unmounted.spawn(*MONITOR.split(), stdout=subprocess.PIPE)
    monitor.stdout.close()
    assert monitor.wait(20) == 0


def test_mail_names_an_attached_maildir(fs):
    maildir = fs.scratch / "My Mail"
    for folder in "new", "cur", "tmp":
        (maildir / folder).mkdir(parents=True)
    human = User(fs, "mine", env={"MAIL": maildir})
    assert f"memoryfs attach mail '{maildir}'" in human.fails(1, "pager listen")
    human(f"memoryfs attach mine '{maildir}'")
    until(human.box.is_up)
    listener = human.listen("pager listen --list")
    (maildir / "tmp/1").write_text("From: someone@example.org\nSubject: hi\n\nhello\n")
    (maildir / "tmp/1").rename(maildir / "new/1")
    page = finish(listener)[1]
    assert page.startswith("1 unread")
    assert "  mine  someone@example.org" in page


@pytest.fixture
def unmounted():
    user = Mount()
    yield user
    user.close()


def test_git_log_still_reaches_the_system_pager(unmounted):
    home = unmounted.scratch
    unmounted.run("git", "init", "-q")
    identity = ("-c", "user.name=alice", "-c", "user.email=alice@example.org")
    unmounted.run("git", *identity, "commit", "--allow-empty", "-m", "the first commit")
    script(home / "system/pager", 'sed "s/^/paged: /"')
    script(home / "shim/pager", f'exec {BIN}/pager "$@"')
    path = f"{BIN}:{home}/shim:{BIN}:{home}/system:/usr/bin:/bin"
    shown = Terminal(unmounted)("git log --format=%s", PATH=path, GIT_PAGER="pager")
    assert shown == "paged: the first commit\n"


def test_with_no_other_pager_ours_copies(unmounted):
    (unmounted.scratch / "notes").write_text("from a file\n")
    alone = {"PATH": str(BIN)}
    assert unmounted.run("pager", "-R", input="piped\n", env=alone).stdout == "piped\n"
    assert unmounted.run("pager", "notes", env=alone).stdout == "from a file\n"
    assert "listen" in unmounted.run("pager", "lisen", env=alone).stderr
