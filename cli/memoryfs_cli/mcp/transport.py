"""The MCP tools on standard input and output, marking mail read only once it is written out."""

import inspect
import json
import sys
from contextlib import suppress
from typing import Any

import anyio
from mcp import types
from mcp.server import MCPServer, Server, ServerRequestContext
from mcp.server.mcpserver.exceptions import ToolError
from mcp.server.stdio import stdio_server

from ..client import MailError
from .opening import Opening
from .tools import CALL, INSTRUCTIONS, TOOLS, Call


class Input(anyio.AsyncFile[str]):
    """Standard input, from its first line: those that were read before the SDK come again."""

    def __init__(self, opening: Opening) -> None:
        super().__init__(sys.stdin)
        self._opening = opening

    async def readline(self) -> str:
        if self._opening.backlog:
            line = self._opening.backlog.pop(0)
        else:
            line = await anyio.to_thread.run_sync(sys.stdin.buffer.readline)
        self._opening.note_request(line)
        return line.decode(errors="replace")


class Output(anyio.AsyncFile[str]):
    """Standard output, which marks a call's mail as read once its response has been written."""

    def __init__(self, opening: Opening) -> None:
        sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
        super().__init__(sys.stdout)
        self._opening = opening
        self.unsettled: dict[object, Call] = {}

    async def write(self, line: Any) -> int:
        response = json.loads(line)
        if "method" not in response and not self._opening.note_response(response):
            return 0
        written = await super().write(line)
        await self.flush()
        if "method" not in response and (call := self.unsettled.pop(response.get("id"), None)):
            with call.held, suppress(MailError):  # Then it stays unread, and comes again.
                for mark in call.marks if "result" in response else ():
                    mark()
        return written


def _check_names(name: str, arguments: dict[str, Any]) -> None:
    """Refuse unknown arguments. The SDK would drop them, and the call would seem to work."""
    for tool in TOOLS:
        if tool.__name__ == name:
            known = inspect.signature(tool).parameters
            if unknown := ", ".join(each for each in arguments if each not in known):
                takes = ", ".join(known) or "none"
                raise ToolError(
                    f"nothing was done: {name} has no argument {unknown}; it takes {takes}"
                )


async def serve(box: str | None, opening: Opening) -> None:
    """Serve the tools until standard input ends, as `box` or else as the session's box."""
    # MCPServer makes schemas and checks arguments; only Server lets us supply the output.
    tools = MCPServer(log_level="WARNING")
    output = Output(opening)
    for tool in TOOLS:
        tools.add_tool(
            tool, description=" ".join(str(tool.__doc__).split()), structured_output=False
        )

    async def list_tools(*_: object) -> types.ListToolsResult:
        listed = await tools.list_tools()
        for tool in listed:
            for schema in tool.input_schema, *tool.input_schema["properties"].values():
                schema.pop("title", None)  # They repeat the names, at a cost in every request.
        return types.ListToolsResult(tools=listed)

    async def call_tool(ctx: ServerRequestContext[Any], params: types.CallToolRequestParams) -> Any:
        call = Call(box)
        CALL.set(call)
        with call.held:
            try:
                _check_names(params.name, params.arguments or {})
                result = await tools.call_tool(params.name, params.arguments or {})
            except ToolError as error:
                cause = error.__cause__ if isinstance(error.__cause__, MailError) else error
                content = types.TextContent(type="text", text=str(cause))
                return types.CallToolResult(content=[content], is_error=True)
            await anyio.lowlevel.checkpoint()  # A cancelled call gets no response to settle it.
            call.held = call.held.pop_all()
            output.unsettled[ctx.request_id] = call
        return result

    server = Server(
        "memoryfs", instructions=INSTRUCTIONS, on_list_tools=list_tools, on_call_tool=call_tool
    )
    async with stdio_server(Input(opening), output) as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
