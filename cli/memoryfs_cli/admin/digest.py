"""`memoryfs digest`."""

import os
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import TypedDict

import click

from memoryfs.base.clock import exactly_when
from memoryfs.base.text import one_line

from ..client import Box, CannotLook, Mount, Notes, NotFound, Task
from ..client.records import Peer, utc
from ..common.display import age, emit, emit_json, on_terminal, paint, shortened, table
from ..common.options import Seconds, json_option
from .top import needs

_SCREEN_LINES = 23
_LEAST_NEEDS = 8


class Project(TypedDict):
    """What has happened in a project, a group or a box with tasks of its own. Newest first."""

    project: str
    done: list[Task]
    failed: list[Task]
    unfinished: dict[str, int]  # how many tasks are held, open and taken now
    notes: list[str]
    ended: list[str]


@click.command(epilog="Example: memoryfs digest --since 2d")
@click.option(
    "--since", type=Seconds(), default="12h", show_default=True, help="How far back; 0 is all."
)
@json_option
def digest(since: float | None, as_json: bool) -> None:
    """Print what needs you, and what was done.

    It is cut to one screen, and --json has everything. Nothing is marked read.
    """
    start = max(time.time() - since, 0) if since else 0
    waiting, projects = gather(Mount(), start)
    if as_json:
        emit_json([*(need._asdict() for need in waiting), *projects])
    else:
        _show(waiting, projects, f"in the last {age(utc(start))}" if since else "ever")


def gather(mount: Mount, seconds: float) -> tuple[list[needs.Need], list[Project]]:
    """Return what needs the operator now, and the projects with news since a Unix time."""
    start = exactly_when(int(seconds * 1_000_000))
    peers: list[Peer] = mount.rows(".who-all.json")
    waiting = list(needs.among(peers))
    if operator := needs.operator_among(peers):
        waiting += needs.in_operators_box(mount.box(operator))
    tasks: dict[str, dict[str, Task]] = defaultdict(dict)
    ended = defaultdict(list)
    for peer in sorted(peers, key=lambda peer: peer.get("since") or "", reverse=True):
        name = peer["box"]
        project = peer.get("project") or name
        if peer["state"] == "dormant" and peer.get("project"):
            if (peer.get("since") or "") < start:
                continue
            ended[project].append(name)
        try:
            board = Box(mount / name).tasks_since(seconds)
        except CannotLook:
            if not mount.is_up():
                raise
            continue  # It was swept just now.
        waiting += needs.on_board(name, (task for task in board if task["state"] == "failed"))
        tasks[project] |= {task["id"]: task for task in board}
    shared = {peer["box"] for peer in peers if peer["group"]}
    projects = [
        _project(name, list(tasks[name].values()), start)
        | {"ended": ended[name], "notes": _notes(mount, name, start) if name in shared else []}
        for name in sorted(tasks)
    ]
    return needs.in_order(waiting), [each for each in projects if _counts(each)]


def _project(name: str, tasks: list[Task], start: str) -> Project:
    recent = [task for task in tasks if task["changed"] >= start]
    recent.sort(key=lambda task: task["changed"], reverse=True)
    states = Counter(task["state"] for task in tasks)
    return Project(
        project=name,
        done=[task for task in recent if task["state"] == "done"],
        failed=[task for task in recent if task["state"] == "failed"],
        unfinished={state: states[state] for state in ("taken", "open", "held") if states[state]},
        notes=[],
        ended=[],
    )


def _notes(mount: Mount, name: str, start: str) -> list[str]:
    """List a box's notes that were written since `start`."""
    times = {}
    with suppress(NotFound):
        for path in Notes(Box(mount / name)).names():
            with suppress(FileNotFoundError):
                times[path] = utc(os.stat(mount / f"{name}/memory/{path}").st_mtime)
    return sorted((path for path in times if times[path] >= start), key=times.__getitem__)[::-1]


def _counts(project: Project) -> str:
    counts = {"done": len(project["done"]), "failed": len(project["failed"])}
    counts |= project["unfinished"]
    notes, ended = len(project["notes"]), len(project["ended"])
    counts["note changed" if notes == 1 else "notes changed"] = notes
    counts["session ended" if ended == 1 else "sessions ended"] = ended
    return ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)


def _details(project: Project) -> dict[str, list[str]]:
    details = {
        "failed": [task["subject"] for task in project["failed"]],
        "done": [task["subject"] for task in project["done"]],
        "notes": [one_line(path) for path in project["notes"]],
        "ended": project["ended"],
    }
    return {label: names for label, names in details.items() if names}


def _show(waiting: list[needs.Need], projects: list[Project], period: str) -> None:
    """Print the digest. Needs and each project's counts come first, and details fill the rest."""
    room = _SCREEN_LINES - 3 - len(projects)  # less two titles and a blank line
    most = max(room, _LEAST_NEEDS)
    shown = waiting if len(waiting) <= most else waiting[: most - 1]
    emit(paint(f"Needs you: {len(waiting) or 'nothing'}", "bold") + "\n")
    table([[(need.id, "yellow"), *need.cells()] for need in shown])
    if len(shown) < len(waiting):
        emit(f"and {len(waiting) - len(shown):,} more in `memoryfs top`\n")

    room -= min(len(waiting), most)
    details = [_details(project) for project in projects]
    labels = []
    for label in "done", "notes", "ended", "failed":  # Failures are among the needs already.
        if (lines := sum(label in each for each in details)) <= room:
            labels.append(label)
            room -= lines
    width = (os.get_terminal_size(1).columns if on_terminal() else 0) or 80
    emit("\n" + paint(f"{'Work' if projects else 'No work'} {period}", "bold") + "\n")
    for project, detail in zip(projects, details, strict=True):
        name = project["project"]
        counts = shortened(_counts(project), max(width - len(name) - 2, 20))
        emit(f"{paint(name, 'cyan')}: {counts}\n")
        for label in filter(labels.__contains__, detail):
            names = shortened("; ".join(detail[label][:width]), max(width - 10, 20))
            emit(f"  {paint(label.ljust(6), 'dim')}  {names}\n")
