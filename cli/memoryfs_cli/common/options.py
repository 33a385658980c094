"""The options that several commands take."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import click

from .completion import complete_boxes

F = TypeVar("F", bound=Callable[..., Any])


def remember(ctx: click.Context, option: click.Parameter, value: object) -> None:
    """Store an option's value in `ctx.meta`, so that it may stand before or after the verb."""
    if value not in (None, False):
        ctx.meta[str(option.name)] = value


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
            self.fail(f"{value!r} is not a length of time such as 90s, 10m, 2h or 7d.", param, ctx)
        return seconds or None


def timeout_option(help: str, default: int = 0) -> Callable[[F], F]:
    """Make a `--timeout` option whose value is seconds, or None for no limit."""
    help = f"{help}; 0 is no limit."
    return click.option("--timeout", type=Seconds(), default=default, show_default=True, help=help)


def boxes_option(name: str, help: str) -> Callable[[F], F]:
    """Make an option that names a box and may be repeated."""
    return click.option(
        name, multiple=True, metavar="BOX", shell_complete=complete_boxes, help=help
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
