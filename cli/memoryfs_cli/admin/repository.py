"""What git says about a folder. The server tells projects apart by this, and runs no git itself."""

import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any

_PATIENCE_SECONDS = 3
_MOST_LOCAL_CLONES = 3  # in a chain, which may also be a circle
# These would make git answer for the repository of whatever started the client.
_OVERRIDES = ("GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_URL = re.compile(r"[\w+.-]+://(?:.*@)?(?P<host>\[.*?\]|[^/:?#]*)(?::\d*)?(?P<path>[^?#]*)", re.S)
_SCP_ADDRESS = re.compile(r"(?:.*@)?(?P<host>\[.*?\]|[^/:]+):(?P<path>[^?#]*)", re.S)


def git(folder: str | Path, *arguments: str) -> str:
    """Return what a git command prints, or an empty string if it fails or takes too long."""
    env = {name: value for name, value in os.environ.items() if name not in _OVERRIDES}
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        output = subprocess.check_output(
            ["git", "-C", folder, *arguments],
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=env,
            timeout=_PATIENCE_SECONDS,
        )
        return os.fsdecode(output).removesuffix("\n")
    return ""


def git_folder(folder: str | Path) -> Path | None:
    """Return the `.git` that all worktrees of the folder's repository share, if it is in one."""
    found = git(folder, "rev-parse", "--git-common-dir")
    return Path(folder, found).resolve() if found else None


def describe(folder: str) -> dict[str, Any]:
    """Describe the checkout that holds `folder`, as the server's `Projects` reads it.

    `repository` is empty for a plain folder, and missing if git fails on a repository.
    """
    if common := git_folder(folder):
        is_hidden = common.name.startswith(".")
        root = str(common.parent) if is_hidden else str(common).removesuffix(".git")
        return {"root": root, "repository": _birthmarks(common) | _ancestry(common, root)}
    for each in (Path(folder), *Path(folder).parents):
        if os.path.exists(each / ".git/HEAD"):
            return {"root": str(each)}
    return {"root": folder, "repository": {}}


def remote_name(url: str) -> str:
    """Reduce a remote's URL to its host and path, the same over ssh and https and for any user."""
    parts = _URL.match(url) or _SCP_ADDRESS.match(url)
    if not parts:
        return ""
    host = parts["host"].lower().removeprefix("ssh.").removeprefix("www.")
    return f"{host}/{parts['path'].lower().strip('/').removesuffix('.git')}"


def _birthmarks(common: Path) -> dict[str, str]:
    """Identify one checkout, even an empty one, by a file that git writes only at its start."""
    with suppress(OSError):
        status = (common / "description").stat()
        return {"created": str(status.st_mtime_ns), "inode": str(status.st_ino)}
    return {}


def _ancestry(common: Path, root: str, depth: int = 0) -> dict[str, str]:
    """Find the first commit and the remote. A clone of a local checkout has that one's remote."""
    first_commit = remote = ""
    if not (common / "shallow").exists():
        first_commit = git(common, "rev-list", "--max-parents=0", "--first-parent", "HEAD", "--")
    url = _remote_url(common)
    if url.startswith(("/", ".", "file://")) or (url and ":" not in url):
        source = Path(os.path.realpath(Path(root, url.removeprefix("file://"))))
        source = source.parent if source.name == ".git" else source
        theirs = git_folder(source) if os.path.exists(source / ".git") else None
        if theirs and depth < _MOST_LOCAL_CLONES:
            inherited = _ancestry(theirs, str(source), depth + 1)
            first_commit, remote = first_commit or inherited["first_commit"], inherited["remote"]
        else:
            remote = str(source).removesuffix(".git")
    else:
        remote = remote_name(url)
    return {"first_commit": first_commit, "remote": remote}


def _remote_url(common: Path) -> str:
    """Return the URL of `origin`, or else of the first remote."""
    if url := git(common, "remote", "get-url", "origin"):
        return url
    names = git(common, "remote").splitlines()
    return git(common, "remote", "get-url", "--", names[0]) if names else ""
