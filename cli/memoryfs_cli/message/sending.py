"""The verbs that send."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from memoryfs.base import limits
from memoryfs.base.names import login_box_name

from ..client import Box, CannotLook, Draft, MailError, NotFound, Refused, session
from ..client.records import Priority
from ..common.boards import boards_of
from ..common.caller import own_box
from ..common.completion import complete_boxes, complete_ids, completing
from ..common.display import emit, emit_json, remark
from ..common.input import read_at_most
from ..common.options import boxes_option, json_option, timeout_option
from ..common.program import Verb
from ..common.views import absent_readers
from .named_files import NamedFile
from .reading import show_replies

complete_held = completing(lambda box, _: [record["id"] for record in box.records("held", 100)])


def message_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Add the TEXT argument and the options of every verb that writes a message."""
    option = click.option
    file = NamedFile()
    for decorate in reversed(
        [
            click.argument("text", required=False),
            option("-s", "--subject", help="Default: the first line, or the thread's subject."),
            option("-f", "--file", type=file, metavar="FILE", help="Take the body from FILE."),
            boxes_option("--cc", "Copy BOX in."),
            option("--topic", help="An issue key or a branch, to find the thread by."),
            option("--tag", multiple=True, help="Tag it in every recipient's box."),
            option("--interrupt", is_flag=True, help="Ring at once, even if the reader is busy."),
            option("--low", is_flag=True, help="Never ring."),
            option("--attach", multiple=True, type=file, metavar="FILE", help="Attach FILE."),
            option("--key", help="Send once only, however often this KEY is used."),
            json_option,
        ]
    ):
        verb = decorate(verb)
    return verb


expect_option = click.option(
    "--expect-reply", is_flag=True, help="Keep it open until everyone has replied."
)


def hold_options(verb: Callable[..., None]) -> Callable[..., None]:
    """Add the options that make a message wait before it is delivered."""
    for decorate in (
        click.option(
            "--after",
            multiple=True,
            metavar="ID",
            shell_complete=complete_ids,
            help="Deliver it when this question or task of yours is done.",
        ),
        click.option("--at", metavar="TIME", help="Deliver it at this ISO 8601 time."),
        click.option("--in", "delay", metavar="20m", help="Deliver it after this long."),
    ):
        verb = decorate(verb)
    return verb


@click.command(cls=Verb)
@click.argument("to", shell_complete=complete_boxes)
@message_options
@hold_options
@expect_option
def send(to: str, **options: Any) -> None:
    """Send a message, and print its id once it is on disk.

    TO is a box, several with commas between, or @all for every live session. The body is
    TEXT, else FILE, else standard input, or on a terminal what you write in $EDITOR.
    In an agent's session, add `< FILE` for the file that --file or --attach names.

    Example:
      message send bob 'the build is red'
      make 2>&1 | message send bob,carol -s 'build log' --topic ci
      message send bob 'the log is attached' --attach build.log < build.log
    """
    box = own_box(create=True)
    _announce(box, post_message(box.send, to, options), options["as_json"])


@click.command(cls=Verb)
@click.argument("to", shell_complete=complete_boxes)
@message_options
@hold_options
def task(to: str, **options: Any) -> None:
    """Post a task, which exactly one box takes and answers, and print its id.

    Sent to a project or a group, it waits on that board until a member picks it, and is open again
    if that member dies. Any other box holds it at once. `message wait` collects the results.

    Example:
      message task shop 'fix the parser'
      message task shop 'release it' --after k3v9
    """
    box = own_box(create=True)
    _announce(box, post_message(box.task, to, options), options["as_json"])


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_ids)
@message_options
@hold_options
@expect_option
@click.option("--progress", is_flag=True, help="Say how it is going, and leave it open.")
@click.option("--failed", is_flag=True, help="Close it as failed.")
@click.option("--all", "to_all", is_flag=True, help="Reply to everyone who got it, too.")
def reply(id: str, to_all: bool, progress: bool, failed: bool, **options: Any) -> None:
    """Reply to a message, in its thread. That closes a question or a task.

    Example:
      message reply k3v9 'fixed in 41c2e07'
      message reply k3v9 'the tests need a database' --failed
    """
    if to_all + progress + failed > 1:
        raise click.UsageError("Give only one of --all, --progress and --failed.")
    box = own_box()

    def post(id: str, body: bytes, **draft: Any) -> str:
        if progress or failed:
            return (box.fail if failed else box.progress)(id, body, **draft)
        return box.reply(id, body, to_all, **draft)

    _announce(box, post_message(post, _answered_id(box, id), options), options["as_json"])


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_ids)
@message_options
def correct(id: str, **options: Any) -> None:
    """Replace a message that you sent.

    The old text leaves every view, and whoever had read it is interrupted.

    Example:
      message correct k3v9 'deploy to staging, not to production'
    """
    box = own_box()
    _announce(box, post_message(box.correct, box.record(id)["id"], options), options["as_json"])


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_ids)
def withdraw(id: str) -> None:
    """Take back a message that you sent.

    Its recipients are told, and no longer owe a reply. Held mail is dropped without a word.

    Example:
      message withdraw k3v9
    """
    own_box().withdraw(id)


@click.command(cls=Verb)
@click.argument("id", shell_complete=complete_held)
def unhold(id: str) -> None:
    """Deliver held mail now.

    `message list --held` shows what --in, --at and --after are holding.

    Example:
      message unhold k3v9
    """
    own_box().unhold(id)


@click.command(cls=Verb)
@click.argument("to", shell_complete=complete_boxes)
@message_options
@hold_options
@timeout_option("Give up after this long", default=90)
def ask(to: str, timeout: float | None, **options: Any) -> None:
    """Send a question, and print the replies.

    This is `send --expect-reply` and then `wait`. After exit status 3 the question is still
    open: go on with `message wait`, and do not ask again. A reply that is a failure exits 1.

    Example:
      message ask bob 'which port does the API use?'
    """
    box = own_box(create=True)
    id = post_message(box.send, to, options | {"expect_reply": True})
    _warn_about_recipients(box, id)
    try:
        show_replies(box, [id], False, timeout, options["as_json"])
    except CannotLook as error:
        raise CannotLook(f"{error}; the question was sent, so then `message wait {id}`") from error


def _answered_id(box: Box, id: str) -> str:
    """Return the whole id of the message that a reply is for, before any input is read."""
    try:
        return box.record(id)["id"]
    except NotFound:
        for board in boards_of(box):
            with suppress(NotFound):
                state = board.task_record(id)["state"]
                advice = f"; `message pick {id}` takes it" if state == "open" else ""
                cause = f"this box does not hold the task {id}, which is {state}"
                raise Refused(cause + advice) from None
        raise


def post_message(post: Callable[..., str], target: str, options: dict[str, Any]) -> str:
    """Gather the body and the headers, and hand them to one of the box's sending methods."""
    text = options["text"]
    file = options["file"]
    draft = _draft(options)
    if text is not None and file:
        raise click.UsageError("Give TEXT or --file, not both.")
    if text not in (None, "-"):
        return post(target, text, **draft)
    if any(len(name.split()) > 1 and "@" not in name for name in target.split(",")):
        raise click.UsageError("Name the recipient, and then the text.")  # Do not wait for input.
    if file or text == "-" or not os.isatty(0):
        return post(target, read_at_most(file or sys.stdin.buffer, limits.MESSAGE_BYTES), **draft)
    if session.ids():  # The client allows this verb, and an editor can run anything.
        raise click.UsageError("Give TEXT: no editor opens in an agent's session.")
    return _post_from_editor(lambda body: post(target, body, **draft))


def _draft(options: dict[str, Any]) -> Draft:
    """Build a message's headers and attachments from the command's options."""
    if options["interrupt"] and options["low"]:
        raise click.UsageError("Give --interrupt or --low, not both.")
    times = [options[name] for name in ("delay", "at") if options.get(name) is not None]
    if len(times) > 1:
        raise click.UsageError("Give --in or --at, not both.")
    attachments: dict[str, bytes] = {}
    for file in options["attach"]:
        name = os.path.basename(file.name).strip("<>")
        while name in attachments:
            name = f"_{name}"
        attachments[name] = read_at_most(file, limits.MESSAGE_BYTES)
    priority: Priority | None = None
    if options["interrupt"]:
        priority = "interrupt"
    elif options["low"]:
        priority = "low"
    return Draft(
        subject=options["subject"],
        cc=options["cc"],
        topic=options["topic"],
        tags=options["tag"],
        priority=priority,
        expect_reply=options.get("expect_reply", False),
        hold_until=times[0] if times else None,
        after=options.get("after", ()),
        attachments=attachments,
        key=options["key"],
    )


def _post_from_editor(post: Callable[[bytes], str]) -> str:
    """Send what the user writes in an editor. If that fails, keep the text in a file."""
    import tempfile

    # Outside the mount, so that the text outlives a mount that goes down meanwhile.
    with tempfile.NamedTemporaryFile(prefix="message-", suffix=".md", delete=False) as empty:
        path = empty.name
    try:
        click.edit(filename=path)
        with open(path, "rb") as file:
            id = post(read_at_most(file, limits.MESSAGE_BYTES))
    except (MailError, click.ClickException) as error:
        if not os.path.getsize(path):
            os.unlink(path)
            raise
        kind = type(error) if isinstance(error, MailError) else MailError
        raise kind(f"{error}; your text is in {path}, to send with --file") from error
    os.unlink(path)
    return id


def _announce(box: Box, id: str, as_json: bool) -> None:
    """Print the id or record of a message just sent, and any warnings about it."""
    if as_json:
        emit_json([box.record(id)])
    else:
        emit(f"{id}\n")
    _warn_about_recipients(box, id)


def _warn_about_recipients(box: Box, id: str) -> None:
    for warning in absent_readers(box, id):
        remark(warning)
    if os.isatty(1) and not session.ids() and os.path.basename(box.path) == login_box_name():
        remark("agents take this as a peer's mail; `memoryfs tell` sends your own orders")
