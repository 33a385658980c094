"""The rules for the names of boxes."""

import os
import pwd
import re
from contextlib import suppress

OPERATOR = "operator"  # an address for the login name's box
ALL_PROJECTS = "all-projects"  # the box whose notebook every project shares
BOX_NAME_RULE = "1 to 64 of a-z, 0-9, _ and -, starting with a letter or digit, and not `who`"


def is_box_name(name: str) -> bool:
    """Whether `name` follows BOX_NAME_RULE."""
    return bool(re.fullmatch("[a-z0-9][a-z0-9_-]{0,63}", name)) and name != "who"


def login_box_name() -> str:
    """The box of the human who runs this process: their login name, made into a box name."""
    login = os.environ.get("LOGNAME") or os.environ.get("USER")
    with suppress(KeyError):  # A container's user may have no name.
        login = login or pwd.getpwuid(os.getuid()).pw_name
    name = re.sub("[^a-z0-9_-]+", "-", (login or "").lower()).lstrip("_-")[:64]
    return name or f"user-{os.getuid()}"
