"""The verbs of `pager`."""

import math

import click

from ..client import Box, Record
from ..common.display import Cell, emit, emit_json, remark, table
from ..common.options import Seconds, box_option, json_option, timeout_option
from ..common.program import Program, Verb
from ..common.views import show_claim
from .listener import alarms, setting, subscribe, watched_box

LISTED = 20


@click.group(cls=Program)
@box_option
@click.version_option(package_name="memoryfs")
def pager() -> None:
    """Wait for mail without polling.

    Called without one of these verbs, as git and man call it, this command hands over to the
    next `pager` on PATH.

    Exit status: 0 done, 1 refused or stopped, 2 cannot look, 3 timed out.

    \b
      pager listen && message read
    """


@pager.command(cls=Verb)
@timeout_option("Give up after this long")
@click.option(
    "--list/--no-list", "listed", default=None, help="Add a line for each unread message."
)
@click.option("--quiet", is_flag=True, help="Leave out the banner on standard error.")
@click.option("--monitor", is_flag=True, help="Keep listening, and print one line per page.")
@click.pass_context
def listen(
    ctx: click.Context, timeout: float | None, listed: bool | None, quiet: bool, monitor: bool
) -> None:
    """Wait until mail is due, say so, and exit.

    The mail stays unread. The first listen makes the box and joins each group in
    MEMORYFS_SUBSCRIBE. With no box or session, a maildir in $MAIL is watched.

    Example:
      pager listen --timeout 10m && message read
    """
    if monitor:
        timed = ctx.get_parameter_source("timeout") is click.core.ParameterSource.COMMANDLINE
        if timed or quiet or listed:
            raise click.UsageError("--monitor takes no --timeout, --quiet or --list.")
        from .monitor import Monitor

        Monitor().run()
        return
    box = watched_box(create=True)
    subscribe(box)
    listed = setting(box, "page_list", click.BOOL) if listed is None else listed
    if not quiet:
        remark(_banner(box))
    with box.claim("doorbell", timeout, alarms()) as page:
        emit(page.text)
    if listed:
        table([_listed(box, record) for record in box.records("unread", LISTED)])


def _listed(box: Box, record: Record) -> list[Cell]:
    to = ",".join(record["to"]) or box.name
    return [(record["id"], "yellow"), (to, ""), (record["from"], "cyan"), (record["subject"], "")]


def _banner(box: Box) -> str:
    status = box.status()
    addresses = ", ".join([status["box"], *status["member_of"]])
    if status["state"] in ("snoozed", "archived"):
        return f"{status['box']} is {status['state']}, so nothing rings until `pager resume`"
    banner = f"listening as {status['box']}; mail to {addresses} will ring here"
    if status["unread"] and status["doorbell"] == "quiet":
        banner += f"; {status['unread']} unread will not ring now, see `message read`"
    return banner


@pager.command(cls=Verb)
@timeout_option("Give up after this long")
@json_option
def watch(timeout: float | None, as_json: bool) -> None:
    """Wait for one message, print it and mark it read.

    Of several watchers on one box, only one gets each message.

    Example:
      pager watch --timeout 60
    """
    box = watched_box(create=True)
    with box.claim("take", timeout, alarms()) as claim:
        show_claim(box, claim, as_json)


@pager.command(cls=Verb)
@json_option
def status(as_json: bool) -> None:
    """Say whether the doorbell would ring now, and why.

    Example:
      pager status
    """
    box = watched_box()
    if as_json:
        emit_json([box.status()])
        return
    lines = (line.partition(": ") for line in box.content("status").decode().splitlines())
    table([[(f"{key.rstrip(':')}:", "cyan"), (value, "")] for key, _, value in lines])


@pager.command(cls=Verb)
def stop() -> None:
    """End this box's listeners, a monitor included.

    Example:
      pager stop
    """
    watched_box().control("stop")


pager.add_command(
    Verb("off", callback=stop.callback, help="The same as stop.\n\nExample: pager off")
)


@pager.command(cls=Verb)
@click.argument("duration", type=Seconds(), required=False)
def snooze(duration: float | None) -> None:
    """Keep the doorbell quiet, for a while or until resume.

    Mail still arrives. DURATION is in seconds, or ends in m, h or d.

    Example:
      pager snooze 30m
    """
    if duration:
        watched_box().control("state", "snoozed", str(math.ceil(duration)))
    else:
        watched_box().control("state", "snoozed")


@pager.command(cls=Verb)
def resume() -> None:
    """Let the doorbell ring again.

    Example:
      pager resume
    """
    watched_box().control("state", "auto")
