"""`memoryfs mount`, `unmount` and `status`."""

import json
from typing import Any

import click

from memoryfs.daemon import probe, strays

from ..client import CannotLook
from ..client.places import mount_point
from ..common.display import remark
from . import requirements, server
from .environment import server_environment


@click.command(epilog="Example: memoryfs mount && cd ~/.memoryfs/mnt")
@click.option("--foreground", is_flag=True, help="Be the server, as under systemd.")
@click.option("--allow-other", is_flag=True, help="Let any user who reaches the mount use it all.")
def mount(foreground: bool, allow_other: bool) -> None:
    """Start the server and wait until the tree answers.

    It is started again after a crash or a hang. This is harmless when already mounted.
    """
    if not _status():
        requirements.require()
    options = ["--allow-other"] if allow_other else []
    if foreground:
        server().become(options, server_environment())
    earlier_strays = strays.kept(server().home)
    started = server().start(options, server_environment())
    click.echo(f"{'mounted' if started else 'already mounted'} at {mount_point()}")
    for folder in strays.kept(server().home) - earlier_strays:
        remark(strays.describe(folder))
    if started:
        for shortage in server().request("shortages"):
            remark(shortage)


@click.command(epilog="Example: memoryfs unmount")
def unmount() -> None:
    """Finish deliveries, fail blocked readers and unmount."""
    click.echo("unmounted" if server().stop(remark) else "not mounted")


@click.command(epilog="Example: memoryfs status --json")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(as_json: bool) -> None:
    """Show the mount point, the server's pid and the counts."""
    if not (found := _status()):
        raise CannotLook(f"nothing is mounted at {mount_point()}; run `memoryfs mount`")
    lines = (f"{key.replace('_', ' ')}: {value}" for key, value in found.items())
    click.echo(json.dumps(found) if as_json else "\n".join(lines))


def _status() -> dict[str, Any] | None:
    try:
        return server().status()
    except probe.NoAnswer as silence:
        raise CannotLook(str(silence)) from None
