"""Small steps that the tests of the tree share."""

import contextlib
import errno
import json
import os
import re
import shutil
import subprocess
import uuid
from pathlib import Path

import pytest

from tests.harness import family, until


def needs(*programs):
    missing = [program for program in programs if not shutil.which(program)]
    return pytest.mark.skipif(bool(missing), reason=f"needs {', '.join(missing)}")


@contextlib.contextmanager
def refused(*codes):
    with pytest.raises(OSError) as caught:
        yield
    assert errno.errorcode[caught.value.errno] in codes, caught.value


@contextlib.contextmanager
def opened(path, flags=os.O_RDONLY):
    fd = os.open(path, flags, 0o644)
    try:
        yield fd
    finally:
        os.close(fd)


def drain(fd):
    return b"".join(iter(lambda: os.read(fd, 1 << 16), b"")).decode()


def cat(fs, path):
    with opened(fs / path) as fd:
        return drain(fd)


def ls(fs, path):
    return sorted(os.listdir(fs / path))


def id_of(name):
    return name.removesuffix(".eml")[-10:]


def held(fs, folder):
    """The ids in a folder in `ls` order, after checking that its four listings agree."""
    ids = [id_of(name) for name in ls(fs, folder)]
    assert [record["id"] for record in fs.records(folder)] == ids[::-1]
    assert [line.split()[0] for line in cat(fs, f"{folder}/.list").splitlines()] == ids[::-1]
    assert int(cat(fs, f"{folder}/.count")) == len(ids)
    return ids


def found(fs, box, query):
    return held(fs, f"{box}/search/{query.replace('%', '%25').replace('/', '%2F')}")


def record(fs, box, id):
    return json.loads(cat(fs, f"{box}/by-id/{id}/.json"))


def name_of(fs, box, id):
    return record(fs, box, id)["file"]


def headers(fs, box, id):
    head = cat(fs, f"{box}/by-id/{id}/message").partition("\n\n")[0]
    return dict(line.split(": ", 1) for line in head.split("\n"))


def body(fs, box, id):
    return cat(fs, f"{box}/by-id/{id}/message").partition("\n\n")[2]


def bodies(fs, box):
    return [body(fs, box, id) for id in held(fs, f"{box}/inbox")]


def given(text):
    """The ids that the first line of `next`, `take` or `answer` names."""
    words = text.partition("\n")[0].partition("(")[0].partition(".")[0].split()
    return [word for word in words[1:] if word != "none"]


def drafts(fs, box):
    return [path.read_bytes() for path in sorted((fs / box / "drafts").iterdir())]


def last_error(fs, box):
    return cat(fs, f"{box}/errors").splitlines()[-1]


def status(fs, box):
    return json.loads(cat(fs, f"{box}/status.json"))


def who(fs):
    return {row["box"]: row for row in map(json.loads, cat(fs, "who.json").splitlines())}


def ctl(fs, box, lines):
    with opened(fs / box / "ctl", os.O_WRONLY) as fd:
        os.write(fd, lines.encode())


def join(fs, group, *members):
    (fs / group).mkdir(exist_ok=True)
    for member in members:
        (fs / group / "members" / member).touch()


def now_or_never(fs, path):
    """What a blocking file gives at once, or None if it would wait."""
    with opened(fs / path, os.O_RDONLY | os.O_NONBLOCK) as fd:
        try:
            return drain(fd)
        except BlockingIOError:
            return None


def ring(fs, box):
    return now_or_never(fs, f"{box}/doorbell")


def waits(process):
    """Whether a process or one of its children sleeps with a file of a mount open."""

    def sleeps_on_mount(proc):
        state = (proc / "stat").read_text().rpartition(") ")[2][0]
        descriptors = (proc / "fd").iterdir()
        return state in "SD" and any("/.memoryfs/mnt/" in os.readlink(fd) for fd in descriptors)

    with contextlib.suppress(OSError):
        return any(sleeps_on_mount(Path(f"/proc/{pid}")) for pid in family(process.pid))


def waits_for_good(fs, process):
    """Whether it sleeps in a request that the server holds, and not in one such as `fstat`."""

    def naps():
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in family(process.pid))
        return [re.search(r"\nvoluntary_ctxt_switches:.*", text)[0] for text in statuses]

    with contextlib.suppress(OSError):
        before = naps()
        if waits(process):
            os.statvfs(fs.mnt)  # The server comes to this after the process's own request.
            return waits(process) and naps() == before
    return False


def reader(fs, path, command=("cat",)):
    """Start a program that reads a blocking file, and return it once it waits."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    process = fs.spawn(*command, fs / path, **pipes)
    until(lambda: waits_for_good(fs, process) or process.poll() is not None)
    assert process.poll() is None, process.communicate()
    return process


def output(process):
    stdout, stderr = process.communicate(timeout=20)
    assert process.returncode == 0, stderr
    return stdout


def outside_mail(text="Hello.\n", **fields):
    """Mail as an MTA would bring it. `In_Reply_To=` sets In-Reply-To."""
    defaults = {
        "From": "Ops <ops@example.org>",
        "To": "bob@example.org",
        "Date": "Fri, 01 Jan 2021 12:00:00 +0000",
        "Subject": "from outside",
        "Message_ID": f"<{uuid.uuid4().hex}@example.org>",
    }
    head = "".join(f"{k.replace('_', '-')}: {v}\n" for k, v in (defaults | fields).items())
    return f"{head}\n{text}".encode()


def arrive(fs, box, raw):
    """Drop a file into a box's maildir and return its id once it shows."""
    before = set(ls(fs, f"{box}/inbox"))
    fs.drop(box, raw)
    (name,) = until(lambda: set(ls(fs, f"{box}/inbox")) - before)
    return id_of(name)
