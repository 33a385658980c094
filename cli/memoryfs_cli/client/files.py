"""Reading and writing the tree's files, with its refusals turned into plain words."""

import errno
import json
import os
import re
import select
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any, Self

from .errors import CannotLook, MailError, NotFound, Refused, Stopped, TimedOut

Alarms = Mapping[int, int]
"""Descriptors that end a wait, each with the `poll` events that count."""


class Folder:
    """A folder of the mount that can explain its refusals: the root or a box."""

    unlisted_file = "last"  # No copy of the tree has it, so it tells the mount from a bare folder.

    def __init__(self, path: str) -> None:
        self.path = path
        self._was_up = False

    def __truediv__(self, name: str) -> str:
        return f"{self.path}/{name}"

    def is_up(self) -> bool:
        self._was_up = os.path.exists(self / self.unlisted_file)
        return self._was_up

    def cannot_look(self) -> CannotLook:
        return CannotLook(f"{self.path} is not mounted; run `memoryfs mount` on its host")

    @contextmanager
    def explaining(self, what: str, missing: str = "") -> Iterator[None]:
        """Turn an `OSError` about the name `what` into a `MailError`, `missing` for ENOENT."""
        if not self._was_up and not self.is_up():
            raise self.cannot_look()
        try:
            yield
        except OSError as error:
            raise self._explain(error, what, missing) from error

    def _explain(self, error: OSError, what: str, missing: str) -> MailError:
        if error.errno in (errno.ENOTCONN, errno.ECONNABORTED) or not self.is_up():
            return self.cannot_look()
        if error.errno == errno.ECANCELED:
            return Stopped("stopped by `pager stop`")
        if error.errno == errno.ENOENT:
            return NotFound(missing or f"{self / what} does not exist", error.errno)
        kind = NotFound if error.errno == errno.ENXIO else Refused
        return kind(self._cause(error) or f"{self / what}: {error.strerror}", error.errno)

    def _cause(self, error: OSError) -> str | None:
        """Fetch the server's own words for the request of this thread that has just failed."""
        with suppress(OSError), open(self / ".refusal", encoding="utf-8", errors="replace") as file:
            code, _, cause = file.read().strip().partition(" ")
            # If the kernel itself refused, the file still tells of an earlier request.
            if getattr(errno, code, None) == error.errno:
                return cause
        return None

    @contextmanager
    def opened(self, name: str, flags: int = os.O_RDONLY, missing: str = "") -> Iterator[int]:
        """Open a file as a bare descriptor, since `open` would make more trips to the server."""
        with self.explaining(name, missing):
            fd = os.open(self / name, flags, 0o600)
            try:
                yield fd
            finally:
                os.close(fd)

    def content(self, name: str, missing: str = "") -> bytes:
        """Read all of a file."""
        with self.opened(name, missing=missing) as fd:
            return read_all(fd)

    def rows(self, name: str, limit: int | None = None, missing: str = "") -> list[Any]:
        """Read the first `limit` objects of a JSON Lines file. The rest is never produced."""
        chunks = []
        lines = 0
        with self.opened(name, missing=missing) as fd:
            for chunk in _chunks(fd, 8192):
                chunks.append(chunk)
                lines += chunk.count(b"\n")
                if limit is not None and lines >= limit:
                    break
        return [json.loads(line) for line in b"".join(chunks).splitlines()[:limit]]

    def names(self, name: str = "", missing: str = "") -> list[str]:
        """List a folder's names, sorted."""
        with self.explaining(name, missing):
            return sorted(os.listdir(self / name))

    def command(self, name: str, *words: str) -> None:
        """Write one line to a control file."""
        if bad := [word for word in words if word.split() != [word]]:
            raise Refused(f"{bad[0]!r} must be one word, without spaces")
        with self.opened(name, os.O_WRONLY) as fd:
            os.write(fd, utf8(" ".join(words)))


class Claim:
    """An open file of the tree that hands something out, such as `next` or `doorbell`.

    Mail read through it is held for this reader. `ack` marks it read; closing without
    that gives it back.
    """

    def __init__(self, folder: Folder, name: str, flags: int = os.O_RDWR) -> None:
        self._folder = folder
        self._name = name
        self.text = ""
        with folder.explaining(name):
            self._fd = os.open(folder / name, flags | os.O_NONBLOCK)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # A dead mount fails even this, and has let go already.
            os.close(self._fd)

    def read(self, timeout: float | None = None, alarms: Alarms | None = None) -> str:
        """Wait for the content and keep it in `text`. Raises `TimedOut`, or `Stopped` on alarm."""
        deadline = None if timeout is None else time.monotonic() + timeout
        if alarms:
            pause(0, alarms)
        while True:
            with self._folder.explaining(self._name), suppress(BlockingIOError):
                self.text = read_all(self._fd).decode(errors="replace")
                return self.text
            left = None if deadline is None else deadline - time.monotonic()
            if left is not None and left <= 0:
                raise TimedOut(f"no mail came in {timeout:g} s")
            self.wait(left, alarms)

    def wait(self, timeout: float | None, alarms: Alarms | None = None) -> None:
        """Sleep until there may be something to read, or the time is up."""
        pause(timeout, alarms or {}, self._fd)

    @property
    def ids(self) -> list[str]:
        """The messages in `text`, as its first line names them."""
        found = re.match(r"mail:((?: \w{10})+)", self.text)
        return found[1].split() if found else []

    @property
    def notices(self) -> list[str]:
        """The server's notices in `text`."""
        lines = self.text.partition("\n--- ")[0].split("\n")
        return [line.removeprefix("notice: ") for line in lines if line.startswith("notice: ")]

    def ack(self) -> None:
        """Mark what was read as read. Call it once the text is safely passed on."""
        if self.text:
            with self._folder.explaining(self._name):
                os.write(self._fd, b"ack")


def pause(seconds: float | None, alarms: Alarms, readable: int | None = None) -> None:
    """Sleep until the time is up or `readable` is ready. Raises `Stopped` on an alarm."""
    poller = select.poll()
    for fd, events in alarms.items():
        poller.register(fd, events)
    if readable is not None:
        poller.register(readable, select.POLLIN)
    longest = 86_400  # poll counts milliseconds in a C int.
    ready = poller.poll(1000 * (longest if seconds is None else min(seconds, longest)))
    if any(fd in alarms for fd, _ in ready):
        raise Stopped("stopped, since its session or its reader has ended")


def read_all(fd: int) -> bytes:
    return b"".join(_chunks(fd, 65536))


def _chunks(fd: int, size: int) -> Iterator[bytes]:
    """Yield a file's content. In the tree only the last read is short, so it marks the end."""
    while len(chunk := os.read(fd, size)) == size:
        yield chunk
    yield chunk


def write_all(fd: int, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[os.write(fd, rest) :]


def utf8(text: str | bytes) -> bytes:
    """Encode text as UTF-8 in any locale. An argument's undecodable bytes pass through."""
    return text.encode(errors="surrogateescape") if isinstance(text, str) else text
