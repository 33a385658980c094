"""Sessions that have ended: writing them straight to disk, and counting what they cost."""

import contextlib
import os
import shutil
import sqlite3
import time
from contextlib import closing
from pathlib import Path

from memoryfs.formats import maildir

REPORT = """\
From: {name}@memoryfs.invalid
To: lead@memoryfs.invalid
Date: {date}
Subject: report of {name}
Message-ID: <{n}.{name}@memoryfs.invalid>
Content-Type: text/plain; charset=utf-8

The build is green again; see ticket{n} of batch{batch}.
"""


def watches(fs):
    """Count the server's inotify watches."""
    count = 0
    for descriptor in Path(f"/proc/{fs.pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):  # It was closed meanwhile.
            count += descriptor.read_text().count("inotify wd:")
    return count


def leave_behind(fs, project, count, days_ago=100):
    """Add ended sessions of a project to a home that is not mounted. Each has written to lead."""
    first = int(time.time()) - days_ago * 86_400
    names = [f"{project}-old{n}" for n in range(count)]
    with closing(sqlite3.connect(fs.home / "state/state.db")) as state, state:
        query = "SELECT number FROM boxes WHERE name = ?"
        (number,) = state.execute(query, (project,)).fetchone()
        for n, name in enumerate(names):
            stamp = (first + n) * 1_000_000
            _write_report(fs, name, n, stamp)
            box = state.execute("INSERT INTO boxes (name) VALUES (?)", (name,)).lastrowid
            facts = {"session": f"id-{name}", "reported": "dormant", "since": stamp}
            facts["worktree"] = root = str(fs.scratch / project)
            state.executemany(f"INSERT INTO properties VALUES ({box}, ?, ?)", facts.items())
            state.execute(
                "INSERT INTO sessions (id, pid, born, client, box, root, seat, inherited, live,"
                " project) VALUES (?, ?, 1, 'claude', ?, ?, '', '{}', 0, ?)",
                (facts["session"], 10_000_000 + n, name, root, number),
            )
    shutil.rmtree(fs.home / "cache")  # or the next mount would leave them to its slow round
    return names


def _write_report(fs, name, n, stamp):
    root = bytes(fs.home / "boxes" / name)
    for folder in (b"", b"/.Sent", b"/.Memory"):
        maildir.make(root + folder)
    date = time.strftime("%a, %d %b %Y %H:%M:%S +0000", time.gmtime(stamp // 1_000_000))
    raw = REPORT.format(name=name, n=n, date=date, batch=n // 100).encode()
    file = maildir.with_flags(maildir.unique_name(stamp, maildir.id_of(raw)), {maildir.SEEN})
    with open(b"%s/.Sent/%s" % (root, file), "wb") as sent:
        sent.write(raw)
    os.link(sent.name, bytes(fs.home / "boxes/lead") + b"/" + file)
    (fs.home / "logs/events" / name).write_text("state dormant\n")
