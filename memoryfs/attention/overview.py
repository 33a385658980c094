"""What `status` and `receipts` say."""

from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.clock import when
from memoryfs.base.config import Config
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes
from memoryfs.catalog.filing import Filing
from memoryfs.catalog.finding import Finder
from memoryfs.catalog.rows import Record, Row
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
        filing: Filing,
        marks: Marks,
        pagers: Pagers,
    ) -> None:
        self._config = config
        self._boxes = boxes
        self._find = find
        self._filing = filing
        self._marks = marks
        self._pagers = pagers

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
            pager = self._pagers.of(box)
            records.append(
                receipt(row.id, box.name, status, read_at or copy.stamp)
                | {"owes": owes, "state": pager.state}
                | ({"blocked_on": pager.cause} if pager.is_stuck else {})
            )
        record = row.record
        silent = self._filing.silent_hosts(row, record) if row.owed else []
        for address in (each for each in record["to"] + record["cc"] if "@" in each):
            relayed = receipt(row.id, address, "relayed", row.stamp)
            records.append(relayed | {"owes": address in silent, "state": "unknown"})
        return records
