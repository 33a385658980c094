"""The library and the MCP tools leave mail due in a session, as the commands do."""

import pytest

from tests.cli.test_mcp import tools_of
from tests.cli.users import User
from tests.harness import until
from tests.sessions.test_confirming import answered, unread
from tests.support.agent import Agent


@pytest.mark.parametrize("call", ["read()", "take()", "wait()"])
def test_what_a_script_reads_in_silence_comes_to_the_session(fs, call):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    id, _ = answered(fs, "")

    assert id in bob.after(f"python -c 'from memoryfs_cli.client import connect; connect().{call}'")


async def test_what_a_subagent_reads_by_id_over_mcp_comes_to_its_parent(fs):
    bob = Agent(fs, MEMORYFS_BOX="bob").start()
    id, _ = answered(fs, "")
    env = {name: str(value) for name, value in bob.env.items()}

    async with tools_of(User(fs, "bob", env)) as call:
        await call("read_mail", id=id)
        until(lambda: unread(fs) == [])

    assert id in bob.context()
