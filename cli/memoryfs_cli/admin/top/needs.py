"""What needs the operator: the first thing that `top` and `digest` show."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from ...client import Box, Task
from ...client.records import Peer
from ...common.display import Cell, age, shortened

DISMISSED = "dismissed"
"""The tag, on its board, of a failed task that the operator has seen enough of."""

MOST_NEEDS = 200
NAME_WIDTH = 20
_STYLES = {"asks": "yellow", "blocked": "red", "failed": "red", "looping": "red", "wrote": ""}


class Need(NamedTuple):
    """One thing that waits for the operator."""

    need: Literal["asks", "blocked", "failed", "looping", "wrote"]
    who: str  # the box that asks, is stuck or has the failed task on its board
    time: str | None
    text: str
    id: str = ""  # of the message or task
    pane: str | None = None

    def cells(self) -> list[Cell]:
        text = f"pane {self.pane}: {self.text}" if self.pane else self.text
        return [
            (age(self.time) if self.time else "", "dim"),
            (self.need, _STYLES[self.need]),
            name_cell(self.who),
            (text, ""),
        ]


def name_cell(address: str) -> Cell:
    """Make the cell for an address. Cutting it must not lose the word that says it is no box."""
    if address.endswith(" (external)"):
        address = f"(external) {address.removesuffix(' (external)')}"
    return shortened(address, NAME_WIDTH), "cyan"


def operator_among(peers: Iterable[Peer]) -> str | None:
    """Return the name of the operator's box, if it has been made."""
    return next((peer["box"] for peer in peers if peer.get("kind") == "operator"), None)


def in_operators_box(box: Box) -> list[Need]:
    """List the questions that the operator has not answered, and their other unread mail."""
    owed = {record["id"]: record for record in box.records("owed", MOST_NEEDS)}
    unread = [record for record in box.records("unread", MOST_NEEDS) if record["id"] not in owed]
    return [
        Need("asks" if r["id"] in owed else "wrote", r["from"], r["time"], r["subject"], r["id"])
        for r in [*owed.values(), *unread]
    ]


def on_board(name: str, failed: Iterable[Task]) -> Iterator[Need]:
    """Yield a need for each of a board's failed tasks that has not been dismissed."""
    for task in failed:
        if DISMISSED not in task["tags"]:
            yield Need("failed", name, task["changed"], task["subject"], task["id"])


def among(peers: Iterable[Peer]) -> Iterator[Need]:
    """Yield a need for each blocked box, and for each pair whose loop the guard has stopped."""
    pairs = set()
    for peer in peers:
        name = peer["box"]
        if peer["state"] == "blocked":
            cause = peer.get("cause") or peer["about"]
            yield Need("blocked", name, peer.get("since"), cause, pane=peer.get("pane"))
        for other in peer["stopped"]:
            if (other, name) not in pairs:
                pairs.add((name, other))
                yield Need("looping", name, None, f"stopped, with {other}")


def in_order(needs: Iterable[Need]) -> list[Need]:
    """Sort needs by kind, and the longest wait first. A task on two boards is listed once."""
    once = {need.id or need: need for need in needs}.values()
    return sorted(once, key=lambda need: (list(_STYLES).index(need.need), need.time or ""))
