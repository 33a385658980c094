"""The store check: do the files, the catalog and state.db agree?"""

import os
from collections import Counter
from collections.abc import Callable

from memoryfs.boxes.boxes import Box
from memoryfs.catalog.rows import Place, Row
from memoryfs.formats import maildir, mime
from memoryfs.maildirs.store import Store
from memoryfs.runtime import workers
from memoryfs.runtime.time_slices import TimeSlice


async def faults(store: Store, on_box: Callable[[], None]) -> list[str]:
    found = [
        f"state.db: {text}" for (text,) in store.state.rows("PRAGMA quick_check") if text != "ok"
    ]
    queued = set(os.listdir(store.home.queue))
    await store.syncer.flush()
    found += [f"queue/{name} is stuck" for name in queued & set(os.listdir(store.home.queue))]
    for box in list(store.boxes):
        await store.current(box)
        found += [f"{box}: {fault}" for fault in await _of_box(store, box)]
        on_box()
    return found


async def _of_box(store: Store, box: Box) -> list[str]:
    found, time_slice = _of_totals(store, box), TimeSlice()
    for origin, path in box.maildirs.items():
        if origin == maildir.Origin.ATTACHED and not os.path.isdir(path):
            found.append(f"the attached maildir {os.fsdecode(path)} is gone")
        differences = await store.scanner.differences(box, origin)
        await store.current(box)
        found += [
            f"{os.fsdecode(file)} is not the same on disk and in the catalog"
            for file in differences
            if not store.scanner.agrees(box, origin, file, _is_file(path + b"/" + file))
        ]
    for seq in store.catalog.column("SELECT seq FROM mail WHERE box = ?", box.number):
        if row := store.find.by_seq(seq):
            found += await _of_row(store, row)
        await time_slice.give_way()
    return found


def _of_totals(store: Store, box: Box) -> list[str]:
    query = "SELECT place, count(*) FROM mail WHERE box = ? GROUP BY place"
    counts = Counter(dict(store.catalog.run(query, (box.number,)).fetchall()))
    right = all(counts[place] == store.catalog.count(box.number, place) for place in Place)
    return [] if right else ["the catalog's counts are wrong"]


async def _of_row(store: Store, row: Row) -> list[str]:
    name, found = os.fsdecode(row.file), []
    if row.origin != maildir.Origin.NOTES and store.filing.rederived(row) != row:
        found.append(f"the catalog is out of date about {name}")
    try:
        id = (await workers.parse(mime.read_summary, store.path_of(row))).id
    except FileNotFoundError:  # marked meanwhile
        return found
    ours = maildir.stamp_and_id(row.uniq)
    if id != row.id or (ours and ours[1] != id):
        found.append(f"{name} has changed since it was delivered")
    return found


def _is_file(path: bytes) -> bool:
    return os.path.isfile(path) and not os.path.islink(path)
