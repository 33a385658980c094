"""What runs in the index process. notmuch can abort or block, so the server never loads it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from memoryfs.formats import mime
from memoryfs.search.rendition import rendition

Item = tuple[str, bytes, list[str]]  # id, path and tags
_NOTMUCHS_OWN = ("attachment", "signed", "encrypted")
_VERSION_KEY = "memoryfs.index_version"
_VERSION = "2"  # Raise it with any change to what is indexed; older databases are then made anew.


class Damaged(Exception):
    """The database is missing or cannot be used."""


class Malformed(Exception):
    """notmuch cannot parse the query."""


def create(folder: str) -> None:
    """Make an empty notmuch database in `folder`."""
    import notmuch2

    os.makedirs(folder, exist_ok=True)
    try:
        with notmuch2.Database.create(folder, config=notmuch2.Database.CONFIG.EMPTY) as database:
            database.config["index.header.Topic"] = "Topic"
            database.config[_VERSION_KEY] = _VERSION
    except notmuch2.NotmuchError as error:
        raise Damaged(str(error)) from None


def work(folder: str, items: list[Item], query: str | None) -> list[str]:
    """Index the items, then give the ids that match the query."""
    import notmuch2

    os.environ["XAPIAN_CJK_NGRAM"] = "1"  # Chinese and Japanese put no spaces between words.
    modes, config = notmuch2.Database.MODE, notmuch2.Database.CONFIG.EMPTY
    try:
        # The handle lives for one call: a reader would miss new mail, and later fail.
        with notmuch2.Database(
            folder, modes.READ_WRITE if items else modes.READ_ONLY, config
        ) as db:
            if db.config.get(_VERSION_KEY) != _VERSION:
                raise Damaged("another version made it")
            with db.atomic():
                for item in items:
                    with suppress(notmuch2.FileNotEmailError, notmuch2.FileError):
                        _index(db, folder, *item)
            try:
                return _matches(db, query) if query else []
            except (notmuch2.NotmuchError, ValueError) as error:
                if "Database" in str(error):  # Xapian's names for damage all start so.
                    raise
    except notmuch2.NotmuchError as error:
        raise Damaged(str(error)) from None
    raise Malformed


def _index(database: Any, folder: str, id: str, path: bytes, tags: list[str]) -> None:
    # notmuch knows each message by a file named after its id, so it need not hear of renames.
    file = Path(folder, id)
    try:
        message = database.get(file)
    except LookupError:
        try:
            raw = mime.load_whole(path)
        except OSError:  # It was renamed or removed meanwhile, and its row will follow.
            return
        file.unlink(missing_ok=True)
        try:
            file.write_bytes(rendition(id, raw))
            message, _ = database.add(file)
        except OSError as error:
            raise Damaged(error.strerror) from None
        finally:
            file.unlink(missing_ok=True)
    with message.frozen():
        kept = [tag for tag in message.tags if tag in _NOTMUCHS_OWN]
        message.tags.clear()
        for tag in tags + kept:
            message.tags.add(tag)


def _matches(database: Any, query: str) -> list[str]:
    # Values are copied inside the loop: a message that outlives its iterator aborts the process.
    return [
        name.rpartition(b"/")[2].decode()
        for message in database.messages(query)
        for name in message.filenamesb()
    ]
