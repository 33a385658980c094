"""What `top` shows, read from the mount. Nothing here opens a file that marks or claims."""

import os
from collections import Counter
from collections.abc import Iterator
from heapq import nlargest
from typing import NamedTuple

from ...client import Box, MailError, Mount, Record, Task
from ...client.records import Peer, Receipt
from ...common.boards import board_tasks
from . import lines, needs
from .lines import Line

_FOLDERS = ("inbox", "archive", "sent")
_MOST_WAITS = 200

Lists = list[tuple[str, list[Line]]]
"""The lists of one screen, each with its title."""


class Source:
    """Gathers the lists of one screen. Its mail goes back `depth` messages."""

    depth = 30

    def look(self) -> Lists:
        raise NotImplementedError


class _Glance(NamedTuple):
    """A box's recent mail, open questions and tasks, kept until its `version` changes."""

    version: tuple[int, ...]
    recent: list[Record]
    questions: list[tuple[Record, list[Receipt]]]
    unfinished: list[Task]
    failed: list[Task]
    for_operator: list[needs.Need]


class Survey(Source):
    """Gathers the main screen's lists from the boxes in `who`. A quiet one costs one `stat`."""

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
        peers: list[Peer] = self._mount.rows("who.json")
        self._glances = dict(self._glance_at(peers))
        peers = [peer for peer in peers if peer["box"] in self._glances]
        operator = needs.operator_among(peers) or ""
        found = [lines.need_line(need, operator) for need in self._needs(peers)]
        waits = self._waits(operator)
        return [
            (f"Needs you: {len(found) or 'nothing'}", found),
            (_team_title(peers), list(self._team(peers))),
            (f"Waiting on each other: {len(waits)}", waits[:_MOST_WAITS]),
            ("Latest mail", self._latest_mail()),
        ]

    def _glance_at(self, peers: list[Peer]) -> Iterator[tuple[str, _Glance]]:
        for peer in peers:
            box = Box(self._mount / peer["box"])
            known = self._glances.get(peer["box"])
            try:
                version = (self.depth, *_version(box, peer))
                is_current = known and known.version == version
                yield peer["box"], known if known and is_current else _glance(box, peer, version)
            except MailError:  # The box, or a message in it, may be gone by now.
                if not self._mount.is_up():
                    raise

    def _needs(self, peers: list[Peer]) -> list[needs.Need]:
        found = list(needs.among(peers))
        for name, glance in self._glances.items():
            found += [*glance.for_operator, *needs.on_board(name, glance.failed)]
        return needs.in_order(found)

    def _team(self, peers: list[Peer]) -> Iterator[Line]:
        """Yield each project's heading and its sessions, then the groups and the other boxes."""
        boxes = sorted(filter(_is_worker, peers), key=_urgency)
        sizes = Counter(peer.get("project") for peer in boxes)
        boards = [peer for peer in peers if peer["group"]]
        for board in sorted(boards, key=lambda peer: (-sizes[peer["box"]], peer["box"])):
            glance = self._glances[board["box"]]
            tasks = glance.unfinished + [
                t for t in glance.failed if needs.DISMISSED not in t["tags"]
            ]
            if tasks or sizes[board["box"]] or board["state"] == "halted":
                yield lines.board_line(board, tasks)
                yield from (lines.box_line(p) for p in boxes if p.get("project") == board["box"])
                boxes = [peer for peer in boxes if peer.get("project") != board["box"]]
        yield from map(lines.box_line, boxes)

    def _waits(self, operator: str) -> list[Line]:
        waits = [
            (question["time"], lines.wait_line(name, question, receipt))
            for name, glance in self._glances.items()
            for question, receipts in glance.questions
            for receipt in receipts
            if receipt["owes"] and receipt["box"] != operator
        ]
        return [line for _, line in sorted(waits)]

    def _latest_mail(self) -> list[Line]:
        # Of a message's copies the sender's comes last and wins: its thread has all the replies.
        copies = [(name, each) for name, glance in self._glances.items() for each in glance.recent]
        copies.sort(key=lambda copy: copy[1]["folder"] == "sent")
        once = {record["id"]: (name, record) for name, record in copies}.values()
        return [
            lines.mail_line(*copy) for copy in nlargest(self.depth, once, lambda c: c[1]["time"])
        ]


class BoxSurvey(Source):
    """Gathers one box's board and mail, with its status as the title."""

    depth = 100

    def __init__(self, box: Box) -> None:
        self._box = box

    def look(self) -> Lists:
        status = self._box.status()
        name = status["box"]
        tasks, task_count = board_tasks([self._box], "", self.depth)
        records, total = self._box.newest(_FOLDERS, self.depth)
        title = f"{name}: {status['state']} · {status['unread']:,} unread of {total:,}"
        title += f" · doorbell {status['doorbell']}: {status['why']}"
        return [
            (f"Tasks of {name}: {task_count:,}", [lines.task_line(name, task) for task in tasks]),
            (title, [lines.mail_line(name, record) for record in records]),
        ]


def _version(box: Box, peer: Peer) -> list[int]:
    """Give numbers that change whenever a glance at the box would."""
    with box.explaining("events"):
        numbers = [os.stat(box / "events").st_size, peer["unread"]]
    if peer["group"]:  # A held task is on its board before any event.
        numbers.append(box.count("tasks/unfinished"))
    return numbers


def _glance(box: Box, peer: Peer, version: tuple[int, ...]) -> _Glance:
    depth = version[0]
    questions = [record for record in box.records("waiting") if record.get("expect") != "task"]
    return _Glance(
        version,
        recent=[record for folder in _FOLDERS for record in box.records(folder, depth)],
        questions=[(each, box.receipts(each["id"])) for each in questions[-_MOST_WAITS:]],
        unfinished=box.tasks("unfinished") if peer["group"] else [],
        failed=box.tasks("failed", needs.MOST_NEEDS),
        for_operator=needs.in_operators_box(box) if needs.operator_among([peer]) else [],
    )


def _is_worker(peer: Peer) -> bool:
    return not peer["group"] and not needs.operator_among([peer])


def _team_title(peers: list[Peer]) -> str:
    states = Counter(peer["state"] for peer in peers if _is_worker(peer))
    counts = (f"{count} {state}" for state, count in sorted(states.items()) if state != "unknown")
    return " · ".join([f"Team: {states.total()}", *counts])


def _urgency(peer: Peer) -> tuple[bool, bool, str]:
    return peer["state"] != "blocked", not peer["unread"], peer["box"]
