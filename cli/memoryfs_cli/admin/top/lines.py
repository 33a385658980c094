"""The lines of `top`'s lists, and what each stands for."""

import re
from collections import Counter
from typing import NamedTuple

from memoryfs.base.limits import STALLED_SECONDS

from ...client import Record, Task
from ...client.records import Peer, Receipt
from ...common.boards import TASK_STYLES
from ...common.display import Cell, age, seconds_since
from ...common.views import STATE_STYLES
from .needs import Need, name_cell


class Line(NamedTuple):
    """A line of a list. It opens the thread of `id` in `box`, or with no id the box."""

    box: str
    id: str
    cells: list[Cell]
    party: str  # the box that is written to, halted or resumed from this line
    is_task: bool = False
    is_heading: bool = False  # It stands outside the columns.
    project: str = ""
    need: str = ""  # the kind of `Need` that it shows

    @property
    def subject(self) -> str:
        return self.cells[-1][0]

    def matches(self, words: str) -> bool:
        """Say whether all the words are in the line, its id or its project's name."""
        text = " ".join([self.id, self.party, self.project, *(text for text, _ in self.cells)])
        return all(word in text.casefold() for word in words.casefold().split())


def need_line(need: Need, operator: str) -> Line:
    box = operator if need.need in ("asks", "wrote") else need.who
    return Line(box, need.id, need.cells(), need.who, need.need == "failed", need=need.need)


def board_line(peer: Peer, tasks: list[Task]) -> Line:
    """Make the heading of a project or a group, which counts the tasks that are not done."""
    name = peer["box"]
    states = Counter[str](task["state"] for task in tasks)
    cells: list[Cell] = [(name, "bold")]
    if peer["state"] == "halted":
        cells.append(("halted", "red"))
    cells += [
        (f"{states[state]} {state}", TASK_STYLES[state]) for state in TASK_STYLES if states[state]
    ]
    return Line(name, "", cells, name, is_heading=True, project=name)


def box_line(peer: Peer) -> Line:
    name, style = name_cell(peer["box"])
    project = peer.get("project") or ""
    since = peer.get("since")
    cells = [
        (f" {name}" if project else name, style),
        (peer["state"], STATE_STYLES.get(peer["state"], "dim")),
        (age(since) if since else "", "dim"),
        (f"{peer['unread']} unread" if peer["unread"] else "", "bold"),
        (re.sub(r"\btask \w{10}: ", "", peer["about"]), ""),  # The id would crowd out the subject.
    ]
    return Line(peer["box"], "", cells, peer["box"], project=project)


def task_line(board: str, task: Task) -> Line:
    cells = [
        (age(task["changed"]), "dim"),
        (task["state"], TASK_STYLES[task["state"]]),
        name_cell(task["holder"] or ""),
        (task["subject"], ""),
    ]
    return Line(board, task["id"], cells, task["holder"] or task["from"], is_task=True)


def wait_line(name: str, question: Record, receipt: Receipt) -> Line:
    is_stalled = seconds_since(question["time"]) > STALLED_SECONDS
    cells = [
        (age(question["time"]), "red" if is_stalled else "yellow"),
        name_cell(name),
        ("→", "dim"),
        name_cell(receipt["box"]),
        (receipt["status"].replace("delivered", "unread"), "dim"),
        (question["subject"], ""),
    ]
    return Line(name, question["id"], cells, receipt["box"])


def mail_line(name: str, record: Record) -> Line:
    mark = "!" if record.get("priority") == "interrupt" else "?" if "expect" in record else ""
    cells = [
        (age(record["time"]), "dim"),
        name_cell(record["from"]),
        ("→", "dim"),
        name_cell(name if record["external"] else ",".join(record["to"])),
        (mark, "red" if mark == "!" else "yellow"),
        (record["subject"], ""),
    ]
    return Line(name, record["id"], cells, record["from"], record.get("expect") == "task")
