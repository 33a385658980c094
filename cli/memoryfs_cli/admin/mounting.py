"""`memoryfs mount`, `unmount`, `restart` and `status`."""

import json
import time
from pathlib import Path
from typing import Any

import click

from memoryfs.base.mounts import outdated
from memoryfs.daemon import probe, strays
from memoryfs.daemon.launcher import Server

from ..client import CannotLook
from ..client.places import home, mount_point
from ..common.display import remark
from . import requirements, server, service
from .environment import server_environment


@click.command(epilog="Example: memoryfs mount && cd ~/.memoryfs/mnt")
@click.option("--foreground", is_flag=True, help="Be the server, as under systemd.")
@click.option("--allow-other", is_flag=True, help="Let any user who reaches the mount use it all.")
def mount(foreground: bool, allow_other: bool) -> None:
    """Start the server and wait until the tree answers.

    It is started again after a crash or a hang. This is harmless when already mounted.
    """
    if advice := outdated(mount_point()):
        remark(advice)
    elif not _status():
        requirements.require()
    options = ["--allow-other"] if allow_other else []
    if foreground:
        server().become(options, server_environment())
    earlier_strays = strays.kept(server().home)
    started = server().start(options, server_environment())
    click.echo(f"{'mounted' if started else 'already mounted'} at {mount_point()}")
    if started:
        _report_on_start(server(), earlier_strays)


@click.command(epilog="Example: memoryfs unmount")
def unmount() -> None:
    """Finish deliveries, fail blocked readers and unmount."""
    click.echo("unmounted" if server().stop(remark) else "not mounted")


@click.command(epilog="Example: uv tool upgrade memoryfs && memoryfs restart")
def restart() -> None:
    """Swap the server for one of this version.

    Sessions, monitors and loops carry on, and the mount point and --allow-other are kept. Bind
    mounts of the tree break. If systemd runs the server, it is asked to do this.
    """
    from memoryfs.base.settings import Settings  # `mount` and `status` need not load it.

    requirements.require()
    Settings.load(server().home.config)  # A server that could not start must not replace one.
    pid, place = server().holder()
    running = Server(home(), place if probe.is_mounted(place) else mount_point())
    was_mounted, earlier_strays = probe.is_mounted(running.mount), strays.kept(running.home)
    if service.runs(pid):
        service.restart()
        _await_service(running)
    else:
        running.restart(server_environment(), remark)
    click.echo(f"{'restarted' if was_mounted else 'mounted'} at {running.mount}")
    if was_mounted:
        remark("bind mounts of the tree are broken: make them again, and `cd` again in a shell")
    _report_on_start(running, earlier_strays)


def _await_service(running: Server) -> None:
    while not running.has_come_up():
        if not service.main_pid():
            raise click.ClickException(f"the server did not start; see {service.STATUS}")
        time.sleep(0.1)


def _report_on_start(running: Server, earlier_strays: set[Path]) -> None:
    for folder in strays.kept(running.home) - earlier_strays:
        remark(strays.describe(folder))
    for shortage in running.request("shortages"):
        remark(shortage)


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
