import json
import shlex
import zlib
from contextlib import asynccontextmanager
from pathlib import Path
from subprocess import PIPE

import trio
from mcp import Client, StdioServerParameters

from tests.harness import BIN, until


@asynccontextmanager
async def tools_of(user):
    env = user.fs.env | user.env
    async with Client(StdioServerParameters(command=f"{BIN}/memoryfs", args=["mcp"], env=env)) as c:

        async def call(tool, fails=False, **arguments):
            result = await c.call_tool(tool, arguments)
            assert bool(result.is_error) == fails, result.content
            return result.content[0].text

        call.listed = (await c.list_tools()).tools
        yield call


async def test_every_tool_through_the_sdks_client(fs, alice, bob):
    async with tools_of(alice) as call:
        schemas = [tool.model_dump_json(exclude_none=True, by_alias=True) for tool in call.listed]
        assert len(schemas) == 9
        assert len("".join(schemas)) < 4000

        sent = (await call("send", to="bob", body="Cc: carol\nport 80", topic="api")).split()[1]
        await call("send", corrects=sent, body="port 8080")
        assert bob.bodies() == ["port 8080"]
        assert "bob" in await call("send", fails=True, to="bbo", body="hello")
        assert "exactly one" in await call("send", fails=True, body="hello")

        id = bob.box.send("alice", "thanks " + "long " * 2000)
        assert id in await call("list_mail", folder="unread")
        assert id in await call("list_mail", query="thanks")
        assert alice.box.count("unread") == 1
        assert (await call("read_mail")).startswith(f"mail: {id}")
        until(lambda: alice.box.count("unread") == 0)
        assert await call("read_mail") == "no unread mail"
        assert (await call("read_mail", id=id)).count("long") >= 2000

        async def answer():
            question = (await trio.to_thread.run_sync(until, lambda: bob.box.records("owed")))[0]
            bob.box.reply(question["id"], "forty-two")

        async with trio.open_nursery() as nursery:
            nursery.start_soon(answer)
            assert "forty-two" in await call("send", reply_to=id, body="why?", wait_seconds=20)
        until(lambda: alice.box.count("unread") == 0)

        for action, text in ("write", "one\n"), ("append", "two\n"):
            await call("memory", action=action, path="a/plan.md", text=text)
        assert await call("memory", action="list") == "a/plan.md"
        assert await call("memory", action="read", path="a/plan.md") == "one\ntwo\n"
        await call("memory", action="delete", path="a/plan.md")
        oldest = (await call("memory", action="history", path="a/plan.md")).split()[0]
        assert await call("memory", action="read", path="a/plan.md", version=oldest) == "one\n"

        assert await call("rename", name="lead") == "you are now lead"
        assert "lead" in await call("list_mailboxes")
        fs.unmount()
        assert "memoryfs mount" in await call("list_mail", fails=True)


async def test_notes_are_written_as_by_the_command(fs, alice):
    async with tools_of(alice) as call:
        for text in "one", "two\n", "three":
            await call("memory", action="append", path="tool.md", text=text)
            alice("memory write --append command.md " + shlex.quote(text))
        for name in "tool.md", "command.md":
            assert (fs / "alice/memory" / name).read_text() == "one\ntwo\nthree\n"
        (fs / "alice/memory/log").write_bytes("\x1b[31mcafé\x1b[0m\r\n".encode("utf-16"))
        assert await call("memory", action="read", path="log") == "café\n"


async def test_an_unknown_argument_is_an_error_and_nothing_is_done(alice, bob):
    async with tools_of(alice) as call:
        listed = call.listed
    async with tools_of(alice) as call:  # This one opens with cached answers.
        assert call.listed == listed
        error = await call("send", fails=True, to="bob", body="why?", expectReply=True)
        assert "expectReply" in error and "expect_reply" in error
        assert "box" in await call("list_mailboxes", fails=True, box="bob")
    assert bob.bodies() == []


class Wire:
    """A server that is spoken to line by line, after the usual opening."""

    def __init__(self, user, version="2025-06-18", first_id=1):
        self.process = user.start("memoryfs mcp", stdin=PIPE)
        client = {"name": "test", "version": "1"}
        hello = {"protocolVersion": version, "capabilities": {}, "clientInfo": client}
        self.opening = [self.ask("initialize", hello, first_id)]
        self.tell("notifications/initialized", {})
        self.opening += [self.ask("tools/list", {}, "list"), self.ask("ping", {}, 7)]

    def tell(self, method, params, **id):
        request = {"jsonrpc": "2.0", "method": method, "params": params, **id}
        print(json.dumps(request), file=self.process.stdin, flush=True)

    def ask(self, method, params, id):
        self.tell(method, params, id=id)
        response = json.loads(self.process.stdout.readline())
        assert response["id"] == id
        return response["result"]

    def has_sdk(self):
        return "pydantic_core" in Path(f"/proc/{self.process.pid}/maps").read_text()

    def end(self):
        """Close the input, and return whether the SDK had been loaded."""
        had_sdk = self.has_sdk()
        assert not self.process.communicate(timeout=20)[0]
        assert self.process.returncode == 0
        return had_sdk


READ_MAIL = {"name": "read_mail", "arguments": {}}


def test_the_sdk_is_loaded_only_for_what_it_has_not_answered_before(fs, alice, bob):
    first = Wire(alice)
    assert first.end()
    idle = Wire(alice, first_id="other")
    assert idle.opening == first.opening
    assert idle.ask("ping", {}, 8) == {}
    assert not idle.has_sdk()
    bob.box.send("alice", "héllo")
    idle.tell("tools/call", READ_MAIL, id=7)
    assert "héllo" in json.loads(idle.process.stdout.readline())["result"]["content"][0]["text"]
    until(lambda: alice.box.count("unread") == 0)
    assert idle.end()

    older = Wire(alice, "2025-03-26")
    assert older.opening[0]["protocolVersion"] == "2025-03-26"
    assert older.end()

    cache = fs.home / "cache/mcp-answers"
    whole = cache.read_bytes()
    stale = zlib.compress(b"older" + zlib.decompress(whole).replace(b"Send mail", b"Old words"))
    for spoilt in stale, whole[:-9]:
        cache.write_bytes(spoilt)
        server = Wire(alice)
        assert server.opening == first.opening
        assert server.end()
    assert not Wire(alice).end()

    cache.unlink()
    cache.mkdir()  # Not even root can read or write it now.
    server = Wire(alice)
    assert server.opening == first.opening
    assert server.end()


def test_mail_stays_unread_when_the_response_cannot_be_written(alice, bob):
    bob.box.send("alice", "hello")
    Wire(alice).end()
    server = Wire(alice)
    server.process.stdout.close()
    server.tell("tools/call", READ_MAIL, id=2)
    until(lambda: "hello" in (alice.fs / "alice/last").read_text(), 30)
    server.process.stdin.close()
    server.process.wait(20)
    assert [message["body"] for message in alice.box.read()] == ["hello"]
