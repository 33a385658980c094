"""The verb `loop`. Its work is in `answerer`, which the other verbs need not import."""

from typing import Any

import click

from ..common.options import json_option, timeout_option
from ..common.program import Verb


@click.command(cls=Verb, context_settings={"allow_interspersed_args": False})
@click.argument("handler", nargs=-1, required=True, metavar="-- HANDLER [ARG]...")
@click.option("--once", is_flag=True, help="Answer what is waiting, then exit.")
@timeout_option("End a handler after this long", default=600)
@click.option(
    "--on-error",
    type=click.Choice(["archive", "keep"]),
    default="archive",
    show_default=True,
    help="Archive a failed question, or keep it in the inbox, read.",
)
@click.option("--quiet", is_flag=True, help="Drop the handler's standard error.")
@click.option("--poll", hidden=True, expose_value=False)
@json_option
def loop(**options: Any) -> None:
    """Answer mail with a program, one message at a time.

    HANDLER gets the subject, a blank line and the body on standard input, and the variables
    AGENT_MAIL_MID, _FROM, _SUBJECT and _PERSONA. What it prints is the reply, with
    `Status: done`, or `Status: error` if it fails or prints nothing.

    Several loops on one box share its mail. A loop also takes tasks from the boards of its box's
    groups. SIGINT and SIGTERM stop a loop after the current message.

    Example:
      message loop --box shouter -- tr a-z A-Z
    """
    from .answerer import Answerer

    Answerer(**options).run()
