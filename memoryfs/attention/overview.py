"""What `who`, `status` and `receipts` say."""

from typing import Any

from memoryfs.attention.pager import Pager
from memoryfs.attention.pagers import Pagers
from memoryfs.base.text import age, when
from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Row

Record = dict[str, Any]
_OLDEST = "SELECT min(stamp) FROM mail INDEXED BY unread WHERE box = ? AND unread"
_CLIENT_SETTINGS = ("page_list", "monitor", "monitor_spacing_seconds")


def who_records(pagers: Pagers) -> list[Record]:
    return [
        {
            "box": pager.box.name,
            "state": pager.state,
            "unread": pager.unread,
            "oldest_unread": when(oldest) if oldest else None,
            "listening": pager.listening,
            "about": pager.box.properties.get("about", ""),
            "group": pager.box.is_group or pager.box.is_project,
            "stopped": sorted(map(str, pagers.guard.stopped(pager.box))),
        }
        for pager, oldest in _present(pagers)
    ]


def who_text(pagers: Pagers) -> str:
    rows = [
        [
            pager.box.name,
            pager.state,
            f"{pager.unread} unread",
            f"oldest {age(oldest)}" if oldest else "-",
            "listening" if pager.listening else "-",
            " ".join(
                [f"[loop with {each} stopped]" for each in pagers.guard.stopped(pager.box)]
                + [pager.box.properties.get("about", "")]
            ),
        ]
        for pager, oldest in _present(pagers)
    ]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def _present(pagers: Pagers) -> list[tuple[Pager, int | None]]:
    """Each box but the ended ones that nobody needs, with the time of its oldest unread mail."""
    store = pagers.store
    return [
        (pager, store.catalog.value(_OLDEST, pager.box.number) if pager.unread else None)
        for pager in map(pagers.of, store.boxes)
        if pager.reported != "dormant" or pager.unread or any(store.views.owed(pager.box).rows())
    ]


def status_record(pager: Pager) -> Record:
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
        "about": box.properties.get("about", ""),
        "settings": {key: getattr(pager.store.settings, key) for key in _CLIENT_SETTINGS},
    }


def status_text(pager: Pager) -> str:
    record = status_record(pager)
    record["member-of"] = ", ".join(record["member_of"])
    keys = ("state", "unread", "doorbell", "why", "listening", "member-of", "about")
    return "".join(f"{key}: {record[key]}".rstrip() + "\n" for key in keys)


def receipt_records(pagers: Pagers, sender: Box, row: Row) -> list[Record]:
    """One for each recipient; none unless `sender` sent it."""
    store = pagers.store
    if row.author != sender.number:
        return []
    records = []
    for copy in store.find.holders(row.id):
        box, read_at = store.boxes.by_number[copy.box], store.marks.read_time(copy)
        owes = bool(copy.owed) and not box.is_group
        status = "read" if read_at else "delivered"
        records.append(
            receipt(row.id, box.name, status, read_at or copy.stamp)
            | {"owes": owes, "state": pagers.of(box).state}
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
