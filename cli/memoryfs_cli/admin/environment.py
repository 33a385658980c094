"""The variables that a new server gets."""

import os
import shutil
import sys
from contextlib import suppress

from memoryfs.base.home import Home
from memoryfs.base.refusal import Refusal
from memoryfs.base.variables import SYSTEM_PATH, login_variables, named_variables
from memoryfs.search.recall.model_files import CACHE_VARIABLES

from ..client.places import home
from ..client.session import VARIABLES

# Any of these shows that an agent's client is above us. The SessionStart hook sets the first.
_SIGNS_OF_SESSION = (
    "MEMORYFS_IN_SESSION",
    "CLAUDECODE",
    "CLAUDE_PROJECT_DIR",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE_PID",
    *(name for name in VARIABLES if name != "MEMORYFS_BOX"),  # A person sets that one too.
)


def is_in_session() -> bool:
    """Say whether this command runs in an agent's session."""
    return any(map(os.getenv, _SIGNS_OF_SESSION))


def server_environment() -> dict[str, str]:
    """Give the caller's variables or, in an agent session, only those that are known to be safe.

    The server outlives the session and serves every project, so it must not take on the
    session's secrets, settings or PATH.
    """
    if not is_in_session():
        return {name: value for name, value in os.environ.items() if name not in VARIABLES}
    # The server reads Claude Code's status files from its folder, and the model from its cache.
    named = named_variables(["CLAUDE_CONFIG_DIR", *CACHE_VARIABLES, *_named_by_wakes()])
    return named | login_variables() | {"PATH": _neutral_path()}


def _named_by_wakes() -> list[str]:
    """List the variables that the wakes in config.toml take from the server's environment."""
    from memoryfs.base.settings import Settings
    from memoryfs.triggers.wake_table import Wake

    names: list[str] = []
    with suppress(Refusal):  # The server reports what is wrong with the file or an entry.
        for entry in Settings.load(Home(home()).config).wake.values():
            with suppress(ValueError):
                names += Wake.parse(entry).inherited
    return names


def _neutral_path() -> str:
    """Give a PATH with our own commands, the user's and the system's, but no project's."""
    ours = os.path.dirname(os.path.abspath(sys.argv[0]))
    folders = [ours, os.path.expanduser("~/.local/bin"), *SYSTEM_PATH.split(":")]
    if mounter := shutil.which("fusermount3", path=":".join([*folders, *os.get_exec_path()])):
        folders.append(os.path.dirname(mounter))  # Some systems keep it elsewhere.
    return ":".join(dict.fromkeys(folders))
