"""How messages and boxes are shown."""

import re
from collections.abc import Sequence
from contextlib import suppress

from memoryfs.base.flags import flags_of

from ..client import Box, Claim, MailError, Record
from ..client.records import Peer
from .display import (
    Cell,
    age,
    emit,
    emit_json,
    on_terminal,
    paint,
    remark,
    shortened,
    table,
    when,
)

STATE_STYLES = {"idle": "green", "busy": "yellow", "blocked": "red"}


def row(record: Record) -> list[Cell]:
    """Make a message's line: id, time, flags, sender and subject, as in a folder's `.list`."""
    folder = record["folder"]
    priority = record.get("priority", "")
    flags = flags_of(record)
    party = "to:" + ",".join(record["to"]) if folder == "sent" else record["from"]
    subject = f"/memory/{record['subject']}" if folder == "memory" else record["subject"]
    if on_terminal():
        flags = flags.replace("-", " ")
        party = shortened(party, 28)
    return [
        (record["id"], "yellow"),
        when(record["time"]),
        (flags, "red" if priority == "interrupt" else "green"),
        (party, "cyan"),
        (subject, "bold" if record["unread"] else ""),
    ]


def peer_row(peer: Peer, own: str) -> list[Cell]:
    """Make a box's line in `who`, as the box `own` sees it."""
    remarks = ["(you)"] if peer["box"] == own else []
    if peer.get("kind") == "operator":
        remarks.append("(operator)")
    if cause := peer.get("cause"):
        remarks.append(f"[on {cause}]")
    remarks += [f"[loop with {name} stopped]" for name in peer["stopped"]]
    if peer["about"]:
        remarks.append(peer["about"])
    return [
        (peer["box"], "cyan"),
        (peer["state"], STATE_STYLES.get(peer["state"], "dim")),
        (f"{peer['unread']} unread", "bold" if peer["unread"] else "dim"),
        (f"oldest {age(peer['oldest_unread'])}" if peer["oldest_unread"] else "-", "dim"),
        ("listening", "green") if peer["listening"] else ("-", "dim"),
        (" ".join(remarks), ""),
    ]


def absent_readers(box: Box, id: str) -> list[str]:
    """List the warnings for a message's sender, such as who is unlikely to read it soon."""
    with suppress(MailError):  # The message is sent; an error would make the caller resend it.
        return box.warnings(id)
    return []


def show_records(records: Sequence[Record], total: int, as_json: bool) -> None:
    """Print the newest records of a listing, and say how many were left out."""
    if as_json:
        emit_json(records)
    else:
        table([row(record) for record in records])
    show_remainder(len(records), total)


def show_remainder(shown: int, total: int) -> None:
    """Say on standard error how many lines a listing left out, or that it is empty."""
    if total > shown:
        remark(f"{total - shown:,} more; -n 0 shows all")
    elif not total and on_terminal():
        remark("nothing to show")


def show_message(box: Box, id: str, as_json: bool) -> None:
    """Print one message in full."""
    if as_json:
        emit_json([box.message(id)])
    else:
        emit(_painted_mail(box.quoted(id)))


def show_claim(box: Box, claim: Claim, as_json: bool) -> None:
    """Print what `next` or `take` gave, and only then mark it read."""
    if as_json:
        emit_json([*({"notice": text} for text in claim.notices), *map(box.message, claim.ids)])
    else:
        emit(_painted_mail(claim.text))
    claim.ack()


def _painted_mail(text: str) -> str:
    if not on_terminal():
        return text

    def head(found: re.Match[str]) -> str:
        fields = (line.partition(":") for line in found[2].splitlines())
        lines = (
            paint(name + colon, "cyan") + paint(value, "bold" if name == "Subject" else "")
            for name, colon, value in fields
        )
        return "\n".join([paint(found[1], "yellow"), *lines, ""])

    text = re.sub(r"(?m)^(--- \w+ ---)\n((?:.+\n)+)", head, text)
    return re.sub(r"(?m)\Amail: .*|^--- end \w+ ---$", lambda line: paint(line[0], "dim"), text)
