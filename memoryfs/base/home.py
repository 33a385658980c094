"""Where things are in the home, and which format they have."""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from memoryfs.base.refusal import Refusal

FORMAT = 2
HALT_PREFIX = "halt-"  # starts the name of each mark that `memoryfs halt` leaves in the home


class Home:
    """The paths inside the home, the folder where the server keeps mail, state and cache."""

    def __init__(self, path: str) -> None:
        self.path = os.path.abspath(path)
        self.config = f"{self.path}/config.toml"
        self.boxes = f"{self.path}/boxes"
        self.spool = f"{self.path}/spool"
        self.queue = f"{self.path}/queue"
        self.outgoing = f"{self.path}/outgoing"
        self.state = f"{self.path}/state"
        self.cache = f"{self.path}/cache"
        self.logs = f"{self.path}/logs"
        self.strays = f"{self.path}/strays"
        self.snapshot = f"{self.path}/snapshot"  # what a backup under way is packing
        self.last_mount_point = f"{self.state}/mount-point"
        self.lock = f"{self.state}/lock"
        self.socket = f"{self.state}/admin"
        # The hook's script knows these three, and the two kinds of mark, by the same names.
        self.server_pid = f"{self.state}/pid"
        self.halt_targets = f"{self.state}/halt-targets"  # by conversation, whose marks cover it
        self.stopped_turns = f"{self.state}/stopped-turns"  # conversations that a halt has stopped

    def halt_mark(self, target: int | str) -> str:
        """The file that exists while this box's number, or `all`, is halted."""
        return f"{self.path}/{HALT_PREFIX}{target}"

    def silence_mark(self, pid: int) -> Path:
        """The file that exists while the server with this pid does not answer."""
        return Path(self.state, f"silent-{pid}")

    def box_paths(self, name: str) -> tuple[str, str, str]:
        """All that carries a box's name: its maildir, its writable folders and its events."""
        return f"{self.boxes}/{name}", f"{self.state}/boxes/{name}", f"{self.logs}/events/{name}"

    @contextmanager
    def socket_address(self) -> Iterator[str]:
        """A short name for the socket, whose real path may be too long for an address."""
        folder, name = os.path.split(self.socket)
        descriptor = os.open(folder, os.O_PATH)
        try:
            yield f"/proc/self/fd/{descriptor}/{name}"
        finally:
            os.close(descriptor)

    def prepare(self) -> None:
        """Make what is missing. A home of a newer format is refused before anything is touched."""
        marker = Path(self.path, "format")
        found = marker.read_text(errors="replace").strip() if marker.exists() else ""
        if found and found not in map(str, range(1, FORMAT + 1)):
            raise Refusal(
                errno.EPROTO,
                f"{self.path} has store format {found[:20]}, and this memoryfs reads format "
                f"{FORMAT}; upgrade memoryfs",
            )
        os.makedirs(self.path, mode=0o700, exist_ok=True)
        os.chmod(self.path, 0o700)
        if not found:
            marker.write_text(f"{FORMAT}\n")
        for_mail = self.spool, self.queue, self.outgoing, self.cache, *self.box_paths("")
        for folder in (*for_mail, self.halt_targets, self.stopped_turns):
            os.makedirs(folder, exist_ok=True)

    def mark_upgraded(self) -> None:
        """Keep older servers out. Call it with the home's lock, before changing the home."""
        marker, new = Path(self.path, "format"), Path(self.path, "format.new")
        if marker.read_text().strip() != str(FORMAT):
            with new.open("w") as file:
                file.write(f"{FORMAT}\n")
                file.flush()
                os.fsync(file.fileno())
            new.replace(marker)
