"""What `who` and its JSON forms say: which boxes there are, and which of them is stuck."""

from collections import defaultdict
from collections.abc import Callable, Iterator

from memoryfs.attention.guard import Guard
from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import age, when
from memoryfs.base.text import one_line
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.boxes.session_records import Session, SessionRecords
from memoryfs.catalog.debts import Debts
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.rows import Record, Row

_SUBJECT_CHARACTERS = 60


class Who:
    """Describes the boxes: briefly for a box's own folder, and in detail for the root."""

    def __init__(
        self,
        boxes: Boxes,
        records: SessionRecords,
        ringing: Ringing,
        debts: Debts,
        pagers: Pagers,
        guard: Guard,
        tasks_in_hand: Callable[[Box], list[Row]],
    ) -> None:
        self._boxes = boxes
        self._records = records
        self._ringing = ringing
        self._debts = debts
        self._pagers = pagers
        self._guard = guard
        self._tasks_in_hand = tasks_in_hand

    def brief_records(self) -> list[Record]:
        """Describe the listed boxes as a container may see them."""
        return [self._brief(box) for box in self._listed(self._askers())]

    def records(self) -> list[Record]:
        """Describe the listed boxes in detail."""
        askers = self._askers()
        return [self._whole(box, askers) for box in self._listed(askers)]

    def all_records(self) -> Iterator[Record]:
        """Describe every box in detail. Boxes may come and go between two records."""
        askers = self._askers()
        return (self._whole(box, askers) for box in self._boxes)

    def text(self, in_detail: bool = False) -> str:
        """Make the file `who`, with a line for each listed box."""
        records = self.records() if in_detail else self.brief_records()
        rows = [self._columns(record) for record in records]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)

    def _askers(self) -> dict[Box, list[str]]:
        """Name, for each box that owes replies, those who are still there to wait for them."""
        by_number = self._boxes.by_number
        askers: dict[Box, list[str]] = defaultdict(list)
        for number, author in self._debts.owed_to(self._boxes.current):
            if not by_number[number].is_group:
                name = author if isinstance(author, str) else by_number[author].name
                askers[by_number[number]].append(name)
        return askers

    def _listed(self, askers: dict[Box, list[str]]) -> list[Box]:
        """List the boxes that `who` shows, without looking at those of ended sessions.

        Any box is shown while someone waits for its reply, and a dormant seat also for unread mail.
        """
        pagers = map(self._pagers.of, self._boxes.current)
        shown = {pager.box for pager in pagers if pager.reported != "dormant" or pager.unread}
        return sorted(shown | askers.keys(), key=str)

    def _whole(self, box: Box, askers: dict[Box, list[str]]) -> Record:
        return self._brief(box) | self._details(box) | {"owes": sorted(askers.get(box, ()))}

    def _brief(self, box: Box) -> Record:
        pager = self._pagers.of(box)
        oldest = self._oldest_unread(box)
        return {
            "box": box.name,
            "state": pager.state,
            "unread": pager.unread,
            "oldest_unread": when(oldest) if oldest else None,
            "listening": pager.listening,
            "about": box.properties.about,
            "group": box.is_group or box.is_project,
            "stopped": sorted(map(str, self._guard.stopped(box))),
        }

    def _details(self, box: Box) -> Record:
        """Give what only the root shows. What is unknown, or does not apply, is null."""
        pager, properties = self._pagers.of(box), box.properties
        session = self._records.latest(properties.session) if properties.session else None
        project = self._boxes.by_number.get(session.project) if session else None
        details = {
            "kind": self._kind(box),
            "project": box.name if box.is_project else project and project.name,
            "client": session and session.client,
            "folder": session.folder if session else properties.project,
            "branch": session and session.branch,
            "pane": session and session.pane,
            "since": properties.since and when(properties.since),
            "cause": pager.state == "blocked" and pager.cause,
        }
        about = properties.about or self._work(box, session)
        return {key: value or None for key, value in details.items()} | {"about": about}

    def _kind(self, box: Box) -> str:
        if box is self._boxes.operator:
            return "operator"
        if box.properties.seat:
            return "seat"
        if box.properties.session:
            return "session"
        return "project" if box.is_project else "plain"

    def _work(self, box: Box, session: Session | None) -> str:
        """Say what a box is working on: its branch, and the task that it holds."""
        parts = [one_line(session.branch, 80)] if session and session.branch else []
        for task in self._tasks_in_hand(box)[:1]:
            parts.append(f"task {task.id}: {one_line(task.record['subject'], _SUBJECT_CHARACTERS)}")
        return ", ".join(parts)

    def _oldest_unread(self, box: Box) -> int | None:
        return self._ringing.oldest_unread(box) if self._pagers.of(box).unread else None

    def _columns(self, record: Record) -> list[str]:
        oldest = self._oldest_unread(self._boxes.by_name[record["box"]])
        remarks = [f"[on {record['cause']}]"] if record.get("cause") else []
        remarks += [f"[loop with {each} stopped]" for each in record["stopped"]]
        return [
            record["box"],
            record["state"],
            f"{record['unread']} unread",
            f"oldest {age(oldest)}" if oldest else "-",
            "listening" if record["listening"] else "-",
            " ".join([*remarks, record["about"]]),
        ]
