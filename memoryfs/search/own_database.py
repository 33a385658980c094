"""Tagging a user's own notmuch database. Every tag is derived from the files alone."""

import errno
import os
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import notmuch2

from memoryfs.base.refusal import Refusal
from memoryfs.catalog.finding import replaces
from memoryfs.formats import headers, maildir, mime

_HEADERS = {"Supersedes": "Supersedes", "XSupersedes": "X-Supersedes"}
_SEEN_KEY = "memoryfs.tagged_until"
_in_maildir = re.compile(r"(.*)/([^/.][^/]*)(/\.Sent|/\.Memory)?/(?:cur|new)/[^/]+", re.S)


@dataclass
class _MailFile:
    """The facts about a file that decide whether it corrects, or is corrected by, another."""

    id: str
    stamp: int
    author: tuple[str, str]
    message_id: str
    supersedes: list[str]


def update_tags() -> str:
    """Tag the database that notmuch is set up with, and give its `memoryfs.post_new_command`."""
    try:
        with notmuch2.Database(mode=notmuch2.Database.MODE.READ_WRITE) as database:
            for name, header in _HEADERS.items():
                if not database.config.get(key := f"index.header.{name}"):
                    advice = f"`notmuch config set {key} {header}` and `notmuch reindex '*'`"
                    raise Refusal(errno.EINVAL, f"corrections cannot be found; run {advice}")
            _tag_new_mail(database)
            _tag_superseded(database)
            return str(database.config.get("memoryfs.post_new_command", ""))
    except notmuch2.NotmuchError as error:
        raise Refusal(errno.EIO, f"cannot tag the notmuch database: {error}") from None


def _tag_new_mail(database: Any) -> None:
    uuid, _, seen = database.config.get(_SEEN_KEY, "").partition(" ")
    first = int(seen) + 1 if uuid == database.revision().uuid.decode() else 0
    for id, paths in _files(database, f"lastmod:{first}..").items():
        for boxes, _, origin in map(_place, paths):
            if os.path.exists(f"{boxes}/../format"):
                for tag in ("agent", "memory") if origin == "/.Memory" else ("agent",):
                    database.find(id).tags.add(tag)
    revision = database.revision()
    database.config[_SEEN_KEY] = f"{revision.uuid.decode()} {revision.rev}"


def _tag_superseded(database: Any) -> None:
    query = " or ".join(f'sexp:"({name} *)"' for name in _HEADERS)
    replaced = {
        id
        for paths in _files(database, query).values()
        for later in _versions(paths)
        for id in later.supersedes
        if _is_replaced(database, id, later)
    }
    for id in replaced - _files(database, "tag:superseded").keys():
        database.find(id).tags.add("superseded")
    for id in _files(database, "tag:superseded and tag:agent").keys() - replaced:
        database.find(id).tags.discard("superseded")


def _is_replaced(database: Any, id: str, later: _MailFile) -> bool:
    """Whether `later` is a valid correction of the message with this Message-ID.

    notmuch merges the files that carry one Message-ID. If some are local, only those count.
    """
    try:
        versions = _versions([str(path) for path in database.find(id).filenames()])
    except LookupError:
        return False
    local = [each for each in versions if each.author[0] != "address"]
    return any(replaces(later, each) for each in local or versions)


def _files(database: Any, query: str) -> dict[str, list[str]]:
    # Values are copied inside the loop: a message that outlives its iterator aborts the process.
    found = database.messages(query)
    return {str(each.messageid): [str(path) for path in each.filenames()] for each in found}


def _versions(paths: list[str]) -> list[_MailFile]:
    """Read each message at these paths once, however many links to it there are."""
    by_name = {os.path.basename(path).partition(":")[0]: path for path in paths}
    return [_version(path) for path in map(_as_named_now, by_name.values()) if path]


def _as_named_now(path: str) -> str:
    """Return the file's real path, even if a change of flags renamed it; empty if it is gone."""
    if os.path.exists(path):
        return os.path.realpath(path)
    folder, unique = Path(path).parents[1], os.fsencode(Path(path).name).partition(b":")[0]
    files = (each for each in maildir.files(bytes(folder)) if maildir.unique_of(each) == unique)
    return next((os.path.realpath(folder / os.fsdecode(each)) for each in files), "")


def _version(path: str) -> _MailFile:
    raw, (boxes, box, origin) = mime.load(os.fsencode(path)), _place(path)
    block, id = headers.split(raw), maildir.id_of(raw)
    head = headers.head_of(block)
    ours = maildir.stamp_and_id(os.fsencode(os.path.basename(path).partition(":")[0]))
    stamp = ours[0] if ours else os.stat(path).st_mtime_ns // 1000
    if origin == "/.Memory":  # A note that is renamed over another supersedes both.
        earlier = headers.message_ids(block.fields.get("supersedes", ""))
        return _MailFile(id, stamp, ("notes", box), head.message_id, earlier)
    sender = _senders(boxes).get(id)
    author = ("box", sender) if sender else ("address", head.sender.lower())
    earlier = [head.supersedes.message_id] if head.supersedes.message_id else []
    return _MailFile(id, stamp, author, head.message_id, earlier)


def _place(path: str) -> tuple[str, ...]:
    """Split the path of a file in a home into the folder of boxes, the box and the subfolder."""
    match = _in_maildir.fullmatch(os.path.realpath(path))
    return match.groups("") if match else ("/dev/null", "", "")


@cache
def _senders(boxes: str) -> dict[str, str]:
    """Map each id to the box that sent it. Mail is local only if a box's sent mail holds it."""
    return {
        known[1]: sent.parent.name
        for sent in Path(boxes).glob("*/.Sent")
        for file in maildir.files(bytes(sent))
        if (known := maildir.stamp_and_id(maildir.unique_of(file)))
    }
