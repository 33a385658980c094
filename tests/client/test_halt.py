"""Halts and reserved files, by what the real clients then do and tell their models."""

import os
import signal

import pytest

from memoryfs_cli.client import Box, Reservations
from tests.client.mock_api import bash, tool
from tests.support.agent import Agent
from tests.support.tool_calls import make_repository

REASON = 'the "deploy" is $(broken) \\ 🐛'
ANY_TOOL = ["--allowedTools=Bash,Write,Agent"]
FILES = ("cart.py", "free.py")


def memoryfs(fs, *words):
    fs.run("memoryfs", *words).check_returncode()


@pytest.mark.parametrize("server", ["running", "frozen", "dead"])
def test_halting_all_stops_a_subagent_and_its_parent(claude, fs, server):
    pid = fs.pid

    def halt_and_go_on():
        if server == "frozen":
            os.kill(pid, signal.SIGSTOP)
        elif server == "dead":
            fs.kill()
        memoryfs(fs, "halt", "--all", "--reason", REASON)
        return bash("touch child-after")

    child = claude.script(bash("touch child-before"), halt_and_go_on, bash("touch child-later"))
    delegate = tool("Agent", description="help", prompt=child.prompt, run_in_background=False)
    parent = claude.script(delegate, bash("touch parent-after"), bash("touch parent-later"))
    try:
        claude.run("-p", parent.prompt, *ANY_TOOL)
    finally:
        if server == "frozen":
            os.kill(pid, signal.SIGCONT)

    assert os.listdir(claude.project) == ["child-before"]
    assert (len(child.requests), len(parent.requests)) == (2, 2)  # Both turns ended there.


def test_resume_wakes_a_later_session_of_a_halted_project(claude, fs):
    Agent(fs, claude.project.name).start()
    memoryfs(fs, "halt", "web-shop", "--reason", REASON)
    claude.tmux("new-session", "-d", "-x", 200, "-y", 50, "claude --allowedTools=Bash")
    claude.until(lambda: any(box["listening"] for box in claude.boxes()))
    script = claude.script(bash("touch early"), bash("touch late"))
    claude.type(script.prompt)
    claude.until(lambda: "The operator has halted" in claude.screen())
    assert len(script.requests) == 1

    memoryfs(fs, "resume", "web-shop")

    claude.until((claude.project / "late").exists)
    woken = script.requests[1]
    assert [failed and REASON in text for failed, text in woken.results] == [True]
    assert "lifted the halt" in woken.text
    assert not (claude.project / "early").exists()


def test_an_edit_of_a_file_reserved_in_another_worktree_is_denied(claude, fs):
    make_repository(fs, claude.project.name, "second")
    holder = Agent(fs, "second").start()
    Reservations(Box(str(fs / holder.box))).reserve("cart.py", why="rewriting the cart")
    writes = [tool("Write", file_path=f"{claude.project}/{name}", content="x") for name in FILES]

    *_, last = claude.ask(*writes, bash("message reserve free.py"), options=ANY_TOOL, denied=1)

    (denied, why), *others = last.results
    assert denied and holder.box in why and "rewriting the cart" in why
    assert [failed for failed, _ in others] == [False, False]
    assert [(claude.project / name).exists() for name in FILES] == [False, True]
