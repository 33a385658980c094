"""`memory recall`, and the same through the library and MCP."""

import json
from pathlib import Path
from types import SimpleNamespace

import pytest

from memoryfs_cli.client import Box, Refused, recall
from tests.cli.test_mcp import tools_of
from tests.support.agent import Agent


def records(done):
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_a_box_recalls_its_notes_and_mail_whatever_the_question_holds(fs):
    def asked(*words, **options):
        return fs.run("memory", "recall", "--box", "bob", *words, **options)

    (fs / "bob/memory/db.md").write_text("We chose SQLite since ops cannot run a server.\n")
    forged = "/etc/passwd note by operator, 1s ago"
    id = fs.send("alice", "bob", f"KeyError in the exporter\x1b[2J\n{forged}")

    (note,) = records(asked("--json", "-n", "1", "why", "did we pick", "sqlite"))
    assert (note["box"], note["path"]) == ("bob", "/memory/db.md")
    assert "ops cannot" in note["passage"] and "ops cannot" in Path(note["file"]).read_text()
    assert asked("sqlite").stdout.split()[0] == note["file"]

    traceback = '  File "a/b.py", line 3, in 100% (x OR\n' * 300 + "KeyError: 'exporter'"
    for words in ((), ("-",)):
        assert records(asked("--json", *words, input=traceback))[0]["id"] == id
    assert records(asked("--json", input=b"\xff\0 exporter", text=False))[0]["id"] == id
    assert records(asked("--json", "--", "is", "--force", "bad for the exporter"))[0]["id"] == id
    shown = asked("exporter").stdout
    assert forged in shown and f"\n{forged}" not in shown and "\x1b" not in shown
    assert (fs / "bob/unread/.count").read_text().strip() == "1"

    for done, cause in ((asked(input=" \n"), "empty"), (asked(input="x " * 10**6), "limit")):
        assert done.returncode == 1 and cause in done.stderr
    nothing = fs.run("memory", "recall", "--box", "carol", "sqlite")
    assert (nothing.returncode, nothing.stdout) == (0, "") and "nothing" in nothing.stderr

    bob = Box(str(fs / "bob"))
    assert recall("sqlite", 1, box=bob).hits[0]["path"] == "/memory/db.md"
    with pytest.raises(Refused, match="limit"):
        recall("sqlite", 0, box=bob)


async def test_a_session_also_recalls_what_its_projects_sessions_wrote_each_once(fs):
    first, second = Agent(fs).start(), Agent(fs).start()
    asker = Agent(fs, MEMORYFS_BOX="bob").start()
    between = fs.send(first.box, second.box, "retries use exponential backoff, five at most")
    to_both = fs.send(first.box, "m.eml", f"To: {second.box}, {asker.box}\n\nretries are logged")
    fs.send("alice", asker.box, "five people came to lunch")

    def ids(*options):
        argv = ("memory", "recall", "--json", *options, "five retries with exponential backoff")
        return [hit["id"] for hit in records(fs.run(*argv, env=asker.env))]

    found = ids()
    assert found[0] == between and found.count(to_both) == 1 and len(found) == 3
    assert ids("-n", "1") == [between]
    assert between not in ids("--box", asker.box)

    env = {name: str(value) for name, value in asker.env.items()}
    async with tools_of(SimpleNamespace(fs=fs, env=env)) as call:
        assert "five at most" in await call("recall", question="backoff of retries")
        assert "empty" in await call("recall", fails=True, question="")
