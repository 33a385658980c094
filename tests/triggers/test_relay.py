"""Mail to and from other hosts, with a script for an MTA. tests/hosts has the real one."""

import os
import shutil
import signal

import pytest

from tests.harness import until

LETTER = "From: dana@far.test\nSubject: hello\n\nFrom here on\n"
KEEP = 'cat > ~/message; printf "%s\\n" "$*" >> ~/calls'
WAIT = "echo > ~/started; until [ -e ~/go ]; do sleep 0.01; done"


def use_sendmail(fs, script, settings=""):
    (fs.scratch / "sendmail").write_text(f"#!/bin/sh\n{script}\n")
    (fs.scratch / "sendmail").chmod(0o755)
    (fs.scratch / "calls").touch()
    fs.configure(f'sendmail = "{fs.scratch}/sendmail"\nrelay_domains = ["far.test"]\n{settings}')


def calls(fs):
    """Once all mail has been dealt with."""
    until(lambda: not os.listdir(fs.home / "outgoing"))
    return (fs.scratch / "calls").read_text().splitlines()


def notice(fs):
    return until(lambda: (fs / "alice/next").read_text())


def test_sendmail_gets_it_once_and_without_the_members_of_groups(fs):
    use_sendmail(fs, KEEP)
    members = [f"member-with-a-long-name-{n}" for n in range(50)]
    fs.sh(f"mkdir {' '.join(members)}; cd bob/members; touch {' '.join(members)}")

    id = fs.send("alice", "bob,Dana@far.test,eve@far.test", "-oQ/tmp\n.\nmore")
    fs.send("alice", "bob", "this stays here")

    expected = ["-i -f alice@memoryfs.invalid -- dana@far.test eve@far.test"]
    assert calls(fs) == expected
    sent = (fs.scratch / "message").read_text()
    assert "member" not in sent and "Memoryfs-Recipients" not in sent
    assert sent.endswith("\n\n-oQ/tmp\n.\nmore") and "Message-ID: " in sent
    assert "member-with" in (fs / f"alice/by-id/{id}/raw").read_text()
    fs.kill()
    fs.mount()
    assert calls(fs) == expected
    for address in ("-oQ@far.test", "dana@unlisted.test"):
        with pytest.raises(OSError, match="No such device or address"):
            fs.send("alice", address, "hello")


def ask(fs, to):
    return fs.run("message", "--box", "alice", "ask", to, "is it green?", "--timeout", "30")


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo no such user >&2; exit 67", "exited with status 67: no such user"),
        ("echo queue is full >&2; exit 75", "exited with status 75: queue is full"),
        ("cat > /dev/null; kill -9 $$", "may have left"),
    ],
)
def test_a_final_failure_is_an_error_from_each_address_and_ends_the_wait(fs, script, cause):
    use_sendmail(fs, f"echo try >> ~/calls; {script}", "sendmail_retry_minutes = 0.1")

    done = ask(fs, "bob@far.test,eve@far.test")

    assert done.returncode != 3 and done.stdout.count(cause) == 2
    assert (len(calls(fs)) > 1) == ("75" in cause)
    assert {(each["from"], each["status"]) for each in fs.records("alice/inbox")} == {
        ("bob@far.test (external)", "error"),
        ("eve@far.test (external)", "error"),
    }
    assert fs.records("alice/waiting") == fs.records("bob/sent") == []


def test_a_passing_failure_holds_up_no_other_mail_and_is_retried_after_a_remount(fs):
    use_sendmail(fs, f'case "$*" in *dana*) [ -e ~/go ] || exit 75; esac; {KEEP}')
    id = fs.send("alice", "dana@far.test", "hello")
    assert f"{id} is delayed; it is tried again for 60 minutes" in notice(fs)
    fs.send("alice", "eve@far.test", "hello")
    until(lambda: "eve" in (fs.scratch / "calls").read_text())

    fs.unmount()
    (fs.scratch / "go").touch()
    fs.mount()

    assert [call.split()[-1] for call in calls(fs)] == ["eve@far.test", "dana@far.test"]
    assert (fs / "alice/next").read_text() == ""


def test_mail_waits_for_a_missing_sendmail_unless_it_is_purged(fs):
    use_sendmail(fs, KEEP)
    (fs.scratch / "sendmail").unlink()
    purged = fs.send("alice", "dana@far.test", "a secret")
    assert "could not start" in notice(fs)
    fs.send("alice", "eve@far.test", "hello")
    assert "could not start" in notice(fs)

    fs.run("memoryfs", "purge", purged, "--yes").check_returncode()
    use_sendmail(fs, KEEP)

    assert [call.split()[-1] for call in calls(fs)] == ["eve@far.test"]


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_restart_neither_repeats_nor_drops_mail(fs, number):
    use_sendmail(fs, f"{WAIT}; {KEEP}")
    first, _ = (fs.send("alice", f"{name}@far.test", "hello") for name in ("dana", "eve"))
    until((fs.scratch / "started").exists)

    fs.server.send_signal(number)
    until(lambda: not os.path.exists(fs / "README"))
    (fs.scratch / "go").touch()
    fs.server.wait(10)
    fs.mount()

    until(lambda: len(calls(fs)) >= 2)
    assert sorted(call.split()[-1] for call in calls(fs)) == ["dana@far.test", "eve@far.test"]
    told = (fs / "alice/next").read_text()
    assert (first in told and "may have left" in told) if number == signal.SIGKILL else not told


def test_mail_that_waits_does_not_leave_once_its_domain_is_unlisted(fs):
    use_sendmail(fs, f"{WAIT}; {KEEP}")
    _, second = (fs.send("alice", "dana@far.test", text) for text in ("one", "two"))
    until((fs.scratch / "started").exists)
    fs.configure(f'sendmail = "{fs.scratch}/sendmail"')
    fs.records("alice/sent")

    (fs.scratch / "go").touch()

    assert len(calls(fs)) == 1
    assert f"{second} to dana@far.test failed: config.toml no longer" in notice(fs)


def deliver(fs, box, text=LETTER, **env):
    return fs.run("memoryfs", "deliver", box, input=text, env=env)


def test_deliver_stores_all_but_the_envelope_line_mounted_or_not(fs):
    (fs / "bob").rename(fs / "robert")
    first = deliver(fs, "BOB", f"From dana@far.test Mon Jan  4 10:00:00 2027\n{LETTER}").stdout
    fs.unmount()
    second = deliver(fs, "Robert@near.test", f"{LETTER}more").stdout
    fs.mount()

    assert [f"{each['id']}\n" for each in fs.records("robert/unread")] == [second, first]
    assert (fs / f"robert/by-id/{first.strip()}/raw").read_text() == LETTER
    assert fs.records("robert/unread")[0]["from"] == "dana@far.test (external)"
    assert os.listdir(fs.home / "boxes/robert/tmp") == []


def test_deliver_reaches_a_groups_members_and_a_retry_shows_once(fs):
    fs.sh("touch alice/members/bob bob/members/carol carol/members/alice")

    for _ in range(2):
        deliver(fs, "alice").check_returncode()

    assert [len(fs.records(f"{box}/unread")) for box in ("alice", "bob", "carol")] == [1, 1, 1]


def test_deliver_exits_as_mtas_expect(fs):
    for name in ("nobody", "../boxes/bob", "b\udcffb"):
        assert deliver(fs, name).returncode == 67
    assert deliver(fs, "bob", "\n").returncode == 65
    with open("/dev/zero") as endless:
        assert fs.run("memoryfs", "deliver", "bob", stdin=endless).returncode == 65
    assert deliver(fs, "bob", MEMORYFS_HOME=fs.scratch / "away").returncode == 75
    assert not (fs.scratch / "away").exists()
    shutil.rmtree(fs.home / "boxes/bob/tmp")
    done = deliver(fs, "bob")
    assert (done.returncode, done.stderr.count("\n")) == (75, 1)
    assert fs.records("bob/inbox") == []
