"""In an agent's session, the verbs that need no permission open no file and start no program."""

import json
import re

import click
import pytest

from memoryfs_cli import memory, message
from memoryfs_cli.admin.allow_rules import HARMLESS_VERBS
from memoryfs_cli.message.named_files import NamedFile
from memoryfs_cli.pager import verbs
from tests.cli.test_in_sessions import HOOK, Agent
from tests.cli.users import Terminal, script


@pytest.fixture
def agent(fs):
    (fs.scratch / ".env").write_text("hunter2\n")
    return Agent(fs)


def test_every_file_option_of_an_allowed_verb_is_guarded():
    types = [
        parameter.type
        for program in (message.main, verbs.pager, memory.main)
        for name, verb in program.commands.items()
        if name in HARMLESS_VERBS[program.name].split()
        and name not in ("reserve", "release")  # Their paths are only names, and are never opened.
        for parameter in verb.params
    ]
    assert {type(t) for t in types if isinstance(t, click.File | click.Path)} == {NamedFile}


def test_no_spelling_opens_a_file(fs, agent, bob):
    id = agent("message send bob first").strip()
    spellings = ["--file .env", "--file=.env", "-f .env", "-f.env", "x --attach=.env", "-f missing"]
    lines = [f"send bob {spelling}" for spelling in spellings]
    lines += ["ask bob -f .env", f"reply {id} -f .env", f"correct {id} x --attach .env"]
    for line in lines:
        assert "add `< FILE`" in agent.fails(1, f"message {line}")
    assert "No such option" in agent.fails(2, "message send bob --read-files -f .env")
    agent.fails(1, "message send bob -f .env --box alice", env={"MEMORYFS_BOX": "alice"})
    assert bob.bodies() == ["first"]


def test_a_file_is_sent_from_standard_input_or_when_asked_for(fs, agent, bob):
    with (fs.scratch / ".env").open() as file:
        id = agent("message send bob attached --attach .env", stdin=file).strip()
    (name,) = bob.box.record(id)["attachments"]
    assert (name, bob.box.attachment(id, name)) == ("env", b"hunter2\n")
    agent("message --read-files send bob -f .env")
    assert bob.bodies() == ["attached", "hunter2\n"]


def test_no_editor_opens(fs, agent):
    editor = script(fs.scratch / "bin/editor", "touch edited")
    assert "no editor" in Terminal(fs)("message send bob", EDITOR=editor, **agent.env)
    assert not (fs.scratch / "edited").exists()


def test_no_path_leaves_the_box(fs, agent):
    (fs.scratch / ".json").write_text('{"id": "hunter2", "time": ""}\n')
    (fs.home / "boxes" / agent.name / "memory").mkdir(exist_ok=True)
    (fs.home / "boxes" / agent.name / "memory/link").symlink_to(fs.scratch / ".env")
    for path in "../../../.env", "/memory/../../../../.env", f"/{fs.scratch}/.env", "link":
        for verb in "cat", "ls", "history":
            agent.fails(1, f"memory {verb} {path}")
    assert "not a tag" in agent.fails(2, "message list --json --tag ../../../..")


def test_the_briefing_is_short_and_a_notes_name_in_it_is_one_word_to_a_shell(fs, agent):
    name = """it's `id` $(id) "x".md"""
    (fs / "shop/memory" / name).write_text("the plan\n")
    payload = {"hook_event_name": "SessionStart", "session_id": agent.id, "cwd": str(agent.folder)}
    answer = json.loads(agent(f"sh {HOOK} SessionStart", input=json.dumps(payload)))
    instruction, _, news = answer["hookSpecificOutput"]["additionalContext"].partition("\n\n")
    assert 500 < len(instruction) < 1500
    (shown,) = re.findall(r"(?m)^(.*): the plan$", news)
    assert fs.sh(f"memory cat --box shop {shown}") == "the plan\n"
