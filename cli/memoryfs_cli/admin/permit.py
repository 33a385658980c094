"""`memoryfs permit`: allows the harmless verbs in Copilot CLI, which keeps no rules for them."""

import json
import os
import re
import sys

import click

from memoryfs.runtime.proc import lineage, read_proc
from memoryfs.sessions.fields import Fields

from .allow_rules import HARMLESS_VERBS, is_ours

# Matches a command, a verb and words in which a shell expands, redirects and starts nothing.
_PLAIN_COMMAND = re.compile(
    r"""([a-z]+) ([a-z-]+)(?: (?:[\w ./:=@,+%-]|'[^']*'|"[^"$`\\!]*")*)?""", re.ASCII
)


@click.command(hidden=True)
def permit() -> None:
    """Allow the tool call in the hook JSON on standard input, if it is one harmless verb."""
    request = Fields.parse(sys.stdin.buffer.read())
    command = request.object("toolInput").get("command")
    if request.text("toolName") == "bash" and isinstance(command, str):
        name = harmless_command(command)
        if name and not _is_denied_by_user(name) and is_ours(name):
            click.echo(json.dumps({"behavior": "allow"}))


def harmless_command(line: str) -> str:
    """Return which of our commands this line runs, if it runs a harmless verb and nothing else."""
    match = _PLAIN_COMMAND.fullmatch(line)
    return match[1] if match and match[2] in HARMLESS_VERBS.get(match[1], "").split() else ""


def _is_denied_by_user(name: str) -> bool:
    """Say whether the client's `--deny-tool` may cover a command. A hook would overrule that."""
    rule = re.compile(rf"--deny-tool.*[\0=, ]shell(?!\((?!{name}|\*))".encode(), re.S)
    return any(rule.search(read_proc(f"{each.pid}/cmdline")) for each, _ in lineage(os.getppid()))
