"""The MCP server, spoken to directly so that no client's overhead is counted."""

import json
import time
from operator import methodcaller
from subprocess import PIPE

from memoryfs_cli.client import Box
from tests.bench.measure import medians, megabytes, ms
from tests.bench.scale import compare
from tests.bench.stores import BODY
from tests.harness import until

# For each row: the tool, its arguments, and what it must answer.
CALLS = {
    "send": ("send", {"to": "carol", "body": BODY}, "sent"),
    "read_mail": ("read_mail", {}, BODY),
    "list_mail": ("list_mail", {}, BODY),
    "list_mailboxes": ("list_mailboxes", {}, "alice"),
    "memory read": ("memory", {"action": "read", "path": "mcp"}, BODY),
}


class Server:
    def __init__(self, fs):
        (fs / "carol").mkdir(exist_ok=True)
        (fs / "bob/memory/mcp").write_text(BODY)
        fs.configure("turn_limit = 0")
        self.fs, started = fs, time.perf_counter()
        self.process = fs.spawn("memoryfs", "mcp", "--box", "bob", stdin=PIPE, stdout=PIPE)
        client = {"name": "bench", "version": "0"}
        self.ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self.tell(method="notifications/initialized")
        assert self.ask("tools/list")["tools"]
        self.start_seconds = time.perf_counter() - started

    def tell(self, **message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()

    def ask(self, method, **params):
        self.tell(id=next(self.fs.numbers), method=method, params=params)
        return json.loads(self.process.stdout.readline())["result"]

    def time_call(self, tool, arguments, expect):
        new = self.fs.send("carol", "bob", BODY)
        started = time.perf_counter()
        result = self.ask("tools/call", name=tool, arguments=arguments)
        seconds = time.perf_counter() - started
        assert not result.get("isError"), result
        assert expect in result["content"][0]["text"], result
        self.fs.control("bob", f"read {new}")
        return seconds


def time_start(fs):
    server = Server(fs)
    server.process.communicate()
    return server.start_seconds


def idle_session(bench, fs):
    """What a session costs while it calls no tool, and what its first call then takes."""
    (fs.home / "cache/mcp-answers").unlink(missing_ok=True)
    print(f"with no cached answers, the server starts in {ms(time_start(fs))}")
    (start,) = medians(10, lambda: time_start(fs))
    bench.row("MCP server's start, to its list of tools", start * 1000, "ms", most=100)

    server = Server(fs)
    monitor = fs.spawn("pager", "listen", "--monitor", "--box", "carol", stdout=PIPE)
    until(lambda: Box(str(fs / "carol")).status()["listening"])
    sizes = megabytes(server.process.pid), megabytes(monitor.pid)
    detail = "MCP server {:.1f}, monitor {:.1f}".format(*sizes)
    bench.row("an idle session's memory", sum(sizes), "MB", most=35, detail=detail)
    monitor.terminate()
    monitor.communicate()
    first = server.time_call(*CALLS["read_mail"])
    print(f"its first call takes {ms(first)}, and leaves {megabytes(server.process.pid):.0f} MB")
    server.process.communicate()


def mcp(bench):
    """An idle session, and MCP tools on a small and a large box."""
    idle_session(bench, bench.store(100))
    servers = Server(bench.store(100)), Server(bench.store(bench.large))
    for server in servers:
        server.time_call(*CALLS["list_mailboxes"])  # The first call loads the SDK.
    trials = {what: methodcaller("time_call", *call) for what, call in CALLS.items()}
    compare(bench, servers, trials)
    for server in servers:
        server.process.communicate()
