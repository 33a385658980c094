"""The verbs that read and mark."""

import os
from collections.abc import Sequence
from contextlib import suppress

import click

from ..client import Box, Mount, NotFound, Record, waiting
from ..client.records import bare_id
from ..common.caller import own_box
from ..common.completion import complete_ids
from ..common.display import remark
from ..common.options import json_option, timeout_option
from ..common.program import Verb
from ..common.views import show_claim, show_message

MARKS = {"read": "read", "unread": "unread", "archived": "archive", "unarchived": "unarchive"}


@click.command(cls=Verb)
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@json_option
def read(ids: Sequence[str], as_json: bool) -> None:
    """Print mail and mark it read.

    With no ID: up to eight unread messages, interrupts first, long ones as excerpts. With
    IDs: those messages, whole. A whole id from `search --all-boxes` is shown but not marked.

    Example:
      message read
      message read k3v9
    """
    box = own_box()
    for holder, record in [_found(box, id) for id in ids]:
        show_message(holder, record["id"], as_json)
        if holder is not box:
            remark(f"{record['id']} is mail of {holder.name}, not yours; nothing was marked")
        elif record["unread"]:
            box.control("printed", record["id"])
    if not ids:
        with box.claim("next") as claim:
            show_claim(box, claim, as_json)
        if not claim.text:
            remark("no unread mail")


def _found(box: Box, id: str) -> tuple[Box, Record]:
    """Find a message in this box or, if the mount's root can be reached, in any other."""
    try:
        return box, box.record(id)
    except NotFound:
        if not os.environ.get("MEMORYFS_DIR"):
            with suppress(OSError):
                mount = Mount()
                holder = mount.box(os.readlink(mount / f".by-id/{bare_id(id)}").split("/")[1])
                return holder, holder.record(id)
        raise


@click.command(cls=Verb)
@click.argument("ids", nargs=-1, metavar="[ID]...", shell_complete=complete_ids)
@click.option("--any", "first", is_flag=True, help="Return with the first reply.")
@timeout_option("Give up after this long", default=90)
@json_option
def wait(ids: Sequence[str], first: bool, timeout: float | None, as_json: bool) -> None:
    """Wait for replies to your questions and tasks, and print them.

    With no ID, waits for every question that is open. Exits 3, naming who is missing, when
    the time is up, and sooner when an interrupt or a question for you arrives or a recipient's
    session ends. The questions stay open, so deal with that and wait again.

    Progress is printed, and the wait goes on. A failure is printed, and exits 1.

    Example:
      message send w1 'test the parser' --expect-reply
      message send w2 'test the server' --expect-reply
      message wait --timeout 10m
    """
    box = own_box()
    may_miss_some = not ids and box.count("unread") > waiting.RECENT
    show_replies(box, ids, first, timeout, as_json)
    if may_miss_some and (unread := box.count("unread")):
        remark(f"older mail may hold more replies ({unread:,} unread); see `message inbox`")


def show_replies(
    box: Box, ids: Sequence[str], first: bool, timeout: float | None, as_json: bool
) -> None:
    """Print each reply to these questions as it comes, and mark it read."""
    for reply in waiting.replies(box, ids, first, timeout, on_block=remark):
        show_message(box, reply["id"], as_json)
        box.control("printed", reply["id"])


# A word such as -hot clears a tag, so here -h is not help.
@click.command(
    cls=Verb, context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", nargs=-1, metavar="ID... MARK...", shell_complete=complete_ids)
def mark(words: Sequence[str]) -> None:
    """Mark messages read, unread or archived, or tag them.

    A MARK is read, unread, archived, unarchived, +TAG or -TAG. Only your own box changes.

    Example:
      message mark k3v9 7fq2 archived
      message mark k3v9 +urgent -later
    """
    tags = [word for word in words if word.startswith(("+", "-"))]
    verbs = [MARKS[word] for word in words if word in MARKS]
    references = [word for word in words if word not in MARKS and word not in tags]
    if not references or not (tags or verbs) or any(tag.startswith("--") for tag in tags):
        raise click.UsageError(f"Give ids, and then {', '.join(MARKS)}, +TAG or -TAG.")
    box = own_box()
    for id in [box.record(reference)["id"] for reference in references]:
        for verb in verbs:
            box.control(verb, id)
        if tags:
            box.tag(id, *tags)
