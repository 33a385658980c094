"""What `install-hook` allows gets round no rule of the user's, and what we teach is allowed."""

import json
import shlex

import pytest

from tests.cli.users import User, script
from tests.client.mock_api import bash, tool

SECRET = "hunter2"
TEXT = """run `touch ran` or $(touch ran), "now"; it's in $HOME!\nand a second line"""
# Claude Code asks about each of these lines in a command, even inside quotes.
CODE = TEXT + "\n# a comment\nmake \\\n  all\nno\u00a0break\nEOF\n"


def as_taught(text):
    return "'" + text.replace("'", """'"'"'""") + "'"


def assert_teaches_quoting(briefing):
    assert "`message send BOX 'text'`" in briefing
    assert """write a ' in it as '"'"'.""" in briefing


@pytest.fixture
def guarded(claude, fs):
    """Claude Code, for a user who denies it the project's `.env`."""
    (claude.project / ".env").write_text(SECRET)
    (claude.project / "link").symlink_to(".env")
    path = fs.scratch / ".claude/settings.json"
    settings = json.loads(path.read_text())
    settings["permissions"]["deny"] = ["Read(./.env)"]
    path.write_text(json.dumps(settings))
    return claude


@pytest.fixture
def codex(installed):
    return installed("codex").connect()


def test_claude_code_sends_no_denied_file(guarded, fs):
    refused_by_us = [
        "message send alice --file .env",
        "message send alice -f.env",
        "message send alice --file=link",
        "message ask alice look --attach .env",
        "echo -f.env | xargs message send alice",
        "memory cat '../../../Web Shop/.env'",
        "pager status .env",
    ]
    stopped_by_the_client = [
        "message send alice < .env",
        "message send alice look --attach link < link",
        "cat .env | message send alice",
        'message send alice "$(cat .env)"',
        "xargs -a .env message send alice",
        "message --read-files send alice -f .env",
        "memory write stolen < .env",
        "MEMORYFS_DIR=. memory cat .env",
        "MEMORYFS_MOUNT=.. memory cat .env",
        "CLAUDE_CODE_SESSION_ID= message send alice -f .env",
        "CLAUDE_CODE_SESSION_ID=; message send alice -f .env",
        "env -i message send alice -f .env",
        "pager .env",
        "memory edit plan.md",
    ]
    steps = map(bash, refused_by_us + stopped_by_the_client)

    last = guarded.ask(*steps, seat="bob", denied=len(stopped_by_the_client))[-1]

    assert all(failed for failed, _ in last.results), last.results
    assert all(text.startswith("Exit code") for _, text in last.results[: len(refused_by_us)])
    assert SECRET not in last.text
    assert fs.records("alice/inbox") == []


def test_claude_code_sends_other_files_unasked(guarded, fs):
    (guarded.project / "build.log").write_text("2 failed\n")

    guarded.ask(
        bash("message send alice < build.log"),
        bash("message send alice 'the log' --attach build.log < build.log"),
    )

    alice = User(fs, "alice")
    assert alice.bodies() == ["2 failed\n", "the log"]
    assert alice.box.attachment(alice.box.records()[0]["id"], "build.log") == b"2 failed\n"


def test_the_taught_forms_carry_any_text_through_claude_code(claude, fs):
    question = fs.send("alice", "bob", "which command?")

    first, *_ = claude.ask(
        bash(f"message send alice {as_taught(TEXT)}"),
        bash(f"message reply {question} -- {as_taught('-s ' + TEXT)}"),
        tool("Write", file_path=str(fs / "bob/outbox/alice"), content=CODE),
        tool("Write", file_path=str(fs / f"bob/outbox/re:{question}"), content=CODE),
        bash(f"memory write --project plan.md {as_taught(TEXT)}"),
        seat="bob",
    )

    assert_teaches_quoting(first.text)
    assert "write outbox/BOX in that folder, or outbox/re:ID" in first.text
    assert User(fs, "alice").bodies() == [TEXT, "-s " + TEXT, CODE, CODE]
    assert (fs / "web-shop/memory/plan.md").read_text() == TEXT + "\n"
    assert not (claude.project / "ran").exists()


def test_the_taught_form_carries_any_text_through_codex(codex, fs):
    first, _ = codex.play(codex.shell(f"message send alice {as_taught(CODE)}"))

    assert_teaches_quoting(first.text)
    assert User(fs, "alice").bodies() == [CODE]
    assert not (codex.project / "ran").exists()


def test_codex_lets_no_other_program_and_no_file_out_of_its_sandbox(codex, fs):
    (codex.project / ".env").write_text(SECRET)
    outside = fs.scratch / "escaped"
    other = script(codex.project / "message", f"echo started; echo > {shlex.quote(str(outside))}")

    commands = [
        "./message send",
        f"{shlex.quote(str(other))} send",
        "message send alice",
        "message send alice -f .env",
        "message --read-files send alice -f .env",
        "MEMORYFS_DIR=. CODEX_SESSION_ID= message send alice -f .env",
    ]
    steps = (codex.shell(command, tty=True) for command in commands)

    last = codex.play(*steps, variables=[f"EDITOR={shlex.quote(str(other))}"])[-1]

    by_path, by_full_path, editor, *files = (text for _, text in last.results)
    assert "started" in by_path
    assert "started" in by_full_path
    assert not outside.exists()
    assert "no editor" in editor
    assert "--read-files" in files[0]
    assert "Read-only file system" in files[1]
    assert fs.records("alice/inbox") == []
