"""Finding and showing the tasks on the boards that a box works from."""

import os

from ..client import Box, Mount, Task
from ..client.box import TaskView
from .display import Cell, when

TASK_STYLES = {"held": "dim", "open": "green", "taken": "yellow", "done": "dim", "failed": "red"}


def boards_of(own: Box, name: str | None = None) -> list[Box]:
    """Return the board that is named, or else the box and its project and groups."""
    if name:
        return [Mount().box(name)]
    if os.environ.get("MEMORYFS_DIR"):  # It cannot see other boxes.
        return [own]
    return [own, *map(Mount().box, own.status()["member_of"])]


def board_tasks(boards: list[Box], view: TaskView, limit: int | None) -> tuple[list[Task], int]:
    """Return up to `limit` tasks, those not done first and then newest first, and their total."""
    found: dict[str, Task] = {}
    unlisted = 0
    for box in boards:
        tasks = box.tasks(view, limit)
        if len(tasks) == limit:
            if not view:  # Old work that is still to do matters more than new work that is done.
                tasks = list({t["id"]: t for t in tasks + box.tasks("unfinished", limit)}.values())
            unlisted += max(box.count(os.path.join("tasks", view)) - len(tasks), 0)
        found |= {task["id"]: task for task in tasks}
    ordered = sorted(found.values(), key=lambda t: (t["state"] != "done", t["time"]), reverse=True)
    return ordered[:limit], len(ordered) + unlisted


def task_row(task: Task) -> list[Cell]:
    """Make a task's line: id, when its state last changed, state, holder or board, and subject."""
    return [
        (task["id"], "yellow"),
        when(task["changed"]),
        (task["state"], TASK_STYLES[task["state"]]),
        (task["holder"] or f"to:{task['board']}", "cyan"),
        (task["subject"], ""),
    ]
