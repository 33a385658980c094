"""`memoryfs tell`, which sends the operator's own words."""

import os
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
from ..message.sending import _post, expect_option, message_options
from . import server


def send_as_operator(
    to: str, body: str | bytes, reply_to: str | None = None, **draft: Unpack[Draft]
) -> dict[str, Any]:
    """Send operator mail, and return its `record` and `warnings`. Raises `Refused`.

    With `reply_to`, the id of mail in the operator's box, `to` may be empty.
    """
    _refuse_in_session()
    message_id = f"<{checked_key(draft.get('key'))}@{OPERATOR}.memoryfs.invalid>"
    content = compose(to, body, message_id, draft)
    name = f"re:{bare_id(reply_to)}.eml" if reply_to else "tell.eml"
    try:
        sent: dict[str, Any] = server().request(
            "tell", str(os.getpid()), name, content.decode("latin-1")
        )
    except Refusal as refusal:
        raise Refused(str(refusal)) from None
    return sent


def _refuse_in_session() -> None:
    if session.ids():
        raise Refused("an agent's session cannot speak as the operator; use `message send`")


@click.command()
@click.argument("to", required=False, shell_complete=complete_boxes)
@message_options
@expect_option
@click.option("--re", "reply_to", metavar="ID", shell_complete=complete_ids, help="Reply to ID.")
def tell(to: str | None, reply_to: str | None, **options: Any) -> None:
    """Send mail that agents take as your own words.

    All other mail is shown to them as a peer's, also when it comes from your box. This cannot be
    corrected or withdrawn: tell them again instead. TO and TEXT are as for `message send`, and
    with --re, TO may be left out.

    \b
    Example:
      memoryfs tell @all 'stop and commit what you have' --interrupt
      memoryfs tell --re k3v9 'yes, drop the table'
    """
    _refuse_in_session()
    if not (to or reply_to):
        raise click.UsageError("Name the recipient, or give --re ID.")
    if to and reply_to and options["text"] is None and not current_name(Home(home()), to):
        options["text"], to = to, None
    sent: dict[str, Any] = {}

    def post(recipients: str, body: str | bytes, **draft: Unpack[Draft]) -> str:
        sent.update(send_as_operator(recipients, body, reply_to, **draft))
        return str(sent["record"]["id"])

    id = _post(post, to or "", options)
    if options["as_json"]:
        emit_json([sent["record"]])
    else:
        emit(f"{id}\n")
    for warning in sent["warnings"]:
        remark(warning)
