"""`memoryfs mount`, `unmount` and `status`."""

import json

import click

from memoryfs import control

from ..client import CannotLook
from ..places import mount_point
from . import requirements, server
from .environment import server_environment


@click.command(epilog="Example: memoryfs mount && cd ~/.memoryfs/mnt")
@click.option("--foreground", is_flag=True, help="Be the server, as under systemd.")
@click.option("--allow-other", is_flag=True, help="Let any user who reaches the mount use it all.")
def mount(foreground: bool, allow_other: bool) -> None:
    """Start the server and wait until the tree answers.

    It is started again after a crash. This is harmless when already mounted.
    """
    if not control.status(mount_point()):
        requirements.require()
    options = ["--allow-other"] * allow_other
    if foreground:
        server().become(options, server_environment())
    started = server().start(options, server_environment())
    click.echo(f"{'mounted' if started else 'already mounted'} at {mount_point()}")


@click.command(epilog="Example: memoryfs unmount")
def unmount() -> None:
    """Finish deliveries, fail blocked readers and unmount."""
    click.echo("unmounted" if server().stop() else "not mounted")


@click.command(epilog="Example: memoryfs status --json")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def status(as_json: bool) -> None:
    """Show the mount point, the server's pid and the counts."""
    if not (found := control.status(mount_point())):
        raise CannotLook(f"nothing is mounted at {mount_point()}; run `memoryfs mount`")
    lines = (f"{key.replace('_', ' ')}: {value}" for key, value in found.items())
    click.echo(json.dumps(found) if as_json else "\n".join(lines))
