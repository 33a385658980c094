"""What reaches the model, as the mock of its API saw it.

No test here waives permissions for the mount or the commands: `ask` fails on a denial, and
an interactive session would stop at the prompt.
"""

import json
import re

import pytest

from tests.client.mock_api import bash, refuse, say, tool
from tests.harness import BIN, until

MCP = "mcp__plugin_memoryfs_mail__"


def addresses(request):
    return re.findall(r"Your mail address is ([a-z0-9_-]+)", request.text)


def senders(fs, box):
    return [record["from"] for record in fs.records(f"{box}/inbox")]


def sending(fs, to, text, then):
    """A step of the model before which alice sends mail."""
    return lambda: fs.send("alice", to, text) and then


def test_a_new_session_learns_its_address_its_peers_and_the_projects_notes(claude, fs):
    peer = claude.open()
    claude.tell(peer, bash("memory write --project /memory/deploy-plan.md 'ship on Friday'"))

    first, *_, last = claude.ask(bash("printenv MAILBOX"), options=["--allowedTools=Bash"])

    (address,) = addresses(first)
    assert re.fullmatch("web-shop-[0-9a-f]{8}", address)
    assert address != peer
    assert f"{peer} (idle)" in first.text
    assert "deploy-plan.md" in first.text
    assert last.results == [(False, str(fs / address))]
    for skill in ("message", "pager", "memory", "collaborate", "answer-mail"):
        assert f"memoryfs:{skill}" in first.text


def test_mail_during_a_tool_call_comes_once_with_the_next_request(claude, fs):
    (claude.project / "news").write_text("the build is red")
    during = bash(f"cat news > {fs / 'alice/outbox/bob'}; sleep 0.3; echo finished")

    before, after, later = claude.ask(
        during, bash("true"), seat="bob", options=["--allowedTools=Bash"]
    )

    assert "the build is red" not in before.text
    assert after.results == [(False, "finished")]
    assert re.search(r"Peers wrote this.*From: alice.*the build is red", after.text, re.S)
    assert later.text.count("the build is red") == after.text.count("the build is red")
    assert later.text.count("Peers wrote this") == 1
    assert fs.records("bob/unread") == []


def test_the_largest_delivery_is_not_cut_by_the_client(claude, fs):
    ids = [fs.send("alice", "bob", f"{'🐛' * 900}\nend of {n}") for n in range(8)]

    last = claude.ask(bash("true"), bash("true"), bash("true"), seat="bob")[-1]

    assert fs.records("bob/unread") == []
    assert all(f"end of {n}\n--- end {id} ---" in last.text for n, id in enumerate(ids))


def test_the_monitor_wakes_an_idle_session(claude, fs):
    box = claude.open()
    requests = claude.tell(box)

    fs.send("alice", box, "wake up, the build is red")

    claude.until(lambda: "wake up, the build is red" in requests[-1].text)
    assert re.search(rf"1 unread for {box}", requests[-1].text)
    claude.until(lambda: fs.records(f"{box}/unread") == [])


def test_an_interrupt_holds_a_stop_once(claude, fs):
    first = sending(fs, "bob", "Priority: interrupt\nstop the deploy", say("Finished."))
    second = sending(fs, "bob", "Priority: interrupt\nand roll back", say("Stopped."))

    _, held = claude.ask(first, second, seat="bob")

    assert re.search("Peers wrote this.*stop the deploy", held.text, re.S)
    assert [record["subject"] for record in fs.records("bob/unread")] == ["and roll back"]


def test_plain_mail_does_not_hold_a_stop(claude, fs):
    requests = claude.ask(sending(fs, "bob", "no hurry", say("Finished.")), seat="bob")

    assert len(requests) == 1
    assert len(fs.records("bob/unread")) == 1


def test_a_subagent_does_not_get_its_parents_mail(claude, fs):
    child = claude.script(sending(fs, "bob", "for the parent", bash("true")), bash("true"))
    delegate = tool("Agent", description="help", prompt=child.prompt, run_in_background=False)

    parent = claude.ask(delegate, seat="bob")

    assert len(child.requests) == 3
    assert not any("for the parent" in request.text for request in child.requests)
    assert "for the parent" in parent[-1].text


def test_mail_that_a_subagent_reads_still_reaches_its_parent(claude, fs):
    child = claude.script(sending(fs, "bob", "for the parent", bash("message read")))
    delegate = tool("Agent", description="help", prompt=child.prompt, run_in_background=False)

    parent = claude.ask(delegate, seat="bob")

    assert "for the parent" in child.requests[-1].text
    assert "for the parent" in parent[-1].text
    assert fs.records("bob/unread") == []


@pytest.mark.parametrize("way", ["whole", "head", "Read", "MCP"])
def test_each_message_reaches_the_model_whole_and_once_however_it_is_read(claude, fs, way):
    step = {
        "whole": bash("message read"),
        "head": bash("message read | head -12"),
        "Read": tool("Read", file_path=str(fs / "bob/next")),
        "MCP": tool(f"{MCP}read_mail"),
    }[way]

    def six_arrive():
        for n in range(6):
            fs.send("alice", "bob", f"Subject: news\n\nbody number {n}")
        return step

    last = claude.ask(six_arrive, bash("true"), seat="bob")[-1]

    assert "body number 0" in last.results[0][1]
    assert [last.text.count(f"body number {n}") for n in range(6)] == [1] * 6
    assert fs.records("bob/unread") == []


def test_mail_in_a_refused_request_is_there_for_the_seats_next_session(claude, fs):
    id = fs.send("alice", "bob", "the build is red")
    script = claude.script(*[refuse()] * 50)  # The client tries again with fewer features.

    claude.run("-p", script.prompt, seat="bob", status=1)

    assert "the build is red" in script.requests[0].text
    until(lambda: '"delivered"' in (fs / f"alice/by-id/{id}/receipts.json").read_text())
    assert re.search("Unread: 1.*the build is red", claude.ask(seat="bob")[0].text, re.S)


def test_a_session_whose_start_hook_never_ran_starts_at_its_prompt(unplugged, fs):
    fs.run("memoryfs", "install-hook").check_returncode()
    path = fs.scratch / ".claude/settings.json"
    settings = json.loads(path.read_text())
    del settings["hooks"]["SessionStart"]
    path.write_text(json.dumps(settings))
    fs.send("alice", "bob", "the build is red")

    first, _ = unplugged.ask(bash("message send alice thanks"), seat="bob")

    assert addresses(first) == ["bob"]
    assert "the build is red" in first.text
    assert senders(fs, "alice") == ["bob"]


def test_mailbox_is_set_although_the_monitor_starts_before_the_box_is_known(claude, fs):
    slow = fs.scratch / "bin/memoryfs"
    slow.write_text(f'#!/bin/sh\n[ "$1" = session-start ] && sleep 3\nexec {BIN}/memoryfs "$@"\n')
    slow.chmod(0o755)
    box = claude.open("--allowedTools=Bash")

    assert claude.tell(box, bash("printenv MAILBOX"))[-1].results == [(False, str(fs / box))]


@pytest.mark.timeout(300)  # The prompt comes at the next full minute.
def test_a_scheduled_prompt_does_not_lift_the_loop_guard(claude, fs):
    fs.configure("turn_limit = 1")
    box = claude.open()
    both = f"echo hi >{fs.mnt}/alice/outbox/{box}; echo hi >{fs / box}/outbox/alice"
    fired = claude.script()
    schedule = tool("CronCreate", cron="* * * * *", prompt=fired.prompt, recurring=False)

    def start_a_loop():
        claude.until(lambda: fs.run("sh", "-c", both).returncode)
        return schedule

    claude.tell(box, start_a_loop)
    until(lambda: fired.requests, 150)

    assert fs.run("sh", "-c", both).returncode


def test_the_write_tool_works_on_ctl(claude, fs):
    write = tool("Write", file_path=str(fs / "bob/ctl"), content="about the parser\n")

    again = tool("Write", file_path=str(fs / "bob/ctl"), content="about the lexer\n")

    results = claude.ask(write, again, seat="bob")[-1].results

    assert [failed for failed, _ in results] == [False, False], results
    assert json.loads((fs / "bob/status.json").read_text())["about"] == "the lexer"
    assert (fs / "bob/errors").read_text() == ""


def test_a_session_started_from_anothers_shell_has_its_own_address(claude, fs):
    worker = claude.script(
        sending(fs, "bob", "for the lead", bash("message send carol 'by shell'")),
        tool("ToolSearch", query=f"select:{MCP}send"),
        tool(f"{MCP}send", to="carol", body="by MCP"),
    )

    lead = claude.ask(
        bash(f"claude -p {worker.prompt}"), seat="bob", options=["--allowedTools=Bash(claude *)"]
    )

    (address,) = addresses(worker.requests[0])
    assert addresses(lead[0]) == ["bob"]
    assert address.startswith("web-shop-")
    assert senders(fs, "carol") == [address, address], worker.requests[-1].results
    assert "for the lead" not in worker.requests[-1].text
    assert "for the lead" in lead[-1].text


def test_the_address_and_what_is_owed_outlast_compact_clear_and_continue(claude, fs):
    box = claude.open()
    claude.tell(box)
    question = fs.send("alice", box, "Expect: reply\nPriority: low\nwhich port?")
    assert "which port?" in claude.tell(box)[0].text

    def check():
        first, *_ = claude.tell(
            box,
            bash("message send carol 'by shell'"),
            tool("ToolSearch", query=f"select:{MCP}send"),
            tool(f"{MCP}send", to="carol", body="by MCP"),
        )
        assert "Peers wrote this" not in first.text  # The context was indeed emptied.
        assert addresses(first) == [box]
        assert re.search(f"You owe a reply to.*{question}", first.text)

    claude.type("/compact")
    claude.until(lambda: "Compacted" in claude.screen())
    check()
    claude.type("/clear")
    claude.until(lambda: "Compacted" not in claude.screen())
    check()
    claude.type("/exit")
    claude.until(lambda: claude.state(box) == "dormant" and not claude.screen())
    later = fs.send("alice", box, "Expect: reply\nPriority: low\nwhich host?")
    (fs / box / "next").read_text()
    assert claude.open("--continue") == box
    resumed, *_ = claude.tell(box, tool(f"{MCP}send", to="carol", body="by MCP"))

    assert set(addresses(resumed)) == {box}
    assert re.search(f"You owe a reply to.*{question}.*{later}", resumed.text)
    assert senders(fs, "carol") == [box] * 5


def test_the_write_tool_sends_once_and_shows_a_mistyped_recipient(claude, fs):
    *_, last = claude.ask(
        tool("Write", file_path=str(fs / "bob/outbox/alice"), content="the build is green\n"),
        tool("Write", file_path=str(fs / "bob/outbox/alcie"), content="lost?\n"),
        tool("Read", file_path=str(fs / "bob/errors")),
        seat="bob",
    )

    sent, mistyped, errors = last.results
    assert not sent[0], sent
    assert mistyped[0]
    assert "alcie" in mistyped[1]
    assert "nearest: alice" in errors[1]
    assert [record["subject"] for record in fs.records("alice/inbox")] == ["the build is green"]


def test_read_grep_and_glob_work_on_the_mount_and_mark_nothing(claude, fs):
    fs.send("alice", "carol", "Subject: status\nthe build is red")
    (message,) = (fs / "carol/unread").iterdir()

    *_, last = claude.ask(
        tool("Read", file_path=str(message)),
        tool("Grep", pattern="build is red", path=str(fs.mnt)),
        tool("Glob", pattern="**/*.eml", path=str(fs / "carol")),
        options=["--tools=Read,Grep,Glob"],
    )

    read, grep, glob = (text for _, text in last.results)
    assert "the build is red" in read
    assert f"carol/unread/{message.name}" in grep
    assert f"inbox/{message.name}" in glob
    status = json.loads((fs / "carol/status.json").read_text())
    assert (status["unread"], status["doorbell"]) == (1, "ringing")


def test_install_hook_alone_delivers_and_is_what_lifts_the_prompts(unplugged, fs):
    steps = (
        bash("message send alice 'by command'"),
        tool("Write", file_path=str(fs / "bob/outbox/alice"), content="by file\n"),
        bash(f"cat {fs / 'bob/next'}"),
        bash("message loop --once -- id"),
    )
    fs.send("alice", "bob", "the build is red")
    assert "the build is red" not in unplugged.ask(*steps, seat="bob", denied=4)[-1].text

    fs.run("memoryfs", "install-hook").check_returncode()

    assert "the build is red" in unplugged.ask(*steps, seat="bob", denied=1)[0].text
    assert senders(fs, "alice") == ["bob", "bob"]


def test_the_state_follows_a_permission_prompt_and_the_escape_key(claude):
    box = claude.open()

    claude.type(claude.script(bash("touch not-allowed")).prompt)
    claude.until(lambda: claude.state(box) == "blocked" and "proceed?" in claude.screen())
    claude.tmux("send-keys", "Escape")  # No hook tells of this.

    claude.until(lambda: claude.state(box) == "idle")
