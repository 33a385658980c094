"""`memoryfs backup` and `restore`."""

import fcntl
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import click

from memoryfs.base.home import Home
from memoryfs.base.progress import Progress
from memoryfs.daemon.backup import archive, restoring, snapshot
from memoryfs.runtime.syncer import sync

from ..client.places import mount_point
from ..common.display import remark
from . import server
from .progress import progress_bar


@click.command(epilog="Example: memoryfs backup ~/mail-$(date +%F).tar.gz")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def backup(file: Path) -> None:
    """Write the whole home to one archive, as of one instant.

    Mail goes on flowing meanwhile, and it works unmounted too. FILE appears only when it is whole.
    It replaces an earlier backup, but no other file.
    """
    home = server().home
    _check_places(home, file)
    _clean_up_on_signals()
    with _naming(file), _alone(home), _replacing(file.resolve()) as output:
        try:
            with progress_bar("collecting") as progress:
                server().take_snapshot(progress)
            with progress_bar("writing") as progress:
                _write(home, output, progress)
        finally:
            snapshot.discard(home)
    click.echo(f"backed up {home.path} to {file}: {file.stat().st_size:,} bytes")


@click.command(epilog="Example: MEMORYFS_HOME=~/old-mail memoryfs restore mail.tar.gz")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--check", "only_check", is_flag=True, help="Check the archive, and write nothing.")
def restore(file: Path, only_check: bool) -> None:
    """Make a new home from a backup, at MEMORYFS_HOME.

    That folder must be missing or empty. The whole archive is checked before anything is written.
    """
    home = server().home
    if not only_check:
        restoring.require_vacant(home)
    _clean_up_on_signals()
    with progress_bar("checking") as progress:
        archive.read(file, progress)
    if only_check:
        click.echo(f"{file} is whole")
        return
    with _naming(Path(home.path)), progress_bar("restoring") as progress:
        detached = restoring.restore(file, home, progress)
    for box, maildir in detached.items():
        remark(f"{maildir} is not here, so it is no longer attached as {box}")
    click.echo(f"restored {home.path}; run `memoryfs mount`")


def _check_places(home: Home, file: Path) -> None:
    if not Path(home.state, "state.db").exists():
        raise click.ClickException(f"{home.path} is not a memoryfs home; set MEMORYFS_HOME")
    if str(file) == "-":
        raise click.ClickException("a backup cannot go to standard output; name a file")
    for ours in (home.path, mount_point()):
        if file.resolve().is_relative_to(os.path.realpath(ours)):
            raise click.ClickException(f"{file} is inside {ours}; name a file elsewhere")
    if not file.resolve().parent.is_dir():
        raise click.ClickException(f"there is no folder {file.resolve().parent}")
    if file.exists() and not archive.is_backup(file):
        raise click.ClickException(f"{file} exists and is not a backup; name another file")


def _write(home: Home, output: IO[bytes], progress: Progress) -> None:
    try:
        archive.write(home.snapshot, output, progress)
    except FileNotFoundError:
        raise click.ClickException("a purge cut the backup short; run this again") from None


def _clean_up_on_signals() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as under `nohup`
            signal.signal(number, lambda number, _: sys.exit(128 + number))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Give a path to an error that has none, as that of a write to a full disk."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def _alone(home: Home) -> Iterator[None]:
    """Keep other backups out, since a home has one snapshot."""
    with open(f"{home.state}/backup-lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise click.ClickException("another backup of this home is under way") from None
        yield


@contextmanager
def _replacing(file: Path) -> Iterator[IO[bytes]]:
    """Give a private file that takes this name once the block has ended and it is on disk."""
    descriptor, partial = tempfile.mkstemp(prefix=".memoryfs-partial-", dir=file.parent)
    try:
        with open(descriptor, "wb") as output:
            yield output
            output.flush()
            os.fsync(descriptor)
        os.replace(partial, file)
        sync(bytes(file.parent))
    finally:
        Path(partial).unlink(missing_ok=True)
