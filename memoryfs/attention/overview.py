"""What `who`, `status` and `receipts` say."""

from memoryfs.attention.guard import Guard
from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import age, when
from memoryfs.base.config import Config
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.ringing import Ringing
from memoryfs.catalog.rows import Record, Row
from memoryfs.catalog.views import Views
from memoryfs.maildirs.marks import Marks

_CLIENT_SETTINGS = ("page_list", "monitor", "monitor_spacing_seconds")


def receipt(id: str, box: str, status: str, stamp: int) -> Record:
    """Build the record of one recipient's receipt for a message."""
    return {"id": id, "box": box, "status": status, "time": when(stamp)}


def receipts_text(records: list[Record]) -> str:
    return "".join("{id} {box} {status} {time}\n".format_map(each) for each in records)


class Overview:
    """Makes the files that describe boxes and the fate of messages, as text and as records."""

    def __init__(
        self,
        config: Config,
        boxes: Boxes,
        find: Finder,
        views: Views,
        ringing: Ringing,
        filing: Filing,
        marks: Marks,
        pagers: Pagers,
        guard: Guard,
    ) -> None:
        self._config = config
        self._boxes = boxes
        self._find = find
        self._views = views
        self._ringing = ringing
        self._filing = filing
        self._marks = marks
        self._pagers = pagers
        self._guard = guard

    def who_records(self) -> list[Record]:
        return [
            {
                "box": pager.box.name,
                "state": pager.state,
                "unread": pager.unread,
                "oldest_unread": when(oldest) if oldest else None,
                "listening": pager.listening,
                "about": pager.box.properties.about,
                "group": pager.box.is_group or pager.box.is_project,
                "stopped": sorted(map(str, self._guard.stopped(pager.box))),
            }
            for pager, oldest in self._present()
        ]

    def who_text(self) -> str:
        rows = [
            [
                pager.box.name,
                pager.state,
                f"{pager.unread} unread",
                f"oldest {age(oldest)}" if oldest else "-",
                "listening" if pager.listening else "-",
                " ".join(
                    [f"[loop with {each} stopped]" for each in self._guard.stopped(pager.box)]
                    + [pager.box.properties.about]
                ),
            ]
            for pager, oldest in self._present()
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)

    def status_record(self, pager: Pager) -> Record:
        verdict, box = pager.verdict(), pager.box
        return {
            "box": box.name,
            "state": pager.state,
            "unread": pager.unread,
            "interrupts": pager.interrupts,
            "notices": len(pager.notices.texts),
            "doorbell": "ringing" if verdict.rings else "quiet",
            "why": verdict.why,
            "listening": pager.listening,
            "stops": pager.stops,
            "member_of": sorted(map(str, box.groups)),
            "members": sorted(map(str, box.members)),
            "about": box.properties.about,
            "settings": {key: getattr(self._config.settings, key) for key in _CLIENT_SETTINGS},
        }

    def status_text(self, pager: Pager) -> str:
        record = self.status_record(pager)
        record["member-of"] = ", ".join(record["member_of"])
        keys = ("state", "unread", "doorbell", "why", "listening", "member-of", "about")
        return "".join(f"{key}: {record[key]}".rstrip() + "\n" for key in keys)

    def receipt_records(self, sender: Box, row: Row) -> list[Record]:
        """Return a receipt for each recipient of a message; none unless `sender` sent it."""
        if row.author != sender.number:
            return []
        records = []
        for copy in self._find.holders(row.id):
            box, read_at = self._boxes.by_number[copy.box], self._marks.read_time(copy)
            owes = bool(copy.owed) and not box.is_group
            status = "read" if read_at else "delivered"
            records.append(
                receipt(row.id, box.name, status, read_at or copy.stamp)
                | {"owes": owes, "state": self._pagers.of(box).state}
            )
        record = row.record
        silent = self._filing.silent_hosts(row, record) if row.owed else []
        for address in (each for each in record["to"] + record["cc"] if "@" in each):
            relayed = receipt(row.id, address, "relayed", row.stamp)
            records.append(relayed | {"owes": address in silent, "state": "unknown"})
        return records

    def _present(self) -> list[tuple[Pager, int | None]]:
        """List the boxes that `who` shows, each with the time of its oldest unread mail.

        A dormant box is left out unless it has unread mail or owes a reply.
        """
        return [
            (pager, self._ringing.oldest_unread(pager.box) if pager.unread else None)
            for pager in map(self._pagers.of, self._boxes)
            if pager.reported != "dormant"
            or pager.unread
            or any(self._views.owed(pager.box).rows())
        ]
