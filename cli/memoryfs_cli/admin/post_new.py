"""`memoryfs post-new`, which hooks/notmuch-post-new runs."""

import os
from subprocess import DEVNULL, Popen

import click

from memoryfs.daemon.launcher import server_command

from ..client.places import home
from .clients.setup import DATA


@click.command("post-new")
@click.option("--hook-path", is_flag=True, help="Only print where the hook is.")
def post_new(hook_path: bool) -> None:
    """Tag your own notmuch database, as its hook.

    It sets agent, memory and superseded, and starts the program that the notmuch key
    memoryfs.post_new_command names.

    \b
    Example:
      notmuch config set index.header.Supersedes Supersedes
      notmuch config set index.header.XSupersedes X-Supersedes
      cd "$(notmuch config get database.hook_dir)"
      ln -s "$(memoryfs post-new --hook-path)" post-new && ln -s post-new post-insert
    """
    if hook_path:
        click.echo(DATA / "hooks/notmuch-post-new")
        return
    from memoryfs.search.own_database import update_tags

    if (command := update_tags()) and not os.environ.get("MEMORYFS_IN_POST_NEW_COMMAND"):
        argv = server_command("memoryfs.triggers.post_new", home(), command)
        Popen(argv, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
