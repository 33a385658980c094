"""A sandbox that has one box's folder and the installation."""

import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[2]


def around(fs, box):
    """The command that runs another with a box at /box, and neither the home nor other boxes."""
    shown = ["/usr", "/bin", "/lib", "/lib64", "/etc/alternatives", sys.prefix, sys.base_prefix]
    shown += [REPOSITORY / folder for folder in ("cli", "memoryfs", "plugin")]
    sandbox = ["bwrap", "--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
    sandbox += ["--dev", "/dev", "--tmpfs", "/tmp"]
    for path in shown:
        sandbox += ["--ro-bind-try", path, path]
    sandbox += ["--bind", fs / box, "/box", "--chdir", "/box", "--setenv", "MEMORYFS_DIR", "/box"]
    if (trial := fs.run(*sandbox, "true")).returncode:
        pytest.skip(f"bwrap cannot run here: {trial.stderr}")
    return sandbox
