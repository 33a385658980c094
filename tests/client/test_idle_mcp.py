"""The plugin's MCP server in Claude Code sessions that have not called it yet."""

from pathlib import Path

from tests.client.mock_api import bash, tool
from tests.client.test_claude_code import MCP


def servers_with_sdk(fs):
    """For each of this user's MCP servers, whether it has loaded the SDK."""
    found = fs.run("pgrep", "-f", "bin/memoryfs mcp$").stdout.split()
    folders = [Path("/proc", pid) for pid in found if has_home(pid, fs.scratch)]
    return ["pydantic_core" in (folder / "maps").read_text() for folder in folders]


def has_home(pid, home):
    try:
        return f"HOME={home}".encode() in Path("/proc", pid, "environ").read_bytes().split(b"\0")
    except OSError:
        return False


def test_a_later_session_loads_the_sdk_only_at_its_first_call(claude, fs):
    seen = []

    def looking(then):
        return lambda: seen.append(servers_with_sdk(fs)) or then

    def mail_arrives():
        fs.send("alice", "bob", "the build is red")
        return looking(tool(f"{MCP}read_mail"))()

    claude.ask(tool(f"{MCP}list_mailboxes"), seat="bob")
    last = claude.ask(bash("true"), mail_arrives, looking(bash("true")), seat="bob")[-1]

    assert seen == [[False], [True]]
    assert "the build is red" in last.results[1][1]
    assert fs.records("bob/unread") == []
