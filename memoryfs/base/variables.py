"""The environment variables that the user's programs may get from the server."""

import os
from collections.abc import Iterable

SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

_ACCOUNT = ("HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "LANGUAGE", "LC_ALL", "TZ")
_DESKTOP = ("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS")


def login_variables() -> dict[str, str]:
    """Give those that describe the user's login, and so belong to no project or session."""
    return named_variables([*_ACCOUNT, *_DESKTOP, "LC_CTYPE", "XDG_RUNTIME_DIR"])


def named_variables(names: Iterable[str]) -> dict[str, str]:
    """Give those of the named variables that are set."""
    return {name: os.environ[name] for name in names if name in os.environ}
