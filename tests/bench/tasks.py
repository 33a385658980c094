"""Tasks and held mail through files, commands and MCP, and `top` beside many ended sessions."""

import json
import os
import time
import uuid
from datetime import UTC, datetime
from functools import partial

from memoryfs_cli.admin.top.survey import Survey
from memoryfs_cli.client import Box, Mount
from tests.bench.clients import ID
from tests.bench.mcp_tools import Server
from tests.bench.measure import Process, cpu_percent, lines, medians, ms, timed
from tests.bench.scale import compare
from tests.bench.stores import BODY, Store
from tests.support.agent import PAYLOADS, Agent
from tests.support.tools import join

OPEN_TASKS = 10
HELD_MESSAGES = 1000


class Board(Store):
    """A mount where alice posts tasks on `team`, and bob does them."""

    def prepare(self, finished):
        print(f"(finishing {finished:,} tasks)", flush=True)
        self.start("alice", "bob")
        join(self, "team", "bob")
        self.alice, self.bob = Box(str(self / "alice")), Box(str(self / "bob"))
        for _ in range(OPEN_TASKS):
            self.post()
        for _ in range(finished):
            self.post()
            self.finish((self / "bob/pick").read_text().split()[1])
        assert self.count("team/tasks") == finished + OPEN_TASKS
        self.mcp = Server(self)
        self.wait_for_index()
        return self

    def post(self):
        (self / "alice/outbox/team").write_text(f"Expect: task\n\n{BODY}\n")

    def finish(self, id):
        (self / f"bob/outbox/re:{id}").write_text("done\n")

    def time_pick(self, pick):
        self.post()
        seconds = pick(self)
        (task,) = self.bob.records("owed")
        self.finish(task["id"])
        return seconds

    def time_file(self, path, expect):
        return timed(["cat", self / path], self.env, expect)

    def time_command(self, line, expect):
        return timed(line.split(), self.env | {"MEMORYFS_BOX": "bob"}, expect)

    def time_tool(self, action):
        return self.mcp.time_call("tasks", {"action": action, "box": "team"}, BODY)


def picking(pick):
    return partial(Board.time_pick, pick=pick)


TRIALS = {
    "cat pick": picking(lambda fs: fs.time_file("bob/pick", BODY)),
    "message pick": picking(lambda fs: fs.time_command("message pick", BODY)),
    "MCP pick": picking(lambda fs: fs.time_tool("pick")),
    "cat tasks/open/.list": lambda fs: fs.time_file("team/tasks/open/.list", lines(OPEN_TASKS)),
    "message tasks --open": lambda fs: fs.time_command("message tasks --open", lines(OPEN_TASKS)),
    "message tasks": lambda fs: fs.time_command("message tasks", ID),
    "MCP tasks": lambda fs: fs.time_tool("list"),
}


def tasks(bench):
    """Taking and listing tasks, on a board with 100 finished ones and on a large one."""
    with Board() as small, Board() as large:
        compare(bench, (small.prepare(100), large.prepare(bench.large)), TRIALS)


def held(bench):
    """What held mail costs while it waits, and how late it comes."""

    def by_file(at):
        fs.send("alice", "bob", f"Hold-Until: {at}\n\n{BODY}")

    def by_command(at):
        timed(["message", "send", "--box", "alice", "bob", BODY, "--at", at], fs.env, ID)

    def by_mcp(at):
        mcp.ask("tools/call", name="send", arguments={"to": "bob", "body": BODY, "hold_until": at})

    def lateness(send):
        due = int(time.time()) + 2
        send(datetime.fromtimestamp(due, UTC).isoformat())
        Process(["timeout", "30", "cat", fs / "bob/take"], fs.env).finish(BODY)
        late = time.time() - due
        assert late >= 0, "it came early"
        return late

    with Store() as fs:
        fs.start("alice", "bob")
        mcp = Server(fs)
        fs.wait_for_index()
        without = cpu_percent(fs.pid, 10)
        for number in range(HELD_MESSAGES):
            fs.send("alice", "bob", f"Hold-Until: {60 + number}m\n\n{BODY}")
        assert fs.count("alice/held") == HELD_MESSAGES
        fs.wait_for_index()
        time.sleep(2)
        used = cpu_percent(fs.pid, 10)
        detail = f"{used:.1f}% with them, {without:.1f}% without; one clock tick is 0.1%"
        bench.row(
            f"CPU for {HELD_MESSAGES:,} held messages",
            used - without,
            "%",
            most=0.15,
            detail=detail,
        )
        for way, send in ("files", by_file), ("a command", by_command), ("MCP", by_mcp):
            latest = max(lateness(send) for _ in range(max(1, bench.rounds // 10)))
            bench.row(f"held through {way}, late at worst", latest * 1000, "ms", most=1000)


def come_and_go(fs):
    """Start and end a session without the hook script, which would take many times as long."""
    folder = str(fs.scratch / "shop")
    caller = {"client": "claude", "pid": str(os.getpid()), "root": folder, "folder": folder}
    ours = {"session_id": str(uuid.uuid4()), "cwd": folder}
    for event in "SessionStart", "SessionEnd":
        with open(fs / ".hook", "r+b", buffering=0) as door:
            door.write(f"{json.dumps(caller)}\n{json.dumps(PAYLOADS[event] | ours)}".encode())
            box = door.read().decode().partition("\n")[0]
        if event == "SessionStart":  # A box that was never used would be swept.
            (fs / box / "outbox/lead").write_text(BODY)


def top(bench):
    """One refresh of `top` with 15 live boxes, beside no ended sessions and beside many."""

    def team(fs, ended):
        fs.start("lead")
        for _ in range(ended):
            come_and_go(fs)
        for _ in range(15):
            Agent(fs).start().hook("Stop")
        assert (fs / ".who-all.json").read_text().count('"dormant"') == ended
        fs.wait_for_index()
        survey = Survey(Mount(str(fs.mnt)))
        return partial(time_look, survey)

    def time_look(survey):
        started = time.perf_counter()
        title, _ = survey.look()[1]
        assert title.startswith("Team: 16 "), title
        return time.perf_counter() - started

    ended = bench.large // 10
    with Store() as small, Store() as large:
        few, many = medians(bench.rounds, team(small, 0), team(large, ended))
    detail = f"{ms(few)} with none, {ms(many)} with {ended:,}"
    bench.row("a refresh of top, ended sessions to none", many / few, "x", most=1.25, detail=detail)
