"""The socket in the home over which the `memoryfs` command reaches `Admin`."""

import json
import os
import socket
from contextlib import suppress
from typing import Any

import trio

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.daemon.admin import Admin


class AdminSocket:
    """Takes one request on each connection, and answers with lines of JSON."""

    def __init__(self, home: Home, admin: Admin) -> None:
        self._home = home
        self._admin = admin

    async def serve(self) -> None:
        with trio.socket.socket(socket.AF_UNIX) as listener:
            with suppress(FileNotFoundError):
                os.unlink(self._home.socket)
            with self._home.socket_address() as address:
                await listener.bind(address)
            listener.listen()
            await trio.serve_listeners(self._answer, [trio.SocketListener(listener)])

    async def _answer(self, stream: trio.SocketStream) -> None:
        """Read one request as JSON, and write lines of progress and then the result."""
        lines, unsent = trio.open_memory_channel[dict[str, Any]](1)

        def progress(done: int, total: int) -> None:
            with suppress(trio.WouldBlock):
                lines.send_nowait({"progress": [done, total]})

        async def relay() -> None:
            async for line in unsent:
                with suppress(trio.BrokenResourceError):  # The work goes on without its caller.
                    await stream.send_all(json.dumps(line).encode() + b"\n")

        async with trio.open_nursery() as nursery, lines:
            nursery.start_soon(relay)
            try:
                verb, *arguments = json.loads(b"".join([part async for part in stream]))
                outcome = {"result": await self._admin.perform(verb, arguments, progress)}
            except (Refusal, OSError, ValueError, TypeError, trio.BrokenResourceError) as error:
                outcome = {"error": str(error)}
            await lines.send(outcome)
