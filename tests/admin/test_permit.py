"""Which commands the hook for Copilot CLI allows."""

import json
import shlex
import subprocess

from hypothesis import given, settings
from hypothesis import strategies as st

from memoryfs_cli.admin.permit import harmless_command
from tests.support.agent import HOOK

PIECES = [*"'\"\\ \n\t;&|<>()$`!*?~#{}=", "'x'", '"x"', "a", "-s", "é", "\u00a0", "$(id)"]


@settings(max_examples=400, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_an_allowed_line_is_one_command_with_literal_words(rest):
    line = f"message send {rest}"
    if harmless_command(line):
        shown = ["bash", "-c", f"message() {{ printf '%s\\0' \"$@\"; }}; {line}"]
        output = subprocess.run(shown, capture_output=True, text=True, check=True).stdout
        assert output.split("\0")[:-1] == shlex.split(line)[1:]


def test_the_hook_allows_only_a_harmless_verb(fs):
    def answer(request):
        done = fs.run(HOOK, "Permit", "copilot", input=json.dumps(request))
        assert done.returncode == 0
        return done.stdout and json.loads(done.stdout)

    def bash(command):
        return answer({"toolName": "bash", "toolInput": {"command": command}})

    assert bash("message send bob 'a; b'") == {"behavior": "allow"}
    assert not bash("message send bob " + "a" * 5000 + "; id")
    assert not bash("memory edit plan.md")
    assert not answer({"toolName": "edit", "toolInput": {"command": "message who"}})
    assert not answer(["message who"])
