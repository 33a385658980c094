"""Answering a client's opening requests from a cache, so that an idle session needs no SDK.

The SDK takes a second and 60 MB to load, and most sessions never call a tool. Nothing here makes
an answer: each is one that the SDK gave to the same request, in a session that began alike.
"""

import json
import os
import sys
import zlib
from contextlib import suppress
from importlib.util import find_spec
from typing import Any

from ..client.places import home

_GREETINGS = ("initialize", "server/discover")
# Requests whose answers depend only on the installed code and on the client's greeting.
_REPEATABLE = (*_GREETINGS, "tools/list", "ping")
_KEPT_ANSWERS = 64
_LONGEST_KEY = 16_000
_REPLAY_ID = "memoryfs-replay-"


class AnswerCache:
    """The SDK's latest answers, in a file that counts as empty if it is stale or damaged."""

    def __init__(self) -> None:
        self._path = f"{home()}/cache/mcp-answers"
        self._installed = _installed()

    def load(self) -> dict[str, Any]:
        with suppress(OSError, zlib.error), open(self._path, "rb") as file:
            installed, _, answers = zlib.decompress(file.read()).partition(b"\n")  # has a checksum
            if installed == self._installed:
                return dict(json.loads(answers))
        return {}

    def add(self, key: str, answer: dict[str, Any]) -> None:
        latest = [*self.load().items(), (key, answer)][-_KEPT_ANSWERS:]
        with suppress(OSError), open(self._path, "wb") as file:
            file.write(zlib.compress(self._installed + b"\n" + json.dumps(latest).encode()))


def _installed() -> bytes:
    """Identify the code that makes the answers. Reading version numbers would take 30 ms."""
    paths = [f"{os.path.dirname(__file__)}/{name}.py" for name in ("opening", "tools", "transport")]
    paths += [spec.origin for spec in map(find_spec, ("mcp", "pydantic")) if spec and spec.origin]
    return repr([(each.st_ino, each.st_ctime_ns) for each in map(os.stat, paths)]).encode()


class Opening:
    """What a client says before it calls a tool."""

    def __init__(self) -> None:
        self.backlog: list[bytes] = []  # the lines that the SDK must read before any others
        self._cache = AnswerCache()
        self._said: list[str] = []  # each message once, without its id; the greeting is first
        self._is_over = False
        self._unanswered: dict[object, str] = {}  # by id, the key under which to keep the answer

    def answer_from_cache(self) -> bool:
        """Serve standard input until a line needs the SDK. Return False if it ends first."""
        for line in sys.stdin.buffer:
            message = _repeatable(line)
            known = len(self._said)
            key = self._key(message)
            if not message or not key or ("id" in message and not self._answer(message, key)):
                self.backlog.append(line)
                return True
            if len(self._said) > known:
                if "id" in message:
                    message["id"] = f"{_REPLAY_ID}{known}"
                self.backlog.append(json.dumps(message).encode())
        return False

    def note_request(self, line: bytes) -> None:
        """Take note of a line that the SDK is about to read, so that its answer can be kept."""
        if not self._is_over:
            message = _repeatable(line)
            if (key := self._key(message)) and message and "id" in message:
                self._unanswered[message["id"]] = key

    def note_response(self, response: dict[str, Any]) -> bool:
        """Keep the SDK's answer for later sessions. Return False if the client has it already."""
        id = response.get("id")
        key = self._unanswered.pop(id, None)
        if str(id).startswith(_REPLAY_ID):
            return False
        if key and "result" in response:
            self._cache.add(key, response)
        return True

    def _answer(self, request: dict[str, Any], key: str) -> bool:
        if answer := self._cache.load().get(key):
            print(json.dumps(answer | {"id": request["id"]}), flush=True)
        return bool(answer)

    def _key(self, message: dict[str, Any] | None) -> str | None:
        """Add a message to what was said, and name its answer. None means that it has no name."""
        if message and (self._said or message["method"] in _GREETINGS):
            text = json.dumps({**message, "id": "id" in message}, sort_keys=True)
            if text not in self._said:
                self._said.append(text)
            if len(key := self._said[0] + text) <= _LONGEST_KEY:
                return key
        self._is_over = True
        return None


def _repeatable(line: bytes) -> dict[str, Any] | None:
    """Parse a notification, or a request whose answer may be kept. Anything else gives None."""
    with suppress(ValueError, RecursionError):
        match message := json.loads(line):
            case {"method": method, "id": id}:
                return message if method in _REPEATABLE and type(id) in (int, str) else None
            case {"method": str(method)} if method.startswith("notifications/"):
                return dict(message)
    return None
