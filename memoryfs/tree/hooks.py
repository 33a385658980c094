"""`.hook` and `.session`: the files through which agents' clients report and ask."""

import errno
import json
import os
import stat
from collections.abc import Awaitable, Callable
from functools import partial

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.sessions.fields import Fields
from memoryfs.sessions.hooks import HookAnswer
from memoryfs.tree.exchange import Exchange
from memoryfs.tree.node import Handle, Node
from memoryfs.tree.services import Services

_REQUEST_BYTES = 16 * limits.MIB  # A payload holds the tools' whole output.
Answerer = Callable[[bytes, int], Awaitable[HookAnswer]]  # given the request and the caller


class Call(Exchange):
    """One open of `.hook` or `.session`.

    The client writes a request, reads the answer, and writes `ack` once it has passed the answer
    on.
    """

    def __init__(self, answerer: Answerer, caller: int) -> None:
        super().__init__()
        self._answerer = answerer
        self._caller = caller
        self._request = bytearray()
        self._answer: HookAnswer | None = None

    async def write(self, offset: int, data: bytes) -> None:
        if self._answer is None:
            self.request_size += len(data)
            self._check_size()
            self._request += data
        elif data.strip() == b"ack":
            await self._answer.ack()
        else:
            raise Refusal(errno.EINVAL)

    async def respond(self) -> bytes:
        self._check_size()
        self._answer = await self._answerer(bytes(self._request), self._caller)
        return self._answer.text.encode()

    def release(self) -> None:
        if self._answer:
            self._answer.release()

    def _check_size(self) -> None:
        if self.request_size > _REQUEST_BYTES:
            raise Refusal(errno.EFBIG)


class CallFile(Node):
    """The node of `.hook` or `.session`.

    Each open uses it up, so that no two calls share an inode.
    """

    mode = stat.S_IFREG | 0o600
    size = _REQUEST_BYTES + limits.MIB
    is_transient = True

    def __init__(self, answerer: Answerer) -> None:
        self._answerer = answerer

    async def open(self, flags: int, caller: int) -> Handle:
        if flags & os.O_ACCMODE != os.O_RDWR or flags & os.O_TRUNC:
            raise Refusal(errno.EACCES)
        self.is_spent = True
        return Call(self._answerer, caller)


def hook_file(services: Services) -> Node:
    """Make `.hook`, which answers a client's hook event."""
    return CallFile(services.hooks.answer)


def box_hook_file(services: Services, box: Box) -> Node:
    """Make a box's own `.hook`, for a sandbox that has only this box."""
    return CallFile(partial(services.hooks.answer_sandbox, box))


def session_file(services: Services) -> Node:
    """Make `.session`, which tells a caller which session and box it belongs to."""

    async def answer(request: bytes, caller: int) -> HookAnswer:
        found = services.identity.identify(Fields.parse(request), caller)
        return HookAnswer(json.dumps(found))

    return CallFile(answer)
