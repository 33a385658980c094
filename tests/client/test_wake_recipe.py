import shlex
from pathlib import Path

import pytest

RECIPES = Path(__file__).parents[2] / "examples/wakes"
FLAGS = {"claude": "", "codex": "--skip-git-repo-check --dangerously-bypass-hook-trust"}


@pytest.mark.parametrize("client", FLAGS, indirect=True)
def test_mail_resumes_a_conversation_that_has_ended(client, fs):
    # The wake enters the mock's namespace, where it gets none of the environment unless given it.
    enter = shlex.join(map(str, client.prefix))
    recipe = f"{RECIPES}/resume-{client.name} {shlex.quote(str(client.project))}"
    command = f"{enter} $(env | grep ^MEMORYFS_) {recipe} {FLAGS[client.name]}"
    fs.run("memoryfs", "wake", "web-shop-", "--command", command).check_returncode()
    script = client.script(client.shell("message send alice 'is it green?'"))
    client.run(*client.headless(script.prompt))
    box = fs.records("alice/inbox")[0]["from"]
    script.steps += [client.shell("echo $((6 * 7))"), client.shell("message send carol thanks")]

    fs.send("alice", box, "the build is green")

    client.until(lambda: len(script.requests) == 5 and client.state(box) == "dormant")
    last = script.requests[-1]
    assert "is it green?" in last.text and "the build is green" in last.text
    assert client.name != "codex" or "\n42\n" in last.results[1][1]  # Its sandbox works.
    assert [each["from"] for each in fs.records("carol/inbox")] == [box]
    assert fs.records(f"{box}/unread") == []
    assert not (fs.home / "logs/wake.log").exists()
