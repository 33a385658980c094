"""Keeping large messages off the loop. A thread would not do: it would hold the GIL."""

import errno
import mmap
import os
import re
from collections.abc import Callable
from typing import Any, TypeVar

import trio
import trio_parallel

from memoryfs.base import limits, linux
from memoryfs.base.refusal import Refusal
from memoryfs.formats import mime, note_header

T = TypeVar("T")
Data = bytes | mmap.mmap

_ALWAYS_LIGHT = 8 * limits.KIB
_LIGHT_IF_PLAIN = 256 * limits.KIB
_structured = re.compile(rb"content-type:(?!\s*text/plain)")
_limiter = trio.CapacityLimiter(4)
_brief_limiter = trio.CapacityLimiter(4)  # Brief work must not queue behind long work.


def is_light(path: bytes, size: int) -> bool:
    """Whether the file can be parsed in a millisecond or two."""
    if note_header.read(path).size > _LIGHT_IF_PLAIN:  # A small addition may stand for much text.
        return False
    if _ALWAYS_LIGHT < size <= _LIGHT_IF_PLAIN:
        return not _structured.search(mime.load(path).lower())
    return size <= _ALWAYS_LIGHT


async def in_worker(
    function: Callable[..., T], *args: Any, limiter: trio.CapacityLimiter = _limiter
) -> T:
    """Call the function in a worker process."""
    try:
        result: T = await trio_parallel.run_sync(function, *args, limiter=limiter)
    except trio_parallel.BrokenWorkerError:
        raise Refusal(errno.EIO, "the process that handles large messages died") from None
    return result


async def parse(function: Callable[..., T], path: bytes, *args: Any, is_brief: bool = False) -> T:
    """Call one of the readers in `mime`. For a light file this never yields."""
    if is_light(path, os.stat(path).st_size):
        return function(path, *args)
    return await in_worker(function, path, *args, limiter=_brief_limiter if is_brief else _limiter)


async def produce(function: Callable[..., bytes], path: bytes, *args: Any) -> Data:
    """As `parse`, for a result that may be too large to copy without stalling the loop."""
    if is_light(path, os.stat(path).st_size):
        return function(path, *args)
    with open(linux.memfd_create("memoryfs"), "rb") as shared:
        target = f"/proc/{os.getpid()}/fd/{shared.fileno()}"
        size = await in_worker(_write_result, target, function, path, *args)
        return mmap.mmap(shared.fileno(), size, prot=mmap.PROT_READ) if size else b""


def _write_result(target: str, function: Callable[..., bytes], *args: Any) -> int:
    with open(target, "wb") as file:
        return file.write(function(*args))
