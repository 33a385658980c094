"""The click classes that give every command one-line errors, exit statuses and `--box`."""

import os
import sys
from collections import UserDict
from contextlib import suppress
from importlib import import_module
from typing import Any, NoReturn

import click

from ..client import MailError
from .options import box_option


class Verbs(UserDict[str, Any]):
    """A command's verbs, each given as ".module:function" and imported only when it is used."""

    def __init__(self, package: str, places: dict[str, str]) -> None:
        super().__init__(places)
        self._package = package

    def __getitem__(self, name: str) -> Any:
        module, _, function = self.data[name].partition(":")
        return getattr(import_module(module, self._package), function)


class Program(click.Group):
    """A group of verbs that reports any failure as one line and a documented exit status."""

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


class CommandWithExample(click.Command):
    """A command whose help ends with the `Example:` of its docstring."""

    def format_help_text(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.help, _, self.epilog = (self.help or "").partition("Example:")
        super().format_help_text(ctx, formatter)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Example"):
            for line in (self.epilog or "").strip().splitlines():
                formatter.write(f"  {line.strip()}\n")


class Verb(CommandWithExample):
    """A verb that takes `--box`, and text that starts with a list's bullet."""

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
