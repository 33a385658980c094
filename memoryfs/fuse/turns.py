"""How pyfuse3's tasks take turns to read the kernel's requests.

Left to itself, pyfuse3 spends two rounds of the loop on each request, which costs more than most
handlers do. Here one task serves request after request, until something else needs the loop.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from select import select
from time import monotonic
from types import SimpleNamespace

import pyfuse3
import trio
from trio.lowlevel import Task

_LINGER_SECONDS = 0.0002  # A program that was just answered usually asks again within this.
_RUN_SECONDS = 0.001  # Timers and other descriptors wait for no longer.
_SELECTABLE = 1024  # `select` alone takes so short a time, but only descriptors below this.


class Turns(trio.abc.Instrument):
    """The lock under which a task waits for the next request, and that wait.

    Releasing it wakes nobody, since the same task is usually back before it has yielded. Another
    is woken only when a step ends with the lock free, which means that a handler has blocked.
    """

    def __init__(self) -> None:
        self._is_taken = False
        self._spares = trio.lowlevel.ParkingLot()
        self._is_calling_spare = False
        self._runnable: set[Task] = set()
        self._run_ends = 0.0  # 0 unless the running task has served a request in this step

    async def __aenter__(self) -> None:
        while self._is_taken:
            try:
                await self._spares.park()
            finally:
                self._is_calling_spare = False
        self._is_taken = True

    async def __aexit__(self, *exception: object) -> None:
        self._is_taken = False

    async def wait_readable(self, descriptor: int) -> None:
        """Return when a request can be read: without yielding, if one follows the last at once."""
        may_go_on = not self._runnable and monotonic() < self._run_ends and descriptor < _SELECTABLE
        if not (may_go_on and select([descriptor], (), (), _LINGER_SECONDS)[0]):
            await trio.lowlevel.wait_readable(descriptor)
            self._run_ends = monotonic() + _RUN_SECONDS

    def task_scheduled(self, task: Task) -> None:
        self._runnable.add(task)

    def before_task_step(self, task: Task) -> None:
        self._runnable.discard(task)

    def after_task_step(self, task: Task) -> None:
        self._run_ends = 0
        if not self._is_taken and not self._is_calling_spare:
            self._is_calling_spare = bool(self._spares.unpark())


@contextmanager
def taking_turns() -> Iterator[None]:
    """Make `pyfuse3.main` use `Turns`, by replacing its `trio` as `pyfuse3.asyncio` does."""
    turns = Turns()
    lowlevel = SimpleNamespace(**vars(trio.lowlevel) | {"wait_readable": turns.wait_readable})
    ours = SimpleNamespace(**vars(trio) | {"Lock": lambda: turns, "lowlevel": lowlevel})
    trio.lowlevel.add_instrument(turns)
    vars(pyfuse3)["trio"] = ours
    try:
        yield
    finally:
        vars(pyfuse3)["trio"] = trio
        trio.lowlevel.remove_instrument(turns)
