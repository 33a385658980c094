"""Paging idle members about open tasks, one at a time, so that a task does not wake them all."""

from dataclasses import dataclass, field
from math import inf

import trio

from memoryfs.attention.pager import Pager, StateReported
from memoryfs.attention.pagers import Pagers
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.events import MemberJoined
from memoryfs.boxes.task_records import State, Task
from memoryfs.team.boards import Boards
from memoryfs.team.task_events import LastTaskFinished, TaskMoved, TaskOpened

PATIENCE_SECONDS = 60
_MOST_OFFERED = 200  # how many of a board's open tasks are looked at

Opening = tuple[int | None, int]  # a task's number, and when it was opened


@dataclass
class _Offer:
    """Who has been paged about one opening of a task."""

    id: str
    notice: str
    paged: set[Box] = field(default_factory=set)
    next_at: float = -inf  # on trio's clock


class Offers:
    """Gives one free member a notice for each open task, and the next one a minute later."""

    def __init__(self, boxes: Boxes, pagers: Pagers, boards: Boards) -> None:
        self._boxes = boxes
        self._pagers = pagers
        self._boards = boards
        self._offers: dict[Opening, _Offer] = {}
        self._latest: dict[Box, tuple[Opening, float]] = {}  # each member's page, and its end
        self._newly_free: set[Box] = set()
        # When each board is reviewed. A box that was left behind is no board.
        self._due: dict[Box, float] = dict.fromkeys(boxes.in_memory, -inf)
        self._sleep = trio.CancelScope()

    async def run(self) -> None:
        while True:
            self._withdraw_stale()
            now = trio.current_time()
            for board in [board for board, at in self._due.items() if at <= now]:
                del self._due[board]
                if board.exists:
                    self._review(board)
            self._newly_free.clear()
            with trio.move_on_at(min(self._due.values(), default=inf)) as self._sleep:
                await trio.sleep_forever()

    def task_opened(self, event: TaskOpened) -> None:
        """Wake the loops that wait for a job. They need no notice."""
        for box in self._boards.takers(event.board):
            if box.properties.loop:
                self._pagers.of(box).wake_readers()

    def task_moved(self, event: TaskMoved) -> None:
        self._review_soon(event.board)

    def state_reported(self, event: StateReported) -> None:
        if event.pager.reported == "idle":
            self._became_free(event.pager.box)

    def last_task_finished(self, event: LastTaskFinished) -> None:
        self._became_free(event.holder)

    def member_joined(self, event: MemberJoined) -> None:
        self._pagers.of(event.member).wake_readers()
        self._became_free(event.member)

    def _became_free(self, box: Box) -> None:
        for board in self._boards.of(box):
            if board in self._due:  # Only a board with open tasks is.
                self._newly_free.add(box)
                self._review_soon(board)

    def _review_soon(self, board: Box) -> None:
        self._due[board] = -inf
        self._sleep.cancel()

    def _withdraw_stale(self) -> None:
        """Take back the unread notices about tasks that are no longer open."""
        for opening, offer in list(self._offers.items()):
            task = self._boards.records.get(offer.id)
            if not task or task.state != State.OPEN or _opening(task) != opening:
                del self._offers[opening]
                for box in offer.paged:
                    if box.exists:
                        self._pagers.of(box).notices.remove(offer.notice)
        self._latest = {box: page for box, page in self._latest.items() if page[0] in self._offers}

    def _review(self, board: Box) -> None:
        """Page the members that are due, and note when to look again."""
        if not self._boards.records.queue(board, 1):
            return
        now = trio.current_time()
        free = [box for box in self._boards.takers(board) if self._is_free(self._pagers.of(box))]
        # A member that nothing would wake comes last.
        free.sort(key=lambda box: not self._pagers.of(box).listening)
        queue = self._boards.records.queue(board, _MOST_OFFERED) if free else []
        for task in queue:
            offer = self._offers.get(_opening(task))
            if not offer or offer.next_at <= now:
                self._page_one(task, board, free)
        for task in queue if self._newly_free else ():
            self._page_one(task, board, [box for box in free if box in self._newly_free])
        times = [offer.next_at for offer in self._offers.values() if offer.next_at > now]
        self._due[board] = min(times, default=now + PATIENCE_SECONDS)

    def _page_one(self, task: Task, board: Box, free: list[Box]) -> None:
        now, opening = trio.current_time(), _opening(task)
        notice = f"the task {task.id} is open on {board}; `message pick` takes it"
        offer = self._offers.get(opening) or _Offer(task.id, notice)
        for box in free:
            is_deciding = box in self._latest and self._latest[box][1] > now
            if box.number != task.sender and box not in offer.paged and not is_deciding:
                offer.paged.add(box)
                offer.next_at = now + PATIENCE_SECONDS
                self._offers[opening] = offer
                self._latest[box] = opening, offer.next_at
                self._pagers.of(box).notify(offer.notice)
                return

    def _is_free(self, pager: Pager) -> bool:
        """Whether a box is idle and holds no task. One that reports nothing must be listening."""
        box = pager.box
        if box.properties.loop and not box.has_session:
            return False
        is_idle = pager.state == "idle" or (pager.state == "unknown" and pager.listening > 0)
        return is_idle and not self._boards.records.has_any(box)


def _opening(task: Task) -> Opening:
    return task.number, task.changed
