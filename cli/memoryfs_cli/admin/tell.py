"""`memoryfs tell`, which sends the operator's own words."""

import os
from functools import partial
from typing import Any, Unpack

import click

from memoryfs.base.home import Home
from memoryfs.base.names import OPERATOR
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.offline import current_name

from ..client import Draft, Refused, session
from ..client.compose import checked_key, compose
from ..client.places import home
from ..client.records import bare_id
from ..common.completion import complete_boxes, complete_ids
from ..common.display import emit, emit_json, remark
from ..message.sending import expect_option, hold_options, message_options, post_message
from . import server


def send_as_operator(
    to: str,
    body: str | bytes,
    reply_to: str | None = None,
    replaces: str | None = None,
    **draft: Unpack[Draft],
) -> dict[str, Any]:
    """Send operator mail, and return its `record` and `warnings`. Raises `Refused`.

    With `reply_to` or `replaces`, the id of mail in the operator's box, `to` may be empty.
    """
    message_id = f"<{checked_key(draft.get('key'))}@{OPERATOR}.memoryfs.invalid>"
    content = compose(to, body, message_id, draft)
    name = "tell"
    if replaces:
        name = f"fix:{bare_id(replaces)}"
    elif reply_to:
        name = f"re:{bare_id(reply_to)}"
    sent: dict[str, Any] = _request("tell", f"{name}.eml", content.decode("latin-1"))
    return sent


def _request(verb: str, *arguments: str) -> Any:
    """Ask the server for something that only the operator may do."""
    _refuse_in_session()
    try:
        return server().request(verb, str(os.getpid()), *arguments)
    except Refusal as refusal:
        raise Refused(str(refusal)) from None


def _refuse_in_session() -> None:
    if session.ids():
        raise Refused("an agent's session cannot speak as the operator; use `message send`")


_id_option = partial(click.option, metavar="ID", shell_complete=complete_ids)


@click.command()
@click.argument("to", required=False, shell_complete=complete_boxes)
@message_options
@hold_options
@expect_option
@_id_option("--re", "reply_to", help="Reply to ID.")
@_id_option("--correct", help="Replace your message ID.")
@_id_option("--withdraw", help="Take back your message ID.")
@_id_option("--unhold", help="Deliver your held message ID now.")
def tell(
    to: str | None,
    reply_to: str | None,
    correct: str | None,
    withdraw: str | None,
    unhold: str | None,
    **options: Any,
) -> None:
    """Send mail that agents take as your own words.

    All other mail is shown to them as a peer's, also when it comes from your box. TO and TEXT are
    as for `message send`. With --re, TO may be left out, and --correct needs none.

    \b
    Example:
      memoryfs tell @all 'stop and commit what you have' --interrupt
      memoryfs tell --re k3v9 'yes, drop the table'
      memoryfs tell shop 'write up where you are' --in 6h
      memoryfs tell --withdraw k3v9
    """
    _refuse_in_session()
    ids = [id for id in (reply_to, correct, withdraw, unhold) if id is not None]
    if len(ids) > 1:
        raise click.UsageError("Give only one of --re, --correct, --withdraw and --unhold.")
    for id in ids:
        bare_id(id)  # An empty one, as an unset variable leaves it, must not start a new thread.
    if withdraw or unhold:
        if to or any(options.values()):
            raise click.UsageError("--withdraw and --unhold take an id, and nothing else.")
        _request("withdraw" if withdraw else "unhold", bare_id(ids[0]))
        return
    if not (to or ids):
        raise click.UsageError("Name the recipient, or give --re ID.")
    if to and ids and options["text"] is None and (correct or not current_name(Home(home()), to)):
        options["text"], to = to, None
    _send(to or "", reply_to, correct, options)


def _send(to: str, reply_to: str | None, replaces: str | None, options: dict[str, Any]) -> None:
    """Send what the command's options give, and print its id or record and any warnings."""
    sent: dict[str, Any] = {}

    def post(recipients: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        sent.update(send_as_operator(recipients, body, reply_to, replaces, **draft))
        return str(sent["record"]["id"])

    id = post_message(post, to, options)
    if options["as_json"]:
        emit_json([sent["record"]])
    else:
        emit(f"{id}\n")
    for warning in sent["warnings"]:
        remark(warning)
