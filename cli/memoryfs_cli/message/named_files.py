"""The files that `--file` and `--attach` name, and when a command may open them.

An agent's client allows the sending verbs whatever their options are. So in a session they read
only what the client has checked: standard input. No rule covers `--read-files`, since it stands
before the verb, and the client asks about it.
"""

import os
from contextlib import suppress
from typing import IO, Any

import click

from ..client import Refused, session
from ..common.options import remember

read_files_option = click.option(
    "--read-files",
    is_flag=True,
    expose_value=False,
    callback=remember,
    help="Let --file and --attach open files in an agent's session. Its client may ask first.",
)


class NamedFile(click.File):
    """A file to send. In an agent's session it must be standard input, unless `--read-files`."""

    def __init__(self) -> None:
        super().__init__("rb")

    def convert(self, value: Any, param: Any, ctx: Any) -> IO[Any]:
        if value == "-" or not session.ids() or ctx.meta.get("read_files") or ctx.resilient_parsing:
            return super().convert(value, param, ctx)
        with suppress(OSError):
            if os.path.samestat(os.stat(value), os.fstat(0)):
                # The descriptor that the client checked, under the name that an attachment needs.
                file: IO[bytes] = ctx.with_resource(open(value, "rb", opener=lambda *_: os.dup(0)))  # noqa: SIM115
                return file
        raise Refused(
            "in an agent's session the client must check the files that are sent: add `< FILE` "
            f"to the command, or ask for approval to run `message --read-files {ctx.info_name} ...`"
        )
