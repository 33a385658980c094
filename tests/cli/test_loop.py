import random
import signal
import time
from collections import Counter
from pathlib import Path
from subprocess import DEVNULL

from memoryfs_cli.message.answerer import FRESH_SECONDS
from tests.cli.users import finish, script
from tests.harness import until

EXAMPLES = Path(__file__).parents[2] / "examples/answerer"


def answers(user):
    """The status and body of each reply, by the id of its question."""
    replies = (user.box.message(record["id"]) for record in user.box.records())
    return {reply["in_reply_to"]: (reply["status"], reply["body"]) for reply in replies}


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_the_handlers_contract(fs, alice, bob):
    handler = script(fs.scratch / "handler", "env | grep ^AGENT_MAIL | sort; cat; echo aside >&2")
    id = alice.box.send("bob", "Cc: carol\n$(id)\n", subject="`date`", expect_reply=True)
    done = bob.run(f"message loop --once --poll 5 -- {handler}")
    assert (done.returncode, done.stdout) == (0, f"{id}  done  alice  `date`\n")
    assert done.stderr == "aside\n"
    variables = f"FROM=alice MID={id} PERSONA=bob SUBJECT=`date`".split()
    expected = "".join(f"AGENT_MAIL_{v}\n" for v in variables) + "`date`\n\nCc: carol\n$(id)\n"
    assert answers(alice) == {id: ("done", expected)}
    assert (alice.box.records()[0]["automatic"], alice.box.count("waiting")) == (True, 0)
    assert (bob.box.count("inbox"), bob.box.count("archive")) == (0, 1)


def test_each_fault_of_a_handler_costs_one_error_and_the_loop_goes_on(fs, alice, bob):
    handler = script(
        fs.scratch / "handler",
        """case $AGENT_MAIL_SUBJECT in
            hangs) sleep 60 & echo $! > hung; wait ;;
            floods) yes ;;
            fails) echo half; echo noise >&2; exit 7 ;;
            dies) kill -9 $$ ;;
            silent) echo ;;
            deaf) echo "never read it" ;;
            bytes) printf 'caf\\351' ;;
            litters) sleep 60 & echo $! > left; echo bye ;;
        esac""",
    )
    expected = {
        "hangs": ("error", "timed out after 5 s"),
        "floods": ("error", "more than 8 MiB"),
        "fails": ("error", "status 7.\n\nhalf"),
        "dies": ("error", "signal 9"),
        "silent": ("error", "printed nothing"),
        "deaf": ("done", "never read it"),
        "bytes": ("done", "caf\ufffd"),
        "litters": ("done", "bye"),
    }
    asked = {name: alice.box.send("bob", "long\n" * 30_000, subject=name) for name in expected}
    # The limit holds for every handler, and only the one that hangs may reach it.
    done = bob.run(f"message loop --once --quiet --timeout 5 --on-error keep -- {handler}")
    assert (done.returncode, done.stderr) == (0, "")
    got = answers(alice)
    for name, (status, words) in expected.items():
        assert got[asked[name]][0] == status and words in got[asked[name]][1], name
    assert [bob.box.count(folder) for folder in ("unread", "inbox", "archive")] == [0, 5, 3]
    for name in "hung", "left":
        pid = int((fs.scratch / name).read_text())
        until(lambda pid=pid: not is_running(pid))


def test_a_handler_that_cannot_start_touches_no_mail(fs, alice, bob):
    alice.box.send("bob", "hello")
    broken = script(fs.scratch / "broken", "")
    broken.write_text("#!/no/such/interpreter\n")
    for handler in "no-such-handler", broken:
        assert "cannot start" in bob.fails(1, f"message loop -- {handler}")
    assert (bob.box.count("unread"), alice.bodies()) == (1, [])


def test_mail_that_needs_or_allows_no_reply_does_not_stop_the_loop(fs, alice, bob):
    alice.box.withdraw(alice.box.send("bob", "never mind"))
    fs.drop("bob", b"From: someone@example.org\nSubject: outside\n\nhello\n")
    until(lambda: bob.box.count("unread") == 2)
    id = alice.box.send("bob", "hello")
    done = bob.run("message loop --once -- cat")
    assert (done.returncode, "cannot reply" in done.stderr) == (0, True)
    assert list(answers(alice)) == [id]
    assert [record["subject"] for record in bob.box.records()] == ["outside"]


def test_a_signal_stops_it_after_the_current_message(fs, alice, bob):
    handler = script(fs.scratch / "handler", "kill -TERM $PPID; sleep 0.1; echo finished")
    first, _ = alice.box.send("bob", "one"), alice.box.send("bob", "two")
    bob(f"message loop -- {handler}")
    assert (answers(alice), bob.box.count("unread")) == ({first: ("done", "finished\n")}, 1)

    bob.box.read()
    idle = bob.listen("message loop -- cat")
    idle.send_signal(signal.SIGINT)
    assert finish(idle) == (0, "", "")


def test_a_loop_killed_after_replying_does_not_run_the_handler_again(alice, bob):
    id = alice.box.send("bob", "hello")
    dies_before_archiving = "from memoryfs_cli import client, message; import os; "
    dies_before_archiving += "client.Box.mark = lambda *_: os.abort(); message.main()"
    assert bob.run(f"python -c '{dies_before_archiving}' loop -- echo first").returncode < 0
    time.sleep(FRESH_SECONDS)
    assert bob.run("message loop --once -- sh -c 'echo ran >&2'").stderr == ""
    assert (answers(alice), bob.box.count("archive")) == ({id: ("done", "first\n")}, 1)


def test_a_loop_that_cannot_archive_says_so_instead_of_spinning(fs, alice, bob):
    id = alice.box.send("bob", "hello")
    cur = fs.home / "boxes/bob/cur"
    cur.rmdir()
    cur.touch()
    assert "not a directory" in bob.fails(1, "message loop --once -- cat", timeout=10).lower()
    cur.unlink()
    cur.mkdir()
    bob("message loop --once -- cat")
    assert (list(answers(alice)), alice.box.count(), bob.box.count("archive")) == ([id], 1, 1)


def test_a_loop_carries_on_across_a_crash_in_the_middle_of_a_question(fs, alice, bob):
    handler = script(
        fs.scratch / "handler", "echo >> runs; until [ -e go ]; do sleep 0.02; done; cat"
    )
    loop = bob.listen(f"message loop -- {handler}")
    first = alice.box.send("bob", "one")
    until((fs.scratch / "runs").exists)
    fs.kill()
    (fs.scratch / "go").touch()
    assert "waiting" in loop.stderr.readline()
    fs.mount()
    second = alice.box.send("bob", "two")
    until(lambda: bob.box.count("archive") == 2)
    assert answers(alice) == {first: ("done", "one\n\none"), second: ("done", "two\n\ntwo")}
    assert (fs.scratch / "runs").read_text() == "\n\n"


def test_four_loops_killed_at_random_answer_each_of_1000_questions_once(alice, bob):
    asked = [alice.box.send("bob", f"question {n}", expect_reply=True) for n in range(1000)]
    chance = random.Random(5)

    def start():
        return bob.start("message loop -- cat", stdout=DEVNULL, stderr=None)

    loops = [start() for _ in range(4)]
    for progress in sorted(chance.sample(range(950), 25)):
        until(lambda progress=progress: bob.box.count("archive") > progress, 60)
        victim = chance.randrange(4)
        assert loops[victim].poll() is None
        loops[victim].kill()
        loops[victim] = start()
    until(lambda: bob.box.count("archive") == 1000, 60)
    assert Counter(reply["in_reply_to"] for reply in alice.box.records()) == Counter(asked)
    assert alice.box.count("waiting") == 0


def test_two_answerers_come_to_rest(alice, bob):
    loops = [user.listen("message loop -- cat") for user in (alice, bob)]
    # Each loop serves in order, so once it has answered this it has passed over the reply.
    for sender, recipient in [(alice, bob), (bob, alice), (alice, bob)]:
        done = recipient.box.count("archive")
        sender.box.send(recipient.name, "hello")
        until(lambda recipient=recipient, done=done: recipient.box.count("archive") > done)
    for loop in loops:
        loop.terminate()
    assert [len(finish(loop)[1].splitlines()) for loop in loops] == [1, 2]
    assert (alice.box.count("unread"), bob.box.count("unread")) == (2, 1)


def test_the_claude_example_runs_under_tmux_and_resumes_a_thread(fs, alice, bob):
    script(fs.scratch / "bin/claude", 'echo "box=$MEMORYFS_BOX $*"; cat')
    env = {"PATH": f"{fs.scratch}/bin:{fs.env['PATH']}", "TMUX_TMPDIR": fs.scratch}
    try:
        bob(f"{EXAMPLES}/in-tmux bob", env=env)
        [first] = alice.box.ask("bob", "one", timeout=20)
        [again] = alice.box.wait(alice.box.reply(first["id"], "two"), timeout=20)
        [other] = alice.box.ask("bob", "three", timeout=20)
    finally:
        bob.run("tmux kill-session -t =answerer-bob", env=env)

    def word_after(flag, reply):
        words = reply["body"].split()
        return words[words.index(flag) + 1]

    assert first["body"].startswith("box= ")
    assert word_after("--session-id", first) == word_after("--resume", again)
    assert word_after("--session-id", first) != word_after("--session-id", other)


def test_systemd_accepts_the_example_unit(fs):
    unit = fs.scratch / "answerer@oracle.service"
    unit.write_text((EXAMPLES / "answerer@.service").read_text())
    done = fs.run("systemd-analyze", "verify", unit)
    assert (done.returncode, done.stderr) == (0, "")
