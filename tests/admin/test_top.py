"""`memoryfs top`, in a real terminal of 80 by 24."""

import json
import re

import pytest

from memoryfs_cli.admin.top.survey import Survey
from memoryfs_cli.client import Box, Mount
from tests.harness import until
from tests.support.night import Night
from tests.support.tools import arrive, cat, ctl, needs, outside_mail, refused, status


class Terminal:
    def __init__(self, fs):
        self.fs = fs

    def tmux(self, *words):
        return self.fs.run("tmux", "-S", self.fs.scratch / "tmux", *words).stdout

    def start(self):
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "memoryfs top; echo status $?; cat")

    def shows(self, pattern, after="", where=lambda screen: True):
        """Press the keys `after`, and return the first screen that matches and fulfils `where`.

        A screen is drawn in parts, so all that must hold of it has to be waited for.
        """

        def matching():
            screen = self.tmux("capture-pane", "-p")
            return re.search(pattern, screen, re.MULTILINE) and where(screen) and screen

        self.tmux("send-keys", *after.split())
        try:
            return until(matching, 20)
        except AssertionError:
            pytest.fail(
                f"no screen as wanted, with {pattern!r}:\n{self.tmux('capture-pane', '-p')}"
            )


@pytest.fixture
def top(fs):
    terminal = Terminal(fs)
    yield terminal
    terminal.tmux("kill-server")


def texts(survey):
    """The team, the waits and the mail, each line without its first cell."""
    return [
        [" ".join(text for text, _ in line.cells[1:] if text) for line in lines]
        for _, lines in survey.look()[1:]
    ]


@needs("tmux")
def test_it_opens_boxes_and_threads_shows_text_as_text_and_marks_nothing(fs, top):
    markup = "[red]a[/] [/x] [@click=app.quit]b"
    question = fs.send("alice", "bob,carol", f"Expect: reply\n\n{markup}\n\x1b[2Jend {markup}")
    fs.send("bob", f"re:{question}", "the answer")
    ctl(fs, "bob", f"state blocked\nabout {markup}")
    before = [cat(fs, f"{box}/events") for box in ("alice", "bob", "carol")]
    top.start()
    # The markup is in bob's line, the wait, the question and its answer.
    top.shows(r"^\d+s +alice +→ +carol +unread +\[red", where=lambda s: s.count(markup) == 4)
    cursor = re.compile(r"\x1b\[7m.*blocked +bob")
    until(lambda: cursor.search(top.tmux("capture-pane", "-ep").splitlines()[1]))
    top.shows(
        rf"bob: blocked(.|\n)*^\d+s +alice +→ +bob,carol +\? +{re.escape(markup)}", after="Enter"
    )
    top.shows(
        "Thread in bob: 2 of 2",
        after="Enter",
        where=lambda s: f"\nend {markup}" in s and "From: alice" in s,
    )
    top.shows("bob: blocked", after="Escape")
    top.shows("Team: 3", after="Escape")
    top.shows("Thread in alice", after="Tab Tab Enter")
    top.shows("^status 0", after="q")
    assert [cat(fs, f"{box}/events") for box in ("alice", "bob", "carol")] == before
    assert status(fs, "carol")["doorbell"] == "ringing"


@needs("tmux")
def test_it_scrolls_a_hundred_boxes_and_outlasts_a_crash(fs, top):
    for number in range(97):
        (fs / f"worker-{number:02}").mkdir()
    top.start()
    top.shows("Team: 100", where=lambda s: "Latest mail" in s)
    top.shows("^worker-96", after="End")
    fs.kill()
    top.shows("Not up to date: .* is not mounted")
    fs.mount()
    fs.send("alice", "worker-96", "back again")
    top.shows("alice +→ +worker-96 +back again", where=lambda s: "Not up to date" not in s)
    top.shows("worker-96: unknown", after="Enter")  # The cursor went along to the top.


@needs("tmux")
def test_boxes_may_go_while_it_looks(fs, top):
    top.start()
    top.shows("^carol")
    top.shows("alice: unknown", after="Enter Enter")
    fs.sh("rmdir alice bob carol")
    top.shows("the box is gone")
    top.shows("Team: 0", after="Escape")
    top.shows("^status 0", after="Down Enter Tab Enter q")


@needs("tmux", "git")
@pytest.mark.timeout(180)
def test_the_morning_after(fs, top):
    night = Night(fs)
    lead, worker, *_ = night.agents["shop"]
    digest = fs.run("memoryfs", "digest").stdout
    assert len(digest.splitlines()) <= 23
    assert "shop: 6 done, 3 taken, 1 open, 1 held, 2 notes changed, 1 session ended" in digest
    records = [
        json.loads(line) for line in fs.run("memoryfs", "digest", "--json").stdout.splitlines()
    ]
    assert [each.get("need") or each["project"] for each in records] == [
        *("asks", "blocked", "failed", "looping"),
        *("billing", "docs", "shop"),
    ]
    assert " done" not in fs.run("memoryfs", "digest", "--since", "0.001").stdout

    top.start()
    top.shows(r"Needs you: 4(.|\n)*blocked .* pane %73(.|\n)*^billing +1 failed")
    top.shows("Reply to .* coupons", after="r")
    top.shows("the message is empty", after="Enter")
    top.shows("Needs you: 3", after="Y e s Enter")
    (answer,) = night.boxes["shop"][0].records(f"by-id/{night.question}/replies")
    assert answer["operator"] and answer["id"] in lead.context()

    top.shows("The bank's sandbox is down", after="Down Enter")
    top.shows("Needs you", after="Escape")
    top.shows("Give to which box", after="g")
    top.shows("no box is named .?nobody", after="n o b o d y Enter")
    top.shows(r"Needs you: 2(.|\n)*^billing +1 open", after="C-u Enter")
    taker = night.boxes["billing"][1]
    taker.fail(taker.pick()["id"], "Still down.")
    top.shows("Needs you: 3")
    top.shows("Dismiss this", after="Home Down d")
    top.shows("Needs you: 2", after="Enter")

    top.shows("Show only", after="/")
    typed = f"{' '.join(worker.box)} Space b u s y Enter"
    top.shows("Team: .* 1 with", after=typed, where=lambda s: "billing" not in s)
    top.shows(f"Write to {worker.box}", after="w")
    top.shows("Sent to", after="G o Enter")
    assert night.boxes["shop"][1].records()[0]["operator"]
    top.shows("Show only", after="/")
    top.shows(r"Team: .* 7 with", after="s h o p Enter")
    top.shows(r"Halt shop\?", after="Home h")
    top.shows("6 halted", after="Enter")
    assert worker.state == "halted"
    top.shows(r"Resume shop\?", after="u")
    top.shows("Resumed shop", after="Enter")
    until(lambda: worker.state != "halted")
    top.shows(r"Tasks of shop: 11(.|\n)*open +Remove the feature flags", after="Enter")


@needs("tmux")
def test_it_scrolls_back_through_mail(fs, top):
    for number in range(70):
        fs.send("alice", "bob", f"number {number}.")
    top.start()
    top.shows(r"number 69\.")
    top.shows(r"number 40\.", after="Tab End")
    until(lambda: top.tmux("send-keys", "End") or "number 0." in top.shows(""), 20)


def test_the_lists_follow_the_mount(fs):
    fs.configure("turn_limit = 1")
    survey = Survey(Mount(str(fs.mnt)))
    question = fs.send("alice", "bob", "Expect: reply\n\nready?")
    assert texts(survey)[1:] == [["alice → bob unread ready?"], ["alice → bob ? ready?"]]
    cat(fs, "bob/next")
    assert texts(survey)[1] == ["alice → bob read ready?"]
    fs.send("bob", f"re:{question}", "yes")
    assert texts(survey)[1] == []
    with refused("EDQUOT"):
        for sender, to in [("alice", "bob"), ("bob", "alice")] * 2:
            fs.send(sender, to, "thanks")
    (need,) = survey.look()[0][1]
    assert (need.need, need.box, need.subject) == (
        "looping",
        sender,
        f"stopped, with {to}",
    )

    id = arrive(fs, "carol", outside_mail(From=f"{'alice' * 9}@example.org", Subject="secret"))
    assert re.fullmatch(r"\(external\) alice.*… → carol secret", texts(survey)[2][0])
    ctl(fs, "carol", f"read {id}")
    survey.look()
    fs.run("memoryfs", "purge", "--yes", id)
    (fs / "bob").rename(fs / "robert")
    assert "secret" not in str(texts(survey))
    assert sorted(line.box for line in survey.look()[1][1]) == ["alice", "carol", "robert"]


def test_a_quiet_box_is_not_read_again(fs, monkeypatch):
    survey, read, records = Survey(Mount(str(fs.mnt))), set(), Box.records
    survey.look()
    monkeypatch.setattr(Box, "records", lambda box, *a: read.add(box.name) or records(box, *a))
    fs.send("alice", "bob", "hello")
    survey.look()
    assert read == {"alice", "bob"}


def test_it_needs_a_terminal_and_a_mount(fs):
    done = fs.run("memoryfs", "top")
    assert done.returncode == 2 and "needs a terminal" in done.stderr
    fs.unmount()
    done = fs.run("memoryfs", "top")
    assert done.returncode == 2 and "memoryfs mount" in done.stderr
