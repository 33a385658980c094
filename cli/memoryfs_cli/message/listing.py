"""The verbs that look at mail and mark nothing."""

import json
from collections.abc import Iterator, Sequence

import click

from ..client import Mount, Record
from ..client.box import search_folder
from ..common.caller import own_box
from ..common.completion import complete_ids
from ..common.display import Cell, emit_json, on_terminal, remark, table, when
from ..common.options import json_option, limit_option
from ..common.program import Verb
from ..common.views import row, show_records, show_remainder

EVERYTHING = ("inbox", "archive", "sent")
DEEPEST_BRANCH = 24


@click.command(cls=Verb)
@limit_option
@json_option
def inbox(limit: int | None, as_json: bool) -> None:
    """List unread mail, marking nothing.

    Also prints, once, each new receipt for mail that you sent.

    Example:
      message inbox
    """
    box = own_box()
    fields = ("receipt", "box", "status", "time")
    show_records(*box.newest(["unread"], limit), as_json)
    with box.claim("receipts") as claim:
        news = [dict(zip(fields, line.split(), strict=False)) for line in claim.text.splitlines()]
        if as_json:
            emit_json(news)
        else:
            table([[(f"{n['box']} read {n['receipt']}", "dim"), when(n["time"])] for n in news])
        claim.ack()
    if box.status()["notices"]:
        remark("the server has left a notice; `message read` shows it")


@click.command("list", cls=Verb)
@click.option("--all", is_flag=True, help="Received, archived and sent mail.")
@click.option("--sent", is_flag=True, help="Mail that you sent.")
@click.option("--archived", is_flag=True, help="Mail that you archived.")
@click.option("--owed", is_flag=True, help="Questions that you have not answered.")
@click.option("--waiting", is_flag=True, help="Your questions that are still open.")
@click.option("--held", is_flag=True, help="Your mail that is not delivered yet.")
@click.option("--tag", help="Mail with this tag.")
@click.option("--topic", help="Mail on this topic.")
@limit_option
@json_option
def list_mail(limit: int | None, as_json: bool, **views: str | bool | None) -> None:
    """List the inbox or another view, newest first.

    A line has the id, the time, three flags, the sender and the subject. The flags are N
    unread, A archived or S sent; ! interrupt or l low; ? expects a reply.

    Example:
      message list --owed
      message list --topic ci -n 5
    """
    chosen = [(view, value) for view, value in views.items() if value] or [("inbox", True)]
    if len(chosen) > 1:
        raise click.UsageError(f"Give --{chosen[0][0]} or --{chosen[1][0]}, not both.")
    view, value = chosen[0]
    folders: Sequence[str] = {"all": EVERYTHING, "archived": ["archive"]}.get(view, [view])
    if view == "tag":
        if "/" in str(value) or value in (".", ".."):  # As a path, it could leave the box.
            raise click.UsageError(f"{value!r} is not a tag.")
        folders = [f"by-tag/{value}"]
    if view == "topic":
        folders = [search_folder('topic:"{}"'.format(str(value).replace('"', '""')))]
    show_records(*own_box().newest(folders, limit), as_json)


@click.command(cls=Verb)
@click.argument("query", nargs=-1, required=True)
@click.option("--all-boxes", is_flag=True, help="Search every box. A line names one that has it.")
@limit_option
@json_option
def search(query: Sequence[str], all_boxes: bool, limit: int | None, as_json: bool) -> None:
    """Search mail and notes with a notmuch query.

    Example:
      message search from:bob deploy
      message search 'subject:"build failed" and date:yesterday..' --all-boxes
    """
    folders = [search_folder(" ".join(query))]
    if not all_boxes:
        show_records(*own_box().newest(folders, limit), as_json)
        return
    lines = Mount().content(f".{folders[0]}").splitlines()
    hits = [json.loads(line) for line in lines[:limit]]
    if as_json:
        emit_json(hits)
    else:
        table([[(hit["box"], "magenta"), *row(hit)] for hit in hits])
    show_remainder(len(hits), len(lines))


@click.command(cls=Verb)
@click.argument("id", required=False, shell_complete=complete_ids)
@limit_option
@json_option
def tree(id: str | None, limit: int | None, as_json: bool) -> None:
    """Draw threads as trees.

    With an ID, that message's whole thread. Otherwise the newest N messages, oldest first.

    Example:
      message tree k3v9
    """
    box = own_box()
    folders = [f"by-id/{box.record(id)['id']}/thread"] if id else EVERYTHING
    records, total = box.newest(folders, None if id else limit)
    drawn = list(_branches(records[::-1]))
    if as_json:
        emit_json({**record, "depth": len(branch) // 2} for record, branch in drawn)
    else:
        table([_tree_row(record, branch) for record, branch in drawn])
    show_remainder(len(drawn), total)


def _branches(records: list[Record]) -> Iterator[tuple[Record, str]]:
    """Arrange messages, given oldest first, as threads. Yield each with its tree lines."""
    children: dict[str | None, list[Record]] = {None: []}
    current = {record.get("supersedes"): record["id"] for record in records}
    for record in records:
        children[record["id"]] = []
    for record in records:
        parent = record.get("in_reply_to", "")
        parent = current.get(parent, parent)
        children[parent if parent in children else None].append(record)
    # Mail from elsewhere may refer in a circle, so every message gets a turn as a root.
    stack = [(record, "", "") for record in reversed(children[None] + records)]
    while stack:
        record, branch, stem = stack.pop()
        if (replies := children.pop(record["id"], None)) is None:
            continue
        yield record, branch
        for reply in reversed(replies):
            fork, rest = ("└─", "  ") if reply is replies[-1] else ("├─", "│ ")
            stack.append((reply, stem + fork, stem + rest))


def _tree_row(record: Record, branch: str) -> list[Cell]:
    *cells, (subject, style) = row(record)
    branch = branch[-DEEPEST_BRANCH:]
    if branch and not on_terminal():
        branch = ">" * (len(branch) // 2)
        subject = "" if subject.startswith("Re: ") else subject  # It only repeats the thread's.
    return [*cells, (f"{branch} {subject}" if branch else subject, style)]


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_ids)
@json_option
def receipts(id: str, as_json: bool) -> None:
    """Show who has read a message that you sent.

    Example:
      message receipts k3v9
    """
    box = own_box()
    found = box.receipts(box.sent_record(id)["id"])
    if as_json:
        emit_json(found)
        return
    table(
        [
            [
                (each["box"], "cyan"),
                (each["status"], "green" if each["status"] == "read" else ""),
                when(each["time"]),
                ("owes a reply" if each["owes"] else "", "yellow"),
            ]
            for each in found
        ]
    )
