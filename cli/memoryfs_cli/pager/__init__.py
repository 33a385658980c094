"""The `pager` command."""

import os
import sys

from .verbs import pager


def main() -> None:
    """Run one of our verbs, or stand in for the system's `pager`, which git and man call."""
    if _is_for_us(sys.argv[1:]):
        pager()
    else:
        from .handover import hand_over

        hand_over(sys.argv[1:])


def _is_for_us(args: list[str]) -> bool:
    """Say whether these arguments are meant for our `pager` rather than the system's."""
    if not args:
        return os.isatty(0) or "_PAGER_COMPLETE" in os.environ
    if args[0] in pager.commands or args[0].partition("=")[0] in ("--help", "--version", "--box"):
        return True
    # A word that is no file is more likely a mistyped verb.
    return args[0].isalpha() and not os.path.exists(args[0])
