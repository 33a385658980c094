"""Freeing a restored state.db of what was true only on the machine that it came from."""

import errno
import os
import sqlite3
from contextlib import closing

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal

_TABLES_OF_PROCESSES = """
SELECT each.name FROM sqlite_master AS each, pragma_table_info(each.name) AS field
WHERE each.type = 'table' AND field.name = 'born'
"""
_ATTACHED = """
SELECT name, value, box FROM properties JOIN boxes ON number = box WHERE key = 'attached'
"""


def settle_in(home: Home) -> dict[str, str]:
    """Disown every recorded process, and detach the maildirs that are not here. Gives those.

    No process is born before boot, so the first server finds that all have ended. It then ends
    their sessions and gives back their tasks, as it does after a reboot.
    """
    try:
        with closing(sqlite3.connect(f"{home.state}/state.db")) as database, database:
            for (table,) in database.execute(_TABLES_OF_PROCESSES).fetchall():
                database.execute(
                    f'UPDATE OR REPLACE "{table}" SET born = -1 - born WHERE born >= 0'
                )
            gone = [row for row in database.execute(_ATTACHED) if not os.path.isdir(row[1])]
            for _, _, box in gone:
                database.execute("DELETE FROM properties WHERE box = ? AND key = 'attached'", [box])
    except sqlite3.Error as error:
        raise Refusal(errno.EIO, f"cannot use the backup's state.db: {error}") from None
    return {name: maildir for name, maildir, _ in gone}
