"""What the commands share: one-line errors, exit statuses, `--box` and completion."""

import os
import select
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any, BinaryIO, NoReturn, TypeVar

import click

from ..client import Box, CannotLook, MailError, Mount, NotFound, Refused, Stopped, connect
from ..client.identity import current_session
from .display import remark

F = TypeVar("F", bound=Callable[..., Any])


class Program(click.Group):
    """A command whose every failure is one line on standard error and a documented status."""

    def main(self, *args: Any, **kwargs: Any) -> NoReturn:
        kwargs |= {"standalone_mode": False, "help_option_names": ["-h", "--help"]}
        sys.stdin = sys.stdin or open(os.devnull)  # noqa: SIM115  It is None after `<&-`.
        try:
            sys.exit(super().main(*args, **kwargs))
        except click.exceptions.NoArgsIsHelpError as error:
            error.show()
            sys.exit(2)
        except click.UsageError as error:
            command = error.ctx.command_path if error.ctx else self.name
            text = error.format_message().rstrip(".")
            if "unexpected extra argument" in text:
                text += "; text of several words needs quotes, as in 'two words'"
            see = " See" if text.endswith(("?", "?)")) else "; see"
            self._fail(f"{text}{see} `{command} --help`", 2)
        except click.ClickException as error:
            self._fail(error.format_message(), error.exit_code)
        except click.Abort:
            sys.exit(130)
        except MailError as error:
            self._fail(str(error), error.status)
        except OSError as error:
            self._fail(f"{error.filename or 'input or output'}: {error.strerror}", 1)

    def invoke(self, ctx: click.Context) -> None:
        with suppress(BrokenPipeError):
            super().invoke(ctx)

    def _fail(self, text: str, status: int) -> NoReturn:
        click.echo(f"{self.name}: {' '.join(text.split())}", err=True)
        sys.exit(status)


class Verb(click.Command):
    """A verb that takes `--box`, and whose help ends with the `Example:` of its docstring."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        box_option(self)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, list(args))
        except click.NoSuchOption as error:
            if error.option_name != "- " or "--" in args:
                raise
        # It is text that starts with a list's bullet, and text is the last argument.
        at = max(at for at, arg in enumerate(args) if arg.startswith("- "))
        return super().parse_args(ctx, [*args[:at], *args[at + 1 :], "--", args[at]])

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.help, _, self.epilog = (self.help or "").partition("Example:")
        super().format_help_text(ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            for line in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {line.strip()}\n")


def remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    """Keep an option that may stand before or after the verb."""
    if value not in (None, False):
        ctx.meta[str(option.name)] = value


def named_box() -> str | None:
    """The value of `--box`."""
    return click.get_current_context().meta.get("box")


def own_box(create: bool = False) -> Box:
    """The caller's box. Only verbs that write or listen `create` the one that `--box` names."""
    try:
        return connect(named_box(), create=False)
    except NotFound:
        if not create:
            raise
    box = connect(named_box())
    remark(f"made the box {box.name}")
    return box


def session_alarm() -> dict[int, int]:
    """An alarm that goes off when the calling agent's process ends. Empty outside a session."""
    from memoryfs.base import linux  # ctypes is slow to import, and few verbs need this.

    try:
        session = current_session()
        return {linux.pidfd_open(session.pid): select.POLLIN} if session and session.pid else {}
    except CannotLook:
        return {}
    except ProcessLookupError:
        raise Stopped("stopped, since its session has ended") from None


def read_at_most(file: BinaryIO, mebibytes: int) -> bytes:
    """All of `file`. One that is too long, or endless, is refused without being read through."""
    content = file.read((mebibytes << 20) + 1)
    if len(content) > mebibytes << 20:
        raise Refused(f"{file.name} is over the limit of {mebibytes} MiB; give its path instead")
    return content


def completing(
    choices: Callable[[Box, str], Iterable[str]],
) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """A completion callback that offers `choices(box, typed)`, or nothing without a mount."""

    def complete(ctx: click.Context, _: click.Parameter, typed: str) -> list[str]:
        with suppress(MailError):
            box = connect(ctx.meta.get("box"), create=False)
            return [choice for choice in choices(box, typed) if choice.startswith(typed)]
        return []

    return complete


def complete_boxes(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    before = typed[: typed.rfind(",") + 1]  # Recipients come as a list.
    with suppress(MailError):
        alone = os.environ.get("MEMORYFS_DIR")
        names = [peer["box"] for peer in connect().who()] if alone else Mount().boxes()
        return [before + name for name in names if (before + name).startswith(typed)]
    return []


class Seconds(click.ParamType[float | None]):
    """A length of time such as 90, 30s, 10m or 2h. Zero is no limit, and becomes None."""

    name = "seconds"

    def convert(self, value: Any, param: Any, ctx: Any) -> float | None:
        text = str(value).strip().lower()
        unit = {"s": 1, "m": 60, "h": 3600, "d": 86_400}.get(text[-1:])
        seconds = -1.0
        with suppress(ValueError):
            seconds = float(text[:-1]) * unit if unit else float(text)
        if not 0 <= seconds < 1e9:
            self.fail(f"{value!r} is not a length of time such as 90, 10m or 2h.", param, ctx)
        return seconds or None


def timeout_option(help: str, default: int = 0) -> Callable[[F], F]:
    help = f"{help}; 0 is no limit."
    return click.option("--timeout", type=Seconds(), default=default, show_default=True, help=help)


def boxes_option(name: str, help: str) -> Callable[[F], F]:
    """An option that names boxes, and may be repeated."""
    return click.option(
        name, multiple=True, metavar="BOX", shell_complete=complete_boxes, help=help
    )


complete_ids = completing(
    lambda box, _: (r["id"] for f in ("inbox", "sent", "archive") for r in box.records(f, 100))
)
box_option = click.option(
    "--box",
    metavar="NAME",
    expose_value=False,
    callback=remember,
    shell_complete=complete_boxes,
    help="Act as this box instead of your own.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines.")
limit_option = click.option(
    "-n",
    "limit",
    type=click.IntRange(0),
    metavar="N",
    default=20,
    show_default=True,
    callback=lambda _, __, limit: min(limit, 10**9) or None,
    help="Show the newest N; 0 is all.",
)
