import json
import os
import socket
import threading
import time
import tomllib
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.harness import until
from tests.support.agent import Agent

EXAMPLES = Path(__file__).parents[2] / "examples/wakes"
RECORD = 'echo "$MEMORYFS_BOX $MEMORYFS_WAKE_MSG" >> runs'
KEY = "s3cr3t-t0ken"


def wake(fs, *arguments):
    done = fs.run("memoryfs", "wake", *arguments)
    assert done.returncode == 0, done.stderr
    return done.stdout


def lines(fs, name, count):
    """The lines of a file in the user's home folder, once it has that many."""
    path = fs.scratch / name
    until(lambda: path.exists() and path.read_text().count("\n") >= count, 30)
    return path.read_text().splitlines()


def failures(fs, count):
    return lines(fs, ".memoryfs/logs/wake.log", count)


def settle(fs, box):
    """Runs of a box are in order, so none is left once a fired one has ended."""
    wake(fs, box, "--fire")
    return [line for line in lines(fs, "runs", 1) if not line.endswith(" ")]


def has_ended(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_command_is_told_of_the_mail_and_no_text_of_it_is_run(fs):
    wake(fs, "bob", "--command", "env | grep ^MEMORYFS_ > e; ls .memoryfs/queue >> e; mv e env")
    topic = "$(touch pwned); `touch pwned`"

    id = fs.send("alice", "bob", f"Topic: {topic}\nPriority: interrupt\n\nhello")

    assert dict(line.split("=", 1) for line in lines(fs, "env", 1)) == {
        "MEMORYFS_HOME": str(fs.home),
        "MEMORYFS_MOUNT": str(fs.mnt),
        "MEMORYFS_BOX": "bob",
        "MEMORYFS_WAKE_FROM": "alice",
        "MEMORYFS_WAKE_MSG": id,
        "MEMORYFS_WAKE_TOPIC": topic,
        "MEMORYFS_WAKE_INTERRUPT": "1",
        "MEMORYFS_WAKE_SESSION": "",
    }
    assert not (fs.scratch / "pwned").exists()
    assert not (fs.home / "logs/wake.log").exists()


def test_nothing_fires_for_low_priority_or_a_box_that_is_attended(fs):
    fs.configure(f"[wake.bob]\ncommand = '{RECORD}'")
    fs.send("alice", "bob", "Priority: low\n\nno hurry")
    for state in ("busy", "snoozed", "archived"):
        (fs / "bob/ctl").write_text(f"state {state}")
        fs.send("alice", "bob", state)
    assert settle(fs, "bob") == []

    fs.sh("cat bob/next; echo state auto > bob/ctl; echo state idle > bob/ctl")
    listener = fs.spawn("cat", fs / "bob/doorbell")
    until(lambda: json.loads((fs / "bob/status.json").read_text())["listening"])
    fs.send("alice", "bob", "heard")
    listener.wait(10)
    id = fs.send("alice", "bob", "unheard")

    assert settle(fs, "bob") == [f"bob {id}"]


@pytest.mark.parametrize("is_read", [False, True])
def test_mail_during_a_run_gives_one_more_if_it_is_still_unread(fs, is_read):
    fs.configure(f"[wake.bob]\ncommand = '{RECORD}; until [ -e go ]; do sleep 0.01; done'")
    first = fs.send("alice", "bob", "first")
    lines(fs, "runs", 1)
    later = [fs.send("alice", "bob", f"later {n}") for n in range(5)]
    if is_read:
        (fs / "bob/ctl").write_text(f"read {' '.join(later)}")
    assert lines(fs, "runs", 1) == [f"bob {first}"]

    (fs.scratch / "go").touch()

    assert settle(fs, "bob") == [f"bob {first}"] + [f"bob {later[-1]}"] * (not is_read)


def test_mail_that_a_session_left_unread_wakes_it_when_it_ends(fs):
    fs.configure("[wake.shop-]\ncommand = 'echo $MEMORYFS_WAKE_SESSION >> runs'")
    agent = Agent(fs).start()
    agent.hook("UserPromptSubmit")
    fs.send("alice", agent.box, "too late for this turn")

    agent.hook("SessionEnd")

    assert lines(fs, "runs", 1) == [agent.id]


def test_mail_after_a_turns_last_tool_call_fires_at_its_end_and_at_the_sessions(fs):
    fs.configure(f"[wake.shop-]\ncommand = '{RECORD}'")
    agent = Agent(fs).start()
    agent.hook("UserPromptSubmit")
    run = f"{agent.box} {fs.send('alice', agent.box, 'too late for this turn')}"

    agent.hook("Stop")
    assert settle(fs, agent.box) == [run]
    agent.hook("SessionEnd")
    assert settle(fs, agent.box) == [run, run]


def test_held_mail_fires_when_a_snooze_runs_out_or_a_listener_leaves(fs):
    fs.configure(f"wake.bob.command = '{RECORD}'\nwake.carol.command = '{RECORD}'")
    (fs / "bob/ctl").write_text("state snoozed 1")
    with open(fs / "carol/doorbell", "rb", buffering=0):
        id = fs.send("alice", "bob,carol", "hello")
        assert lines(fs, "runs", 1) == [f"bob {id}"]
    assert lines(fs, "runs", 2) == [f"bob {id}", f"carol {id}"]


def test_a_run_that_outlives_a_crash_is_not_overlapped_and_may_still_write(fs):
    script = "echo start >> runs; until [ -e go ]; do echo .; sleep 0.01; done; echo end >> runs"
    wake(fs, "bob", "--command", script)
    fs.send("alice", "bob", "hello")
    lines(fs, "runs", 1)
    fs.kill()
    fs.mount()
    time.sleep(0.5)  # for a second run to show, if one began

    (fs.scratch / "go").touch()

    assert lines(fs, "runs", 4) == ["start", "end", "start", "end"]


def test_the_timeout_holds_with_no_server_left(fs):
    wake(fs, "bob", "--command", "trap '' TERM; sleep 60 & echo $! > pid; wait", "--timeout", "4")
    fs.send("alice", "bob", "hello")
    (pid,) = lines(fs, "pid", 1)

    fs.kill()

    assert not has_ended(pid)
    until(lambda: has_ended(pid))
    wake(fs, "bob", "--clear")


@pytest.mark.parametrize("how", ["mount", "session-start codex"])
def test_a_server_that_a_session_starts_keeps_only_what_a_wake_names(fs, how):
    wake(fs, "bob", "--command", "env > bob", "--env", "NEEDED", "--env", "GIVEN=a=b, c")
    wake(fs, "carol", "--command", "env > carol")
    assert "--env NEEDED --env 'GIVEN=a=b, c'" in wake(fs, "--list")
    fs.unmount()
    (project := fs.scratch / "private").mkdir()
    session = {
        "CLAUDECODE": "1" if how == "mount" else None,
        "CLAUDE_CODE_MESSAGING_TOKEN": "private",
        "FROM_SETTINGS": "private",
        "MEMORYFS_SUBSCRIBE": "private",
        "MEMORYFS_POST_NEW_COMMAND": "/private",
        "NOTMUCH_CONFIG": "private",
        "PATH": f"{project}/bin:{fs.env['PATH']}",
        "PWD": project,
        "NEEDED": "named",
    }

    fs.run("memoryfs", *how.split(), env=session, cwd=project, input="{}")

    wake(fs, "bob", "--fire")
    wake(fs, "carol", "--fire")
    bob, carol = ((fs.scratch / name).read_text() for name in ("bob", "carol"))
    assert "private" not in bob + carol + Path(f"/proc/{fs.pid}/environ").read_text()
    assert os.readlink(f"/proc/{fs.pid}/cwd") == "/"
    assert "NEEDED=named\n" in bob and "GIVEN=a=b, c\n" in bob and "NEEDED" not in carol
    session["CLAUDECODE"] = "1"
    assert "private" not in fs.run("memoryfs", "install-service", "--print", env=session).stdout


def test_a_run_that_lacks_a_variable_says_so_and_the_next_mount_makes_up_for_it(fs):
    wake(fs, "bob", "--command", "echo $NEEDED $OTHER >> runs", "--env", "NEEDED")
    fs.send("alice", "bob", "hello")
    assert "the command needs NEEDED" in failures(fs, 1)[0]

    fs.unmount()
    fs.mount(env={"NEEDED": "named", "OTHER": "private"})

    assert lines(fs, "runs", 1) == ["named"]


def test_a_mount_wakes_for_mail_that_came_meanwhile_and_not_twice(fs):
    wake(fs, "bob", "--command", f"test -e $MEMORYFS_MOUNT/README && {RECORD}")
    fs.unmount()
    id = fs.run("memoryfs", "deliver", "bob", input="From: ci@example.org\n\nred").stdout.strip()
    fs.mount()
    assert settle(fs, "bob") == [f"bob {id}"]

    fs.unmount()
    fs.mount()

    assert settle(fs, "bob") == [f"bob {id}"]


def test_from_admits_only_those_senders_under_any_of_their_names(fs):
    wake(fs, "bob", "--command", RECORD, "--from", "Alice,ci@example.org")
    fs.send("carol", "bob", "not listed")
    fs.drop("bob", b"From: alice@memoryfs.invalid\n\nforged")
    fs.drop("bob", b"From: alice\n\nforged too")
    until(lambda: len(fs.records("bob/inbox")) == 3)
    assert settle(fs, "bob") == []

    (fs / "alice").rename(fs / "lead")
    id = fs.send("lead", "bob", "listed")
    assert lines(fs, "runs", 2)[1] == f"bob {id}"
    fs.drop("bob", b"From: CI <ci@example.org>\n\nlisted")
    assert len(lines(fs, "runs", 3)) == 3


def test_a_wake_moves_with_its_box_and_is_cleared_under_the_new_name(fs):
    wake(fs, "bob", "--command", RECORD)
    (fs / "bob").rename(fs / "robert")

    id = fs.send("alice", "robert", "hello")

    assert lines(fs, "runs", 1) == [f"robert {id}"]
    assert json.loads(wake(fs, "--list", "--json")) == {"box": "robert", "command": RECORD}
    wake(fs, "robert", "--clear")
    assert "robert has no wake" in fs.run("memoryfs", "wake", "robert", "--fire").stderr


def test_a_command_that_fails_hangs_or_floods_is_one_line_in_the_log(fs):
    fs.configure(r"""
        wake.alice.command = "printf 'no\\377\\nluck' >&2; exit 3"
        wake.bob = {command = "sleep 600 & echo $! > child; yes", timeout = 4}
        wake.carol = {comand = "true"}
    """)
    ids = [fs.send("carol", box, "hello") for box in ("alice", "bob")]

    def lines_of(box):
        return [line for line in failures(fs, 1) if line.split()[1] == box]

    (failed,), (stopped,) = (until(partial(lines_of, box), 30) for box in ("alice", "bob"))

    assert "carol: its entry in config.toml is ignored: 'comand'" in failures(fs, 3)[0]
    assert failed.endswith(f"alice {ids[0]}: the command exited with status 3: no\ufffd luck")
    assert f"bob {ids[1]}: the command was stopped after 4 s: y y" in stopped
    until(lambda: has_ended(lines(fs, "child", 1)[0]))
    assert len(fs.records("bob/unread")) == 1
    fired = fs.run("memoryfs", "wake", "alice", "--fire")
    assert (fired.returncode, "exited with status 3" in fired.stderr) == (1, True)


def test_what_a_command_leaves_running_goes_on_and_an_unmount_ends_a_run(fs):
    wake(fs, "alice", "--command", "(sleep 0.3; echo late && echo alive > child) &")
    wake(fs, "bob", "--command", "echo $$ > pid; exec sleep 600", "--timeout", "1h")
    fs.send("carol", "alice,bob", "hello")
    assert lines(fs, "child", 1) == ["alive"]
    (pid,) = lines(fs, "pid", 1)

    fs.unmount()

    assert has_ended(pid)
    assert fs.run("memoryfs", "wake", "bob", "--fire").returncode == 2


def test_setting_and_clearing_keep_the_rest_of_the_file(fs):
    mine = "# mine\nturn_limit = 5  # few\n\n[wake.carol]  # hers\ncommand = 'true'\n"
    fs.configure("\ufeff" + mine.replace("\n", "\r\n"))

    wake(fs, "bob", "--webhook", "http://127.0.0.1/", "--key-env", "K", "--timeout", "2m")
    wake(fs, "BOB", "--command", 'echo "a b"', "--from", "alice")
    assert wake(fs, "--list").splitlines() == [
        "carol --command true",
        "bob --command 'echo \"a b\"' --from alice",
    ]
    wake(fs, "bob", "--clear")

    assert (fs.home / "config.toml").read_text().strip() == mine.strip()


@pytest.mark.parametrize(
    "text",
    [
        "turn_limit = 5\n[wake.bob]\ncommand = 'a'\n\n# hers\n[wake.carol]\ncommand = 'b'",
        "wake.bob.command = 'a'\n# hers\nwake.carol.command = 'b'\nturn_limit = 5\n",
        "wake = {bob = {command = 'a'}, carol = {command = 'b'}}  # hers\nturn_limit = 5\n",
        "turn_limit = 5\n[wake]\nBob = 'a'\n# hers\ncarol = {command = 'b'}\n",
    ],
)
def test_a_table_written_by_hand_is_edited_in_any_of_its_forms(fs, text):
    fs.configure(text)

    def saved():
        text = (fs.home / "config.toml").read_text()
        settings = tomllib.loads(text)
        assert "# hers" in text and settings["turn_limit"] == 5
        return {box: entry["command"] for box, entry in settings["wake"].items()}

    wake(fs, "alice", "--command", "c")
    wake(fs, "bob", "--command", "d")
    assert saved() == {"alice": "c", "bob": "d", "carol": "b"}
    wake(fs, "bob", "--clear")
    assert saved() == {"alice": "c", "carol": "b"}


def test_what_is_no_wake_is_refused_in_one_line_and_the_mount_sets_none(fs):
    for arguments in (
        ["bob"],
        ["bob", "--command", " "],
        ["bob", "--command", "true", "--webhook", "http://127.0.0.1/"],
        ["bob", "--command", "true", "--key-env", "K"],
        ["bob", "--command", "true", "--from", ""],
        ["bob", "--webhook", "file:///etc/passwd"],
        ["bob", "--webhook", "http://127.0.0.1/", "--key-env", KEY],
        ["bob", "--command", "true", "--env", KEY],
        ["../bob", "--command", "true"],
        ["bob", "--clear"],
    ):
        done = fs.run("memoryfs", "wake", *arguments)
        assert done.returncode and done.stderr.count("\n") == 1, (arguments, done.stderr)
        assert KEY not in done.stderr
    for line in ("wake true", "set wake true", "set post_new_command /bin/true"):
        with pytest.raises(OSError, match="Invalid argument"):
            (fs / "bob/ctl").write_text(line)
    assert not (fs.home / "config.toml").exists()


@pytest.fixture
def site():
    """A web server whose paths are the status to answer with, or `slow`."""
    over = threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.calls.append((self.path, self.headers["Authorization"], body))
            if self.path == "/slow":
                while not over.wait(0.05):  # Never silent for long enough to time a read out.
                    self.connection.send(b"H")
                return
            self.send_response(int(self.path[1:]), KEY)
            self.send_header("Location", "/200")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        over.set()
        server.shutdown()


def test_a_webhook_gets_the_news_and_its_key_but_never_the_body(fs, site):
    fs.unmount()
    fs.mount(env={"HOOK_KEY": KEY})
    (fs.scratch / "key").write_text(f"\ufeff{KEY}\r\n\r\n")
    (fs / "shop-1").mkdir()
    wake(fs, "bob", "--webhook", f"{site.url}/200", "--key-file", "key")
    wake(fs, "shop-", "--webhook", f"{site.url}/204", "--key-env", "HOOK_KEY")

    id = fs.send("alice", "bob,shop-1", "Topic: né\n\nthe body")

    until(lambda: len(site.calls) == 2)
    news = {"sender": "alice", "id": id, "topic": "né", "interrupt": False}
    assert sorted(site.calls) == [
        ("/200", f"Bearer {KEY}", {"box": "bob", **news}),
        ("/204", f"Bearer {KEY}", {"box": "shop-1", **news, "via": "shop-"}),
    ]
    assert KEY not in (fs.home / "config.toml").read_text()


def test_a_webhook_that_is_down_slow_or_redirecting_is_a_line_without_the_key(fs, site):
    (fs.scratch / "key").write_text(KEY)
    (fs.scratch / "torn").write_text(f"{KEY}\nmore")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        cases = {
            "down": (f"http://127.0.0.1:{deaf.getsockname()[1]}/{KEY}", "key", "ConnectError"),
            "slow": (f"{site.url}/slow", "key", "no answer in 5 s"),
            "moved": (f"{site.url}/307", "key", "307; redirects are not followed"),
            "broken": (f"{site.url}/500", "key", "answered 500"),
            "torn": (f"{site.url}/200", "torn", "must hold one word"),
            "lost": (f"{site.url}/200", "lost", "No such file"),
        }
        fs.configure(
            "".join(
                f"wake.{box} = {{webhook = '{url}', key_file = '~/{key}', timeout = 5}}\n"
                for box, (url, key, _) in cases.items()
            )
        )
        fs.sh(f"mkdir {' '.join(cases)}")
        fs.send("alice", ",".join(cases), "hello")
        logged = {line.split()[1]: line for line in failures(fs, len(cases))}

    for box, (_, _, cause) in cases.items():
        assert cause in logged[box]
        assert len(fs.records(f"{box}/unread")) == 1
    assert sorted(path for path, *_ in site.calls) == ["/307", "/500", "/slow"]
    assert (fs / "alice/errors").read_text() == (fs / "alice/next").read_text() == ""
    assert KEY not in fs.run("memoryfs", "wake", "torn", "--fire").stderr
    assert fs.run("grep", "-rl", KEY, fs.home / "logs", fs.home / "state").stdout == ""


@pytest.mark.parametrize(
    ("client", "resumption"), [("claude", "--resume={}"), ("codex", "resume -- {}")]
)
def test_the_recipes_start_a_conversation_and_resume_one_that_has_ended(fs, client, resumption):
    stand_in = fs.scratch / client
    stand_in.write_text('#!/bin/sh\ncat > /dev/null\necho "$PWD [$MEMORYFS_BOX]" $* >> ~/runs\n')
    stand_in.chmod(0o755)
    agent = Agent(fs).start()
    command = f"PATH=~:{os.defpath} {EXAMPLES}/resume-{client} ~/shop --model small"
    for box in ("bob", "shop-"):
        wake(fs, box, "--command", command)

    wake(fs, "bob", "--fire")
    wake(fs, agent.box, "--fire")  # It is still open.
    (fs / agent.box / "drafts/keep").write_text("so that the box stays")
    agent.hook("SessionEnd")
    fs.send("alice", agent.box, "hello")

    started, resumed = lines(fs, "runs", 2)
    assert started.startswith(f"{agent.folder} [bob]") and "--model small" in started
    assert "--add-dir" not in started
    assert resumed.startswith(f"{agent.folder} []") and resumption.format(agent.id) in resumed
