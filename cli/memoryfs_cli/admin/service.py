"""`memoryfs install-service` and `uninstall-service`."""

import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import click

from memoryfs.base.variables import named_variables
from memoryfs.daemon.exit_status import CANNOT_START
from memoryfs.search.recall.model_files import CACHE_VARIABLES

from ..client.places import home, mount_point
from ..common.display import emit
from .client_settings import replace
from .environment import server_environment

NAME = "memoryfs.service"
STATUS = "`systemctl --user status memoryfs`"
_UNIT = """\
# Written by `memoryfs install-service`. Add to it with `systemctl --user edit memoryfs`.
# FUSE rules out NoNewPrivileges, PrivateTmp and all that implies either.
[Unit]
Description=memoryfs: mail for coding agents, as a filesystem

[Service]
Type=exec
{environment}
# Takes over from a server that was started by hand or by a hook.
ExecStartPre={program} unmount
ExecStart={program} mount --foreground{options}
Restart=on-failure
RestartPreventExitStatus={cannot_start}
RestartSec=1
# Only the server gets SIGTERM, so that it finishes its deliveries.
KillMode=mixed

[Install]
WantedBy=default.target
"""


@click.command("install-service", epilog="Example: memoryfs install-service")
@click.option("--allow-other", is_flag=True, help="Mount with --allow-other.")
@click.option("--print", "only_print", is_flag=True, help="Print the unit and change nothing.")
def install_service(allow_other: bool, only_print: bool) -> None:
    """Have systemd mount now, at login and after a crash.

    The user unit keeps this shell's MEMORYFS_HOME and MEMORYFS_MOUNT, and its PATH for wakes.
    """
    if only_print:
        emit(_unit(allow_other))
        return
    replace(_path(), os.fsencode(_unit(allow_other)), 0o644)
    click.echo(f"wrote {_path()}")
    if cause := _systemctl("enable", NAME) or _systemctl("restart", NAME):
        advice = "where no systemd runs, put `memoryfs mount` in your shell's profile"
        raise click.ClickException(f"the service did not start: {cause}; {advice}")
    click.echo(f"enabled and started; see {STATUS}")


@click.command("uninstall-service", epilog="Example: memoryfs uninstall-service")
def uninstall_service() -> None:
    """Stop and remove the systemd user unit. The mail stays."""
    if not _path().exists():
        click.echo("no service is installed")
        return
    if cause := _systemctl("disable", "--now", NAME):
        click.echo(f"memoryfs: could not stop it ({cause}); run `memoryfs unmount`", err=True)
    _path().unlink()
    _systemctl("daemon-reload")
    click.echo(f"removed {_path()}")


def runs(pid: int) -> bool:
    """Whether the process is the server that the unit runs, and not another home's."""
    return pid != 0 and _path().exists() and main_pid() == pid


def main_pid() -> int:
    """Give the pid of the unit's server, or 0 if none runs."""
    command = ["systemctl", "--user", "show", "--property=MainPID", "--value", NAME]
    with suppress(FileNotFoundError, ValueError):
        return int(subprocess.run(command, capture_output=True).stdout)
    return 0


def restart() -> None:
    """Have systemd stop the server and start another, with the unit's options."""
    if cause := _systemctl("restart", NAME):
        raise click.ClickException(f"the service did not restart: {cause}; see {STATUS}")


def _path() -> Path:
    return Path(os.getenv("XDG_CONFIG_HOME") or Path.home() / ".config", "systemd/user", NAME)


def _unit(allow_other: bool) -> str:
    path = server_environment().get("PATH", "")
    kept = {"MEMORYFS_HOME": home(), "MEMORYFS_MOUNT": mount_point(), "PATH": path}
    kept |= named_variables(list(CACHE_VARIABLES))
    return _UNIT.format(
        environment="\n".join(f"Environment={_quoted(f'{key}={kept[key]}')}" for key in kept),
        program=_quoted(os.path.abspath(sys.argv[0])),
        options=" --allow-other" if allow_other else "",
        cannot_start=CANNOT_START,
    )


def _quoted(text: str) -> str:
    """Quote text as one word of a unit file, in which `%` would start a specifier."""
    escaped = re.sub(r'["\\\x00-\x1f]', lambda found: f"\\x{ord(found[0]):02x}", text)
    return '"' + escaped.replace("%", "%%") + '"'


def _systemctl(*words: str) -> str:
    """Run `systemctl --user`. Return why it failed, or an empty string if it worked."""
    try:
        done = subprocess.run(["systemctl", "--user", *words], capture_output=True, text=True)
    except FileNotFoundError:
        return "there is no systemctl"
    if done.returncode == 0:
        return ""
    return done.stderr.strip() or "systemctl failed"
