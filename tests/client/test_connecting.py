"""Claude Code after one command has connected it, and in a sandbox that has one box."""

import json
import re
import sys

from tests.client.drivers.claude import REPOSITORY
from tests.client.mock_api import bash, tool
from tests.support.tools import bodies, needs

RECIPE = re.search(r"(?s)```sh\n(.*?)```", (REPOSITORY / "docs/containers.md").read_text())[1]


def succeed(client, *command):
    done = client.fs.run(*client.prefix, *command, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_one_command_installs_the_plugin_and_another_removes_it(unplugged, fs):
    def memoryfs(*arguments):
        return succeed(unplugged, "memoryfs", *arguments)

    settings = (fs.scratch / ".claude/settings.json").read_bytes()
    memoryfs("install-hook", "--client", "all")

    box = unplugged.open()  # Only the plugin's monitor listens before a first turn.
    first, _ = unplugged.tell(box, bash("message send alice 'by a rule'"))
    assert f"Your mail address is {box}" in first.text
    assert "memoryfs:collaborate" in first.text
    assert [body.strip() for body in bodies(fs, "alice")] == ["by a rule"]
    assert re.search("ok +hooks +claude is set up for", memoryfs("doctor"))
    unplugged.close()

    memoryfs("uninstall-hook", "--client", "all")
    assert (fs.scratch / ".claude/settings.json").read_bytes() == settings
    assert "memoryfs" not in unplugged.run("plugin", "list")


@needs("bwrap")
def test_in_a_sandbox_it_gets_the_briefing_mail_and_a_halt(unplugged, fs):
    home, program = fs.scratch / "bobs-home", (fs.scratch / "bin/claude").resolve()
    home.mkdir()
    options = ["--share-net", "--bind", home, home, "--chdir", home, "--setenv", "HOME", home]
    folders = [REPOSITORY / name for name in ("cli", "memoryfs", "plugin", "hooks")]
    for path in (*folders, REPOSITORY / ".claude-plugin", sys.prefix, sys.base_prefix, program):
        options += ["--ro-bind", path, path]
    for name, value in unplugged.configure().items():
        options += ["--setenv", name, value]

    def in_bob(*command):
        argv = ["sh", "-c", f'{RECIPE}in_box bob "$@"', "-", *options, *command]
        return succeed(unplugged, *argv)

    def play(*steps):
        script = unplugged.script(*steps)
        output = in_bob(program, "-p", script.prompt, "--output-format=json")
        return [request.text for request in script.requests], json.loads(output)

    in_bob("memoryfs", "install-hook", "--plugin")
    fs.send("alice", "bob", "the first letter")

    def while_mail_comes():
        fs.send("alice", "bob", "the second letter")
        return bash("message who")

    requests, result = play(
        while_mail_comes,
        tool("Write", file_path=f"{fs.mnt}/bob/outbox/alice", content="from the sandbox"),
    )
    assert "Your mail address is bob" in requests[0] and "the first letter" in requests[0]
    assert "the second letter" in requests[1]
    assert bodies(fs, "alice") == ["from the sandbox"] and not result["permission_denials"]
    unplugged.until(lambda: unplugged.state("bob") == "dormant")

    succeed(unplugged, "memoryfs", "halt", "bob")
    requests, result = play(bash("message send alice 'in spite of the halt'"))
    assert len(requests) == len(result["permission_denials"]) == 1
    assert bodies(fs, "alice") == ["from the sandbox"]
