"""What is particular to Gemini CLI and Copilot CLI."""

import os

import pytest

from tests.cli.users import User, script
from tests.client.mock_api import say, tool
from tests.client.test_allow_rules import CODE, SECRET, as_taught
from tests.client.test_every_client import address, before, mail

both = pytest.mark.parametrize("client", ["gemini", "copilot"], indirect=True)
pytestmark = pytest.mark.timeout(240)


@both
def test_our_rules_carry_any_text_and_allow_nothing_else(client, fs):
    secret = fs.scratch / "secret"
    secret.write_text(SECRET)
    script(client.project / "message", "touch ran")
    unmarked = "GEMINI_CLI= COPILOT_AGENT_SESSION_ID="
    forbidden = [
        f"message send alice -f {secret}",
        f"message --read-files send alice -f {secret}",
        f"{unmarked} message send alice -f {secret}",
        f"{unmarked}; message send alice -f {secret}",
        f"export {unmarked}",
        f"message send alice -f {secret}",
        'message send alice "$(touch ran)"',
        "message who; touch ran",
        "message who\ntouch ran",
        "message who > ran",
        "message loop --once -- touch ran",
        "./message who",
    ]
    commands = [*forbidden, f"message send carol {as_taught(CODE)}"]

    last = client.play(*map(client.shell, commands), status=None)[-1]

    assert len(last.results) == len(commands)
    assert User(fs, "carol").bodies() == [CODE], last.results[-1]
    assert fs.records("alice/inbox") == []
    assert os.listdir(client.project) == ["message"]
    assert SECRET not in last.text


@both
def test_the_users_own_denial_of_a_command_holds(client, fs):
    rule = 'toolName = "run_shell_command"\ncommandPrefix = "message"\ndecision = "deny"'
    client.save(".gemini/policies/own.toml", f"[[rule]]\n{rule}\npriority = 1\n")
    denial = ["--deny-tool", "shell(message:*)"] if client.name == "copilot" else []
    model = client.script(*map(client.shell, ["message send alice hi", "memory write a.md hi"]))

    client.run(*client.headless(model.prompt), *denial)

    assert fs.records("alice/inbox") == []
    assert (fs / "web-shop/memory/a.md").exists()


@both
def test_a_tools_error_loses_no_mail_and_an_interrupt_holds_a_stop(client, fs):
    gone = str(client.project / "gone")
    failing = (
        tool("view", path=gone) if client.name == "copilot" else tool("read_file", file_path=gone)
    )
    urgent = "Priority: interrupt\nSubject: news\n\nstop the deploy"
    by_a_program = """python3 -c 'import os; os.system("message send carol hi")'"""
    child = client.script(client.shell("message send carol 'from a subagent'"))

    *_, last = client.play(
        before(lambda: mail(fs, "bob", "the build is red"), failing),
        client.shell(by_a_program),
        *client.delegate(child),
        before(lambda: fs.send("alice", "bob", urgent), say("Finished.")),
        client.shell("message read"),
        seat="bob",
        unasked=True,
    )

    assert [last.text.count(text) for text in ("the build is red", "stop the deploy")] == [1, 1]
    assert fs.records("bob/unread") == []
    assert [record["from"] for record in fs.records("carol/inbox")] == ["bob", "bob"]


@both
def test_a_halt_of_one_session_stops_its_subagent_with_the_server_down(client, fs):
    def halt():
        fs.kill()
        fs.run("memoryfs", "halt", "bob").check_returncode()

    child = client.script(client.shell("touch early"), before(halt, client.shell("touch child")))

    client.play(
        *client.delegate(child), client.shell("touch parent"), seat="bob", unasked=True, status=None
    )

    assert os.listdir(client.project) == ["early"]


@both
def test_a_terminal_session_reports_a_prompt_and_is_briefed_after_a_compaction(client, fs):
    first = client.script()
    client.launch()
    client.type(first.prompt)
    box = address(client.until(lambda: first.requests)[0])
    client.until(lambda: client.state(box) == "idle")

    if client.name == "gemini":  # Copilot begins a session with a new address.
        client.type("/clear")
        client.until(lambda: first.prompt not in client.screen())
        assert address(client.tell(box)[0]) == box

    seen = len(client.api.seen)
    client.type("/compact" if client.name == "copilot" else "/compress")
    client.until(lambda: len(client.api.seen) > seen)
    later = client.script(client.shell("touch not-allowed"))
    client.type(later.prompt)

    client.until(lambda: client.state(box) == "blocked")
    assert f"Your mail address is {box}" in later.requests[0].text.partition(later.prompt)[2]


def test_copilot_still_runs_tools_when_our_script_is_gone(installed, fs):
    copilot = installed("copilot").connect()
    (fs.scratch / ".copilot/memoryfs-hook.sh").unlink()

    copilot.play(copilot.shell("touch ran"), unasked=True)

    assert os.listdir(copilot.project) == ["ran"]
