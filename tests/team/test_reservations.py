"""Reserved files, through `ctl`, the commands and the hook before each tool call."""

import errno
import json
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import trio

from memoryfs.team.recent_edits import RecentEdits
from memoryfs_cli.client import Box, Refused, Reservations
from tests.cli.test_mcp import tools_of
from tests.cli.users import User
from tests.harness import until
from tests.support.agent import Agent, status
from tests.support.tool_calls import before_tool, edit, make_repository, reason


def message(agent, *words, folder="."):
    done = agent.fs.run("message", *words, env=agent.env, cwd=agent.folder / folder)
    return done.stdout + done.stderr


def reserved(fs):
    records = map(json.loads, (fs / "shop/reserved.json").read_text().splitlines())
    return [record["path"] for record in records]


def test_an_edit_of_a_reserved_file_is_denied_in_every_worktree(fs):
    make_repository(fs, "shop", "second", "shop/.claude/worktrees/nested")
    make_repository(fs, "blog", "blog-second")
    (fs.scratch / "shop/src").mkdir()
    holder, other, stranger = (Agent(fs, each).start() for each in ("shop", "second", "blog"))

    why = 'the "cart"\nis mine'
    assert message(holder, "reserve", "a b%.py", "src/cart", "--why", why, folder="src") == ""
    assert reserved(fs) == ["src/a b%.py", "src/cart"]
    assert f'src/cart  {holder.box}  the "cart" is mine\n' in (fs / "shop/reserved").read_text()
    assert "src/a b%.py" in message(other, "reserve")

    answer = before_tool(other, "Write", file_path=f"{other.folder}/x/../src/cart/deep/new.py")
    assert holder.box in reason(answer) and r'"the \"cart\" is mine"' in reason(answer)
    assert "continue" not in answer
    assert edit(other, "src/a b%.py", fields={"agent_id": "a1"})
    assert edit(other, holder.folder / "src/cart")
    nested = fs.scratch / "shop/.claude/worktrees/nested"
    assert edit(other, nested / "src/cart/x", cwd=nested)
    assert before_tool(other, "NotebookEdit", notebook_path="src/cart/n.ipynb")
    assert before_tool(other, "Delete", "cursor", file_path=f"{other.folder}/src/cart/x")
    patch = "*** Begin Patch\n*** Update File: free.py\n*** Move to: src/cart/x\n*** End Patch"
    assert before_tool(other, "apply_patch", "codex", command=patch)
    assert not before_tool(other, "apply_patch", "codex", command="+*** Add File: src/cart/x")
    assert not before_tool(other, "Read", file_path=f"{other.folder}/src/cart/x")
    assert not edit(other, "src/cartridge.py") and not edit(holder, "src/cart/x")
    assert not edit(stranger, "src/cart/x")
    elsewhere = fs.scratch / "blog-second"
    assert not edit(other, elsewhere / "src/cart/x", cwd=elsewhere)

    fs.kill()
    assert not edit(other, "src/cart/x")
    fs.mount()
    assert edit(other, "src/cart/x")
    assert message(holder, "release", "src/cart") == ""
    assert not edit(other, "src/cart/y") and reserved(fs) == ["src/a b%.py"]
    holder.crash()
    until(lambda: not reserved(fs))
    assert not edit(other, "src/a b%.py")


def test_what_cannot_be_reserved_is_refused_as_a_whole(fs):
    holder, other = Agent(fs).start(), Agent(fs).start()
    fs.sh(f"printf 'RESERVE ./lib/ src/a%%20b -- two words\\r\\n' > {holder.box}/ctl")
    assert reserved(fs) == ["lib", "src/a b"]
    reservations = Reservations(Box(str(fs / other.box)))
    many = [f"f{n}" for n in range(1000)]

    for paths, code, cause in [
        (["lib/x"], errno.EBUSY, holder.box),
        (["src"], errno.EBUSY, "two words"),
        (["."], errno.EBUSY, holder.box),
        (["a/../../blog"], errno.EINVAL, "outside the repository"),
        ([f"{other.folder}-old/x"], errno.EINVAL, "outside the repository"),
        (["*.py"], errno.EINVAL, "wildcards"),
        (["a\nb"], errno.EINVAL, "control characters"),
        (["x" * 1025], errno.ENAMETOOLONG, "1,024 bytes"),
        (many, errno.EDQUOT, "1,000 paths"),
    ]:
        with pytest.raises(Refused, match=cause) as refusal:
            reservations.reserve("free", *paths)
        assert refusal.value.errno == code
    with pytest.raises(Refused, match="has no reservation"):
        reservations.release("lib")
    with pytest.raises(Refused, match="only an agent's session"):
        Reservations(Box(str(fs / "alice"))).reserve("x")
    assert reserved(fs) == ["lib", "src/a b"]

    reservations.reserve(*many)
    assert len(reservations.all()) == 1002
    reservations.release()
    holder.hook("SessionEnd")
    assert reserved(fs) == []


async def test_reserving_over_mcp(fs):
    holder, other = Agent(fs).start(), Agent(fs).start()
    Reservations(Box(str(fs / other.box))).reserve("theirs")
    env = {name: str(value) for name, value in holder.env.items()}

    async with tools_of(User(fs, holder.box, env | {"MEMORYFS_BOX": ""})) as call:
        await call("reserve", path="my file", why="mine")
        assert edit(other, "my file")
        assert other.box in await call("reserve", fails=True, path="theirs/x")
        assert f"my file  {holder.box}  mine" in await call("reserve")
        await call("reserve", release=True)
    assert reserved(fs) == ["theirs"]


def test_two_sessions_that_edit_one_file_each_get_one_notice(fs):
    one, two = Agent(fs).start(), Agent(fs).start()
    assert not edit(one, "a.py") and not edit(two, "b.py")
    assert status(fs, one.box)["notices"] == 0

    assert not edit(two, "a.py")
    for agent, other in ((one, two), (two, one)):
        assert f'you and {other.box} have both edited "a.py"' in agent.context()
    for agent in (one, two):
        assert not edit(agent, "a.py")
    assert one.context() == two.context() == ""


@pytest.mark.parametrize(("minutes", "notices"), [(29, 2), (31, 0)])
async def test_an_edit_is_recent_for_half_an_hour(autojump_clock, minutes, notices):
    told = []
    edits = RecentEdits(SimpleNamespace(of=lambda box: SimpleNamespace(notify=told.append)))
    edits.note("shop", Mock(), "a.py")
    await trio.sleep(minutes * 60)
    edits.note("shop", Mock(), "a.py")
    assert len(told) == notices
