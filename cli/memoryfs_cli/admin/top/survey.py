"""What `top` shows, read from the mount. Nothing here opens a file that marks or claims."""

import os
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from heapq import nlargest
from typing import NamedTuple

from memoryfs.base.limits import STALLED_SECONDS

from ...client import Box, MailError, Mount, Record
from ...client.records import Peer, Receipt
from ...common.display import Cell, age, seconds_since, shortened
from ...common.views import peer_row, row

_FOLDERS = ("inbox", "archive", "sent")
_LATEST_MESSAGES = 30
_MOST_LINES = 200
_NAME_WIDTH = 24


class Line(NamedTuple):
    """A line of a list. It opens the thread of `id` in `box`, or with no id the box."""

    box: str
    id: str
    cells: list[Cell]


Lists = list[tuple[str, list[Line]]]
"""The lists of one screen, each with its title."""


class _Glance(NamedTuple):
    """A box's recent mail and open questions, kept until its `version` changes."""

    version: tuple[int, int]
    recent: list[Record]
    questions: list[tuple[Record, list[Receipt]]]


class Survey:
    """Gathers the main screen's lists from all boxes. An unchanged box costs one `stat`."""

    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._glances: dict[str, _Glance] = {}
        self._pid = self._messages = 0

    def look(self) -> Lists:
        (status,) = self._mount.rows(".status")
        if status["pid"] != self._pid or status["messages"] < self._messages:
            self._glances = {}  # Neither a restart nor a purge shows in `events`.
        self._pid = status["pid"]
        self._messages = status["messages"]
        peers: list[Peer] = sorted(self._mount.rows("who.json"), key=_urgency)
        self._glances = dict(self._glance_at(peers))
        states = Counter(peer["state"] for peer in peers if peer["state"] != "unknown")
        counts = [f"Boxes: {len(peers)}", *(f"{n} {state}" for state, n in sorted(states.items()))]
        counts.append(f"{sum(peer['unread'] for peer in peers):,} unread")
        waits = [*_stopped_loops(peers), *self._waits()]
        return [
            (" · ".join(counts), [_box_line(peer) for peer in peers]),
            (f"Waiting: {len(waits)}", waits[:_MOST_LINES]),
            ("Latest mail", self._latest_mail()),
        ]

    def _glance_at(self, peers: list[Peer]) -> Iterator[tuple[str, _Glance]]:
        for peer in peers:
            box = Box(self._mount / peer["box"])
            known = self._glances.get(peer["box"])
            with suppress(MailError), box.explaining("events"):  # It may be gone by now.
                version = os.stat(box / "events").st_size, peer["unread"]
                is_current = known and known.version == version
                yield peer["box"], known if known and is_current else _glance(box, version)

    def _waits(self) -> list[Line]:
        waits = [
            (question["time"], _wait_line(name, question, receipt))
            for name, glance in self._glances.items()
            for question, receipts in glance.questions
            for receipt in receipts
            if receipt["owes"]
        ]
        return [line for _, line in sorted(waits)]

    def _latest_mail(self) -> list[Line]:
        # Of a message's copies the sender's comes last and wins: its thread has all the replies.
        copies = [(name, each) for name, glance in self._glances.items() for each in glance.recent]
        copies.sort(key=lambda copy: copy[1]["folder"] == "sent")
        once = {record["id"]: (name, record) for name, record in copies}.values()
        return [
            _mail_line(*copy) for copy in nlargest(_LATEST_MESSAGES, once, lambda c: c[1]["time"])
        ]


def look_into(box: Box) -> Lists:
    """List one box's mail, with its status as the title."""
    status = box.status()
    records, total = box.newest(_FOLDERS, _MOST_LINES)
    title = f"{status['box']}: {status['state']} · {status['unread']:,} unread of {total:,}"
    lines = [Line(status["box"], record["id"], row(record)) for record in records]
    return [(f"{title} · doorbell {status['doorbell']}: {status['why']}", lines)]


def _glance(box: Box, version: tuple[int, int]) -> _Glance:
    recent = [record for folder in _FOLDERS for record in box.records(folder, _LATEST_MESSAGES)]
    oldest = box.records("waiting")[-_MOST_LINES:]
    return _Glance(version, recent, [(each, box.receipts(each["id"])) for each in oldest])


def _urgency(peer: Peer) -> tuple[bool, bool, str]:
    return peer["state"] != "blocked", not peer["unread"], peer["box"]


def _name(text: str) -> Cell:
    return shortened(text, _NAME_WIDTH), "cyan"


def _box_line(peer: Peer) -> Line:
    return Line(peer["box"], "", [_name(peer["box"]), *peer_row(peer, own="")[1:]])


def _stopped_loops(peers: list[Peer]) -> Iterator[Line]:
    for peer in peers:
        for other in peer["stopped"]:
            cells = [("loop", "red"), _name(peer["box"]), ("→", "dim"), _name(other)]
            yield Line(peer["box"], "", [*cells, ("stopped", "red"), ("by the guard", "dim")])


def _wait_line(name: str, question: Record, receipt: Receipt) -> Line:
    is_stalled = seconds_since(question["time"]) > STALLED_SECONDS
    cells = [
        (age(question["time"]), "red" if is_stalled else "yellow"),
        _name(name),
        ("→", "dim"),
        _name(receipt["box"]),
        (receipt["status"].replace("delivered", "unread"), "dim"),
        (question["subject"], ""),
    ]
    return Line(name, question["id"], cells)


def _mail_line(name: str, record: Record) -> Line:
    mark = "!" if record.get("priority") == "interrupt" else "?" if "expect" in record else ""
    # A long address is cut, and must not lose the word that says it is not a box.
    sender = record["from"].removesuffix(" (external)")
    if record["external"]:
        sender = f"(external) {sender}"
    cells = [
        (age(record["time"]), "dim"),
        _name(sender),
        ("→", "dim"),
        _name(name if record["external"] else ",".join(record["to"])),
        (mark, "red" if mark == "!" else "yellow"),
        (record["subject"], ""),
    ]
    return Line(name, record["id"], cells)
