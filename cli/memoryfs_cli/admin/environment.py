"""The variables that a new server gets."""

import os

from ..session import VARIABLES


def server_environment() -> dict[str, str]:
    """Wake commands inherit it, so it must not carry the identity of the agent that mounts."""
    return {name: value for name, value in os.environ.items() if name not in VARIABLES}
