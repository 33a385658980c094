"""The hook that runs before every tool call."""

from contextlib import ExitStack
from functools import partial

from memoryfs_cli.client import Box, Reservations
from tests.bench.clients import Session
from tests.bench.measure import medians
from tests.bench.stores import Store
from tests.support.agent import Agent

SILENCE = r"\A\Z"


def time_edit(session, path="src/deep/free.py", expect=SILENCE):
    arguments = {"file_path": f"{session.fs.scratch}/{path}", "content": "x = 1\n" * 200}
    return session.time_hook("PreToolUse", expect, tool_name="Write", tool_input=arguments)


def pretool(bench):
    """The hook that runs before every tool call."""
    with ExitStack() as stack:
        free, crowded = (stack.enter_context(Store()) for _ in range(2))
        for fs in (free, crowded):
            fs.start("alice", "bob")
        alone, hemmed_in = Session(free), Session(crowded)
        holder = Agent(crowded, ".").start()
        Reservations(Box(str(crowded / holder.box))).reserve(*(f"src/{n}" for n in range(1000)))

        none, many, denied = medians(
            bench.rounds,
            partial(time_edit, alone),
            partial(time_edit, hemmed_in),
            partial(time_edit, hemmed_in, "src/999/file.py", holder.box),
        )
        bench.row("hook before a tool, no reservations", none * 1000, "ms", most=5)
        bench.row("hook before a tool, 1,000 reservations", many * 1000, "ms", most=5)
        bench.row("hook that denies an edit", denied * 1000, "ms", most=5)

        free.run("memoryfs", "halt", "bob").check_returncode()
        crowded.run("memoryfs", "halt", holder.box).check_returncode()
        halted, beside = medians(
            bench.rounds, partial(time_edit, alone, expect="halted"), partial(time_edit, hemmed_in)
        )
        bench.row("hook in a halted session", halted * 1000, "ms", most=5)
        bench.row("hook while another session is halted", beside * 1000, "ms", most=5)
