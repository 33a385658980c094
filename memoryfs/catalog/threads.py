"""Threads: messages that mention one Message-ID belong together, even if it is missing."""

import json

from memoryfs.catalog.catalog import Catalog
from memoryfs.catalog.rows import Row
from memoryfs.catalog.views import ANY_OF

_MOST_MENTIONS = 1000
_THREADS = " UNION ALL ".join(
    f"SELECT thread FROM {table} WHERE box = ?1 AND message_id {{0}}"
    for table in ("mail INDEXED BY by_message_id", "mentions")
)
_OF_ONE = _THREADS.format("= ?2")
_OF_MANY = _THREADS.format(ANY_OF.replace("?", "?2"))


def join(catalog: Catalog, row: Row, mentioned: list[str]) -> None:
    """Give a row that is about to be inserted its thread, merging those that it connects."""
    mentioned = [each for each in mentioned[-_MOST_MENTIONS:] if each]
    if mentioned:
        found = set(catalog.column(_OF_MANY, row.box, json.dumps([row.message_id, *mentioned])))
    else:
        found = set(catalog.column(_OF_ONE, row.box, row.message_id))
    row.thread = min(found, default=row.seq)
    starts = [start for thread in found if (start := first_of(catalog, row.box, thread))]
    earliest = min([*starts, row], key=lambda each: (each.stamp, each.id))
    row.first = earliest is row
    for start in starts:
        if start is not earliest:
            catalog.run("UPDATE mail SET first = 0 WHERE seq = ?", (start.seq,))
    for thread in found - {row.thread}:
        for table in ("mail", "mentions"):
            merge = f"UPDATE {table} SET thread = ? WHERE box = ? AND thread = ?"
            catalog.run(merge, (row.thread, row.box, thread))
    for message_id in mentioned:
        _mention(catalog, row, message_id)


def leave(catalog: Catalog, row: Row) -> None:
    """Keep a deleted row's thread whole, and give it a new first message if it needs one."""
    _mention(catalog, row, row.message_id)
    if row.first and (start := first_of(catalog, row.box, row.thread)):
        catalog.run("UPDATE mail SET first = 1 WHERE seq = ?", (start.seq,))


def first_of(catalog: Catalog, box: int, thread: int) -> Row | None:
    order = "ORDER BY stamp, id, first DESC"
    return catalog.row(f"INDEXED BY by_thread WHERE box = ? AND thread = ? {order}", box, thread)


def _mention(catalog: Catalog, row: Row, message_id: str) -> None:
    values = (row.box, message_id, row.thread)
    catalog.run("INSERT OR IGNORE INTO mentions VALUES (?, ?, ?)", values)
