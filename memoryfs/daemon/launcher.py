"""Starting, stopping and reaching a home's server from outside. It imports nothing heavy."""

import errno
import fcntl
import json
import os
import shutil
import signal
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from memoryfs.base.home import Home
from memoryfs.base.mounts import mounted_at, outdated
from memoryfs.base.progress import Progress, unwatched
from memoryfs.base.refusal import Refusal
from memoryfs.daemon.probe import NoAnswer, is_mounted, is_stopped
from memoryfs.daemon.probe import status as status

_POLL_SECONDS = 0.005
_GRACE_SECONDS = 0.2  # Most servers have unmounted by then, and need no watching.
_UCRED = struct.Struct("3i")  # a peer's pid, uid and gid


def server_command(module: str, *arguments: str) -> list[str]:
    """Return the command line that runs a module of the server with this Python."""
    return [sys.executable, "-P", "-m", module, *arguments]


def clear_dead_mount(mount: str) -> bool:
    """Unmount a mount whose server has died, and return whether there was one."""
    try:
        os.statvfs(mount)  # Unlike `stat`, this is never answered from the kernel's cache.
    except OSError as error:
        if error.errno in (errno.ENOTCONN, errno.ECONNABORTED):
            done = subprocess.run(["fusermount3", "-uz", mount], capture_output=True, text=True)
            if done.returncode and not os.path.isdir(mount):
                raise Refusal(errno.EIO, f"cannot clear the dead mount: {done.stderr}") from None
            return True
    return False


class Server:
    """Starts, stops and talks to the one server of a home, from another process.

    Whoever holds the home's lock is the server, or acts for it.
    """

    def __init__(self, home: str, mount: str) -> None:
        self.home = Home(home)
        self.mount = mount

    def status(self) -> dict[str, Any] | None:
        """Read the tree's `.status`. Gives None if it is not mounted.

        Raises `NoAnswer`, or another Refusal for a server that is older than this code.
        """
        self._refuse_if_unusable()
        return status(self.mount)

    def holder(self) -> tuple[int, str]:
        """Give the process that last held the lock as a server, and its mount point; or 0, ""."""
        with suppress(FileNotFoundError):
            signature = os.fsdecode(Path(self.home.lock).read_bytes()).partition("\0")[0]
            pid, _, mount = signature.partition(" ")
            return int(pid or 0), mount
        return 0, ""

    def start(self, options: list[str], environment: Mapping[str, str]) -> bool:
        """Start a supervised server and wait until it answers. False if one already did."""
        if (lock := self._lock_unless(self._is_up)) is None:
            return False
        self._launch(lock, options, environment)
        return True

    def restart(self, environment: Mapping[str, str], tell: Callable[[str], None]) -> None:
        """Replace the server with one of this version, which keeps its `--allow-other`."""
        self.home.prepare()
        with open(f"{self.home.state}/restart-lock", "w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)  # or another restart would stop ours as it starts
            mounted = mounted_at(self.mount)
            options = ["--allow-other"] if mounted and mounted.allows_others else []
            lock, _ = self._take_over(tell)  # It is held throughout, so no hook mounts in between.
            self._launch(lock, options, environment)

    def _launch(self, lock: int, options: list[str], environment: Mapping[str, str]) -> None:
        with open(f"{self.home.logs}/start.log", "w+", errors="replace") as log:
            supervisor = subprocess.Popen(
                self._prepared("memoryfs.daemon.supervisor", lock, options),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                env=environment,
                pass_fds=[lock],
                start_new_session=True,
            )
            self._sign(lock, supervisor.pid)
            os.close(lock)
            while not self.has_come_up():
                if supervisor.poll() is not None:
                    log.seek(0)
                    said = " ".join(log.read().strip().splitlines()[-2:])
                    if not said and not shutil.disk_usage(self.home.path).free:
                        said = f"the disk that holds {self.home.path} is full; free some room"
                    raise Refusal(errno.EIO, said or f"the server did not start; see {log.name}")
                time.sleep(_POLL_SECONDS)

    def become(self, options: list[str], environment: Mapping[str, str]) -> NoReturn:
        """Run the server as this process."""
        if (lock := self._lock_unless(self._is_up)) is None:
            raise Refusal(errno.EBUSY, f"already mounted at {self.mount}")
        command = self._prepared("memoryfs", lock, options)
        self._sign(lock, os.getpid())
        os.set_inheritable(lock, True)
        os.chdir("/")
        if os.getenv("SYSTEMD_EXEC_PID") == (pid := str(os.getpid())):
            # systemd starts a dead server again, but does not notice a silent one.
            subprocess.Popen(
                server_command("memoryfs.daemon.watchdog", pid, self.home.path, self.mount)
            )
        os.execve(command[0], command, environment)

    def stop(self, tell: Callable[[str], None] = lambda text: None) -> bool:
        """Stop the server and wait for its end. False if none ran.

        If it has to be continued or killed, `tell` is called with the reason.
        """
        if not os.path.exists(self.home.lock):
            return False
        lock, has_stopped = self._take_over(tell)
        os.close(lock)
        return has_stopped

    def _take_over(self, tell: Callable[[str], None]) -> tuple[int, bool]:
        """Stop any server. Gives the lock's descriptor, and whether one ran."""
        asked: dict[int, float] = {}
        mounts = {self.mount}

        def ask_to_stop() -> bool:
            holder, mount = self.holder()
            mounts.add(mount or self.mount)
            serving = self._pid() if is_mounted(mount) else 0
            pid = serving or holder
            if pid and pid not in asked:
                asked[pid] = time.monotonic()
                if is_stopped(pid):
                    tell(f"{NoAnswer(mount, pid).symptom}; it was continued, to end in good order")
                _send(pid, signal.SIGTERM, signal.SIGCONT)
            elif serving and time.monotonic() > asked[pid] + _GRACE_SECONDS:
                try:
                    status(mount)
                except NoAnswer as silence:
                    tell(f"{silence.symptom}; it was killed")
                    _send(pid, signal.SIGKILL)
                asked[pid] = time.monotonic()
            return False

        lock = self._lock_unless(ask_to_stop)
        assert lock is not None
        for mount in mounts:
            clear_dead_mount(mount)
        return lock, bool(asked)

    def request(self, *words: str, progress: Progress = unwatched) -> Any:
        """Have one of Admin's verbs performed: by the server or, if none runs, right here."""

        def perform_here() -> Any:
            from memoryfs.daemon.server import perform_unmounted

            return perform_unmounted(self.home, self.mount, list(words), progress)

        return self._ask(words, progress, perform_here)

    def take_snapshot(self, progress: Progress) -> None:
        """Have `home.snapshot` made. With no server, the home is neither opened nor upgraded."""
        import trio

        from memoryfs.daemon.backup import snapshot

        self._ask(("snapshot",), progress, lambda: trio.run(snapshot.take, self.home, progress))

    def _ask(self, words: tuple[str, ...], progress: Progress, otherwise: Callable[[], Any]) -> Any:
        """Ask the server or, if none runs, call `otherwise` with the home's lock."""
        self._refuse_if_unusable()
        with socket.socket(socket.AF_UNIX) as connection:
            lock = self._lock_unless(lambda: self._connect(connection))
            if lock is None:
                return _converse(connection, words, progress)
        try:
            return otherwise()
        finally:
            os.close(lock)

    def _connect(self, connection: socket.socket) -> bool:
        with self.home.socket_address() as address:
            return not connection.connect_ex(address)

    def _pid(self) -> int:
        """Return the server's pid, or 0. The kernel tells, so the server need not answer."""
        with (
            suppress(OSError),
            socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as connection,
        ):
            if self._connect(connection):
                peer = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _UCRED.size)
                return int(_UCRED.unpack(peer)[0])
        return 0

    def _refuse_if_unusable(self) -> None:
        if advice := outdated(self.mount):
            raise Refusal(errno.EPROTO, advice)
        if is_stopped(pid := self._pid()):
            raise NoAnswer(self.mount, pid)

    def has_come_up(self) -> bool:
        """Whether the tree answers now."""
        with suppress(NoAnswer):  # A new server may be busy, and its supervisor watches it.
            return bool(status(self.mount))
        return False

    def _is_up(self) -> bool:
        elsewhere = self.holder()[1]
        if elsewhere not in ("", self.mount) and status(elsewhere) and not status(self.mount):
            raise Refusal(errno.EBUSY, f"{self.home.path} is mounted at {elsewhere}; unmount first")
        return bool(status(self.mount))

    def _lock_unless(self, is_served: Callable[[], bool]) -> int | None:
        """Wait for the home's lock and return its descriptor, or None once `is_served()`."""
        self.home.prepare()
        lock = os.open(self.home.lock, os.O_RDWR | os.O_CREAT, 0o600)
        while True:
            with suppress(BlockingIOError):
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                os.pwrite(lock, bytes(1), 0)  # No earlier holder's pid may be signalled.
                return lock
            if is_served():
                os.close(lock)
                return None
            time.sleep(_POLL_SECONDS)

    def _sign(self, lock: int, pid: int) -> None:
        """Write into the lock file which process holds it, and for which mount point."""
        os.pwrite(lock, os.fsencode(f"{pid} {self.mount}\0"), 0)

    def _prepared(self, module: str, lock: int, options: list[str]) -> list[str]:
        """Make the mount point ready, and return the command line that starts `module`."""
        if status(self.mount):
            raise Refusal(errno.EBUSY, f"another home is mounted at {self.mount}")
        clear_dead_mount(self.mount)
        os.makedirs(self.mount, exist_ok=True)
        return server_command(module, self.home.path, self.mount, str(lock), *options)


def _send(pid: int, *signals: signal.Signals) -> None:
    with suppress(ProcessLookupError):
        for each in signals:
            os.kill(pid, each)


def _converse(connection: socket.socket, words: tuple[str, ...], progress: Progress) -> Any:
    connection.sendall(json.dumps(words).encode())
    connection.shutdown(socket.SHUT_WR)
    for line in map(json.loads, connection.makefile()):
        if "error" in line:
            raise Refusal(errno.EIO, line["error"])
        if "result" in line:
            return line["result"]
        progress(*line["progress"])
    raise Refusal(errno.EIO, "the server stopped before it had finished; run this again")
