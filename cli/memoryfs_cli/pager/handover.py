"""Handing over to the system's `pager`, which ours hides on PATH."""

import os
import signal
import sys
from typing import NoReturn

TRIED = "MEMORYFS_PAGERS_TRIED"
"""Passed on, so that two installs of ours, or a shim, cannot hand over to each other for ever."""


def hand_over(args: list[str]) -> NoReturn:
    """Replace this process with the next `pager` on PATH, or with `cat` if there is none."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that is inherited.
    tried = [*os.environ.get(TRIED, "").split(os.pathsep), os.path.realpath(sys.argv[0])]
    for folder in os.get_exec_path():
        path = os.path.join(folder, "pager")
        real = os.path.realpath(path)
        if real not in tried and os.path.isfile(real) and os.access(real, os.X_OK):
            os.execve(path, ["pager", *args], os.environ | {TRIED: os.pathsep.join([*tried, real])})
    files = [arg for arg in args if not arg.startswith(("-", "+"))]
    os.execve("/bin/cat", ["cat", "--", *files], os.environ)
