"""A child process that starts when it is first called, and is ended when it has been idle."""

import os
import pickle
import subprocess
import sys
from typing import Any

import trio

from memoryfs.search.recall import child_main

IDLE_SECONDS = 300
_CALL_SECONDS = 600  # A process that takes longer is stuck.


class ChildFailed(Exception):
    """A call raised an exception in the process."""


class ChildDied(Exception):
    """The process could not be started, or ended during a call, also at a second try."""


class Child:
    """Calls the methods of one object in a process of its own, one call at a time.

    Unlike a pool's worker, it can say whether it is ready, and a caller who stops waiting
    neither kills it nor is held up.
    """

    def __init__(self, nursery: trio.Nursery, class_name: str, niceness: int = 0) -> None:
        self._nursery = nursery
        self._command = [sys.executable, "-P", "-m", child_main.__name__, class_name, str(niceness)]
        self._turn = trio.Semaphore(1)  # not a lock, since another task releases it
        self._process: trio.Process | None = None
        self._lifetime = trio.CancelScope()
        self._has_answered = False
        self.arguments: list[str] = []  # for the object's constructor

    @property
    def is_ready(self) -> bool:
        """Whether the process runs and has made its object."""
        return self._has_answered and self._process is not None and self._process.poll() is None

    async def call(self, method: str = "", *values: object) -> Any:
        """Call a method and give its result. With no method, only get the process ready."""
        outcome: list[tuple[Any, Exception | None]] = []
        done = trio.Event()

        async def exchange() -> None:
            try:
                outcome.append((await self._exchange(child_main.framed((method, values))), None))
            except (ChildFailed, ChildDied) as error:
                outcome.append((None, error))
            finally:
                self._turn.release()
                done.set()

        await self._turn.acquire()
        self._nursery.start_soon(exchange)  # It goes on if the caller is cancelled.
        await done.wait()
        result, error = outcome[0] if outcome else (None, ChildDied("the server is stopping"))
        if error:
            raise error
        return result

    def stop(self) -> None:
        """End the process. The next call starts another."""
        if self._process:
            self._process.kill()
        self._process, self._has_answered = None, False
        self._lifetime.cancel()

    async def _exchange(self, request: bytes) -> Any:
        for _ in range(2):  # It may have been killed since the last call.
            try:
                process = self._process or await self._nursery.start(self._keep_process)
                assert isinstance(process, trio.Process) and process.stdin and process.stdout
                self._lifetime.deadline = trio.current_time() + _CALL_SECONDS
                await process.stdin.send_all(request)
                length = int.from_bytes(await _receive(process.stdout, child_main.LENGTH_BYTES))
                result, fault = pickle.loads(await _receive(process.stdout, length))
            except (OSError, EOFError, trio.BrokenResourceError):
                self.stop()
                continue
            self._lifetime.deadline = trio.current_time() + IDLE_SECONDS
            if fault:
                self.stop()
                raise ChildFailed(fault)
            self._has_answered = self._process is process
            return result
        raise ChildDied("its process died")

    async def _keep_process(self, task_status: trio.TaskStatus[trio.Process]) -> None:
        """Start the process, and end and reap it when its time is up or the server stops."""
        arguments = self.arguments
        process = await trio.lowlevel.open_process(
            [*self._command, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd="/",
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "TOKENIZERS_PARALLELISM": "false"},
        )
        if arguments != self.arguments:  # They changed meanwhile, so the call must try again.
            process.kill()
        self._process, self._lifetime = process, trio.CancelScope()
        try:
            with self._lifetime:
                task_status.started(process)
                await process.wait()
        finally:
            if self._process is process:
                self.stop()
            with trio.CancelScope(shield=True):
                await process.wait()


async def _receive(stream: trio.abc.ReceiveStream, size: int) -> bytes:
    data = b""
    while len(data) < size:
        if not (more := await stream.receive_some(size - len(data))):
            raise EOFError
        data += more
    return data
