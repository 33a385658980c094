"""The verb of `memory` that answers a question in plain words."""

import os
import sys
from collections.abc import Sequence

import click

from memoryfs.base import limits
from memoryfs.base.decoding import to_text

from .. import client
from ..common.caller import named_box
from ..common.display import emit, emit_json, remark
from ..common.input import read_at_most
from ..common.options import json_option
from ..common.program import Verb


@click.command(cls=Verb)
@click.argument("question", nargs=-1)
@click.option(
    "-n",
    "limit",
    type=click.IntRange(1, limits.RECALL_HITS),
    metavar="N",
    default=5,
    show_default=True,
    help="Show the best N.",
)
@json_option
def recall(question: Sequence[str], limit: int, as_json: bool) -> None:
    """Find the notes and mail that best fit QUESTION, or standard input.

    It looks in your box and its shared notebooks, and in a session also in all the project's
    sessions, past and present. Nothing is marked.

    Example:
      memory recall why did we pick sqlite
      pytest 2>&1 | tail -30 | memory recall
    """
    text = " ".join(question)
    if not question and os.isatty(0):
        raise click.UsageError("Give QUESTION, or pipe it in.")
    if not question or text == "-":
        text = to_text(read_at_most(sys.stdin.buffer, limits.QUESTION_BYTES))
    answer = client.recall(text, limit, box=named_box())
    if as_json:
        emit_json(
            {key: hit[key] for key in hit if key != "shown"} for hit in map(dict, answer.hits)
        )
    else:
        emit(answer.text)
    if answer.remark:
        remark(answer.remark)
