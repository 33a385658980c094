"""What `who`, `status` and `receipts` say."""

from typing import Any

from memoryfs.attention.pager import Desk
from memoryfs.attention.pagers import Office
from memoryfs.base.text import age, when
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Row

Record = dict[str, Any]
_OLDEST = "SELECT min(stamp) FROM mail INDEXED BY unread WHERE box = ? AND unread"
_CLIENT_SETTINGS = ("page_list", "monitor", "monitor_spacing_seconds")


def who_records(office: Office) -> list[Record]:
    return [
        {
            "box": desk.box.name,
            "state": desk.state,
            "unread": desk.unread,
            "oldest_unread": when(oldest) if oldest else None,
            "listening": desk.listening,
            "about": desk.box.properties.get("about", ""),
            "group": desk.box.is_group or desk.box.is_project,
            "stopped": sorted(map(str, office.guard.stopped(desk.box))),
        }
        for desk, oldest in _present(office)
    ]


def who_text(office: Office) -> str:
    rows = [
        [
            desk.box.name,
            desk.state,
            f"{desk.unread} unread",
            f"oldest {age(oldest)}" if oldest else "-",
            "listening" if desk.listening else "-",
            " ".join(
                [f"[loop with {each} stopped]" for each in office.guard.stopped(desk.box)]
                + [desk.box.properties.get("about", "")]
            ),
        ]
        for desk, oldest in _present(office)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _present(office: Office) -> list[tuple[Desk, int | None]]:
    """Each box but the ended ones that nobody needs, with the time of its oldest unread mail."""
    store = office.store
    return [
        (desk, store.catalog.value(_OLDEST, desk.box.number) if desk.unread else None)
        for desk in map(office.desk, store.boxes)
        if desk.reported != "dormant" or desk.unread or any(store.views.owed(desk.box).rows())
    ]


def status_record(desk: Desk) -> Record:
    verdict, box = desk.verdict(), desk.box
    return {
        "box": box.name,
        "state": desk.state,
        "unread": desk.unread,
        "interrupts": desk.interrupts,
        "notices": len(desk.notices.texts),
        "doorbell": "ringing" if verdict.rings else "quiet",
        "why": verdict.why,
        "listening": desk.listening,
        "stops": desk.stops,
        "member_of": sorted(map(str, box.groups)),
        "members": sorted(map(str, box.members)),
        "about": box.properties.get("about", ""),
        "settings": {key: getattr(desk.store.settings, key) for key in _CLIENT_SETTINGS},
    }


def status_text(desk: Desk) -> str:
    record = status_record(desk)
    record["member-of"] = ", ".join(record["member_of"])
    keys = ("state", "unread", "doorbell", "why", "listening", "member-of", "about")
    return "".join(f"{key}: {record[key]}".rstrip() + "\n" for key in keys)


def receipt_records(office: Office, sender: Box, row: Row) -> list[Record]:
    """One for each recipient; none unless `sender` sent it."""
    store = office.store
    if row.author != sender.number:
        return []
    records = []
    for copy in store.find.holders(row.id):
        box, read_at = store.boxes.by_number[copy.box], store.marks.read_time(copy)
        owes = bool(copy.owed) and not box.is_group
        status = "read" if read_at else "delivered"
        records.append(
            receipt(row.id, box.name, status, read_at or copy.stamp)
            | {"owes": owes, "state": office.desk(box).state}
        )
    record = row.record
    silent = store.filing.silent_hosts(row, record) if row.owed else []
    for address in (each for each in record["to"] + record["cc"] if "@" in each):
        relayed = receipt(row.id, address, "relayed", row.stamp)
        records.append(relayed | {"owes": address in silent, "state": "unknown"})
    return records


def receipt(id: str, box: str, status: str, stamp: int) -> Record:
    return {"id": id, "box": box, "status": status, "time": when(stamp)}


def receipts_text(records: list[Record]) -> str:
    return "".join("{id} {box} {status} {time}\n".format_map(each) for each in records)
