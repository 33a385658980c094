"""What one session learned reaches the model of a later one, also in another client."""

import json
import re

import pytest

from tests.client.mock_api import bash, tool
from tests.harness import until
from tests.search.patience import patient
from tests.support.recall import ask, mount_with_model, status

DECISION = "We chose SQLite over Postgres as the database because ops cannot run another server."
REWORDED = "remind me why our storage engine is sqlite rather than postgresql"
HINT = "notes that may be related"
MAILED = "Agreed: failed webhooks are retried five times, with exponential backoff."


@pytest.fixture
def fs():
    with patient(mount_with_model()) as mount:
        yield mount
        mount.verify()


def make_repository(fs, folder):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], [*identity, "commit", "--allow-empty", "-m", "Start"]):
        fs.run("git", *words, cwd=folder).check_returncode()


def wait_for_index(fs):
    until(lambda: not status(fs)["index_backlog"], 60)


def test_a_moved_repository_keeps_its_briefing_its_hints_and_its_mail(claude, fs):
    make_repository(fs, claude.project)
    claude.ask(bash(f"memory write db.md '{DECISION}'"))
    peer = claude.open()
    claude.ask(bash(f"message send {peer} '{MAILED}'"))
    claude.tmux("kill-server")
    claude.until(lambda: not any(box["listening"] for box in claude.boxes()))
    claude.project = claude.project.rename(fs.scratch / "moved")
    wait_for_index(fs)

    question = "how often do we try a webhook again"
    first, last = claude.ask(bash(f"memory recall {question}"))

    assert DECISION[:40] in first.text and MAILED not in first.text
    ((failed, recalled),) = last.results
    assert not failed and recalled.count(MAILED) == 1
    assert HINT not in last.text

    # A hook does not wait for a slow model, so on a busy machine the hint comes after a tool call.
    # This question takes its turn after the hook's, so the hint is found by then.
    script = claude.script(lambda: ask(fs, "web-shop", REWORDED) and bash("sleep 1"))
    script.prompt = REWORDED
    claude.run("-p", REWORDED)
    assert re.search(rf"{HINT}.*\n/.*/db\.md: We chose SQLite", script.requests[-1].text)


def test_what_claude_code_saves_by_itself_is_recalled_from_codex(claude, fs, installed):
    codex = installed("codex").connect()
    make_repository(fs, claude.project)
    adopted = fs.run("memory", "adopt", "--yes", cwd=claude.project)
    assert adopted.returncode == 0, adopted.stderr
    settings = json.loads((claude.project / ".claude/settings.local.json").read_text())
    folder = settings["autoMemoryDirectory"]

    note = f"---\nname: database\ndescription: The choice of database\n---\n{DECISION}\n"
    first, last = claude.ask(tool("Write", file_path=f"{folder}/database.md", content=note))
    assert folder in first.system, "the client does not tell its model to keep memories there"
    assert [failed for failed, _ in last.results] == [False]

    ((_, recalled),) = codex.play(codex.shell("memory recall why did we pick sqlite"))[-1].results
    assert "database.md" in recalled and "ops cannot run another server" in recalled
