"""What the tests of crashes and faults share."""

import contextlib
import os
from pathlib import Path

import pytest

from memoryfs.daemon.launcher import Server
from memoryfs.daemon.probe import status
from tests.harness import until

FOLDERS = ("unread", "inbox", "archive", "sent", "owed", "waiting", ".superseded")

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


class Meddler:
    """Gives orders to `meddler/sitecustomize.py`, in a server that was started with `env`."""

    def __init__(self, fs):
        self._folder = fs.scratch / "orders"
        self._folder.mkdir()
        path = [str(Path(__file__).with_name("meddler")), os.environ.get("PYTHONPATH")]
        self.env = {"MEDDLER": str(self._folder), "PYTHONPATH": ":".join(filter(None, path))}

    def order(self, name, value=""):
        (self._folder / "new").write_text(str(value))
        (self._folder / "new").rename(self._folder / name)

    def cancel(self, name):
        (self._folder / name).unlink(missing_ok=True)

    @contextlib.contextmanager
    def ordering(self, name, value=""):
        self.order(name, value)
        try:
            yield
        finally:
            self.cancel(name)

    def last_words(self):
        """The change before which the server died since this was last asked, if it did."""
        died = self._folder / "died"
        words = died.read_text() if died.exists() else None
        self.cancel("died")
        return words


def request(fs, *words):
    """What the `memoryfs` command asks of a running server, without starting a process."""
    return Server(str(fs.home), str(fs.mnt)).request(*words)


def faults(fs):
    """What the store check finds. It also waits for the disk."""
    return request(fs, "check")


def server_pid(fs):
    """None while the tree does not answer."""
    return (status(str(fs.mnt)) or {}).get("pid")


def crash_supervised(fs):
    """Kill the server, and wait for the one that the supervisor starts."""
    pid = until(lambda: server_pid(fs), 30)
    os.kill(pid, 9)
    until(lambda: server_pid(fs) not in (None, pid), 30)


def descendants(pid):
    found = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with contextlib.suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found += [child, *descendants(child)]
    return found


def ids(fs, folder):
    """Oldest first."""
    return [record["id"] for record in reversed(fs.records(folder))]


def subjects(fs, folder):
    return [record["subject"] for record in reversed(fs.records(folder))]


def body(fs, box, id):
    return (fs / box / "by-id" / id / "message").read_bytes().partition(b"\n\n")[2]


def control(fs, box, line):
    with open(fs / box / "ctl", "wb", buffering=0) as file:
        file.write(f"{line}\n".encode())


def files_in(folder):
    """The text of every file below a folder, by relative path."""
    paths = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


def boxes(fs):
    return sorted(set(os.listdir(fs.mnt)) - {"README", "who"})


def everything(fs):
    """All that the tree shows and that must outlast a restart."""
    return {box: _box(fs, box) for box in boxes(fs)}


def _box(fs, box):
    groups = [
        f"{kind}/{name}" for kind in ("by-tag", "by-thread") for name in os.listdir(fs / box / kind)
    ]
    return {
        **{folder: fs.records(f"{box}/{folder}") for folder in FOLDERS},
        **{folder: os.listdir(fs / box / folder) for folder in (*groups, "members")},
        **{folder: files_in(fs / box / folder) for folder in ("drafts", "memory")},
        "history": files_in(fs / box / "memory/.history"),
    }


def holders_of(fs, text):
    """The files in the home that hold this text, in their name or their content."""
    found = []
    for top, folders, names in os.walk(fs.home):
        folders[:] = [name for name in folders if Path(top, name) != fs.mnt]
        for path in (Path(top, name) for name in names):
            with contextlib.suppress(OSError):  # the socket, or a file that has just gone
                if text in path.name or text.encode() in path.read_bytes():
                    found.append(str(path.relative_to(fs.home)))
    return found
