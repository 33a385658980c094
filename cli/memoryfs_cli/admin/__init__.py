"""`memoryfs`: runs and administers the server."""

from importlib import import_module
from typing import TYPE_CHECKING

import click

from memoryfs.base.refusal import Refusal

from ..client.places import home, mount_point
from ..common.program import Program, Verbs

if TYPE_CHECKING:
    from memoryfs.daemon.launcher import Server

# A new verb goes here.
_VERBS = {
    "mount": ".mounting:mount",
    "unmount": ".mounting:unmount",
    "restart": ".mounting:restart",
    "status": ".mounting:status",
    "top": ".top:top",
    "tell": ".tell:tell",
    "halt": ".halt:halt",
    "resume": ".halt:resume",
    "digest": ".digest:digest",
    "doctor": ".doctor:doctor",
    "model": ".model:model",
    "reindex": ".upkeep:reindex",
    "check": ".upkeep:check",
    "purge": ".upkeep:purge",
    "backup": ".backup:backup",
    "restore": ".backup:restore",
    "sweep": ".sweep:sweep",
    "attach": ".upkeep:attach",
    "detach": ".upkeep:detach",
    "adopt": ".adopt:adopt",
    "project": ".project:project",
    "deliver": ".deliver:deliver",
    "wake": ".wake:wake",
    "post-new": ".post_new:post_new",
    "mcp": "..mcp:command",
    "install-hook": ".install_hook:install_hook",
    "uninstall-hook": ".install_hook:uninstall_hook",
    "install-service": ".service:install_service",
    "uninstall-service": ".service:uninstall_service",
    "halt-targets": ".halt:halt_targets",
    "permit": ".permit:permit",
    "session-start": ".session_start:session_start",
}


class _Admin(Program):
    """The group of `memoryfs`, which lists its verbs in order and reports the server's refusals."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_VERBS)

    def invoke(self, ctx: click.Context) -> None:
        try:
            super().invoke(ctx)
        except ImportError:
            import_module(".requirements", __name__).require()  # It names the missing package.
            raise
        except Refusal as refusal:
            raise click.ClickException(str(refusal)) from None


def server() -> "Server":
    """Return the handle that starts, stops and asks the server of the caller's home."""
    from memoryfs.daemon.launcher import Server  # Each session's `memoryfs mcp` does without it.

    return Server(home(), mount_point())


@click.group("memoryfs", cls=_Admin, commands=Verbs(__name__, _VERBS))
@click.version_option(package_name="memoryfs")
def main() -> None:
    """Run and administer the mail server.

    Everything is kept in MEMORYFS_HOME (~/.memoryfs). The tree is mounted at its mnt/, or at
    MEMORYFS_MOUNT.
    """
