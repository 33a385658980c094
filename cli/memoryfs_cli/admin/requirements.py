"""What memoryfs needs from the system, and which package brings it."""

import ctypes
import os
import shutil
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path

import click


def fuse_faults() -> Iterator[str]:
    """Yield each reason why mounting cannot work, with its fix."""
    if not shutil.which("fusermount3"):
        yield "fusermount3 is not on PATH; install the package fuse3"
    yield from _library_faults("pyfuse3", "libfuse3-dev (Fedora: fuse3-devel, Arch: fuse3)")
    try:
        os.close(os.open("/dev/fuse", os.O_RDWR))
    except OSError as error:
        yield (
            f"cannot open /dev/fuse ({error.strerror}); install the package fuse3, and as root run"
            " `modprobe fuse; chmod 666 /dev/fuse`. A container needs"
            " `--device /dev/fuse --cap-add SYS_ADMIN`"
        )


def notmuch_faults() -> Iterator[str]:
    """Yield each reason why searching cannot work, with its fix."""
    return _library_faults("notmuch2", "libnotmuch-dev (Fedora: notmuch-devel, Arch: notmuch)")


def require() -> None:
    """Fail unless mounting can work. Mail flows without notmuch, so that is only a warning."""
    if faults := list(fuse_faults()):
        raise click.ClickException(". ".join(faults))
    for fault in notmuch_faults():
        click.echo(f"memoryfs: search will not work: {fault}", err=True)


def _library_faults(binding: str, package: str) -> Iterator[str]:
    """Yield why a binding cannot load. Only its compiled part is tried, which is far quicker."""
    if not (spec := find_spec(binding)):
        yield f"{binding} is missing; install the package {package}, then reinstall memoryfs"
        return
    try:
        for extension in Path(str(spec.origin)).parent.glob("*.so"):
            ctypes.CDLL(str(extension))
    except OSError as error:
        yield f"{error}; install the package {package}, and reinstall memoryfs if it is there"
