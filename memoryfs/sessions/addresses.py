"""The names of the boxes of sessions and projects."""

import hashlib
import itertools
import re
from collections.abc import Iterator

from memoryfs.sessions.clients import CLIENTS


def simplified(text: str) -> str:
    """Reduce any text to at most 40 lower-case letters, digits and hyphens."""
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:40].rstrip("-")


def project_stem(root: str) -> str:
    """Return the start of every address in a project, which comes from its folder's name."""
    return simplified(root.rstrip("/").rpartition("/")[2]) or "claude"


def project_names(root: str) -> Iterator[str]:
    """Yield names for the box of the project in the folder `root`, best first, without end."""
    return _variations(project_stem(root), root)


def session_names(root: str, client: str, id: str) -> Iterator[str]:
    """Yield names for the box of a session in that project, best first, without end."""
    digits = re.sub("[^0-9a-f]", "", id.lower())
    if len(digits) < 8:
        digits = _hash(id)
    suffix = CLIENTS[client].address_suffix(digits)
    return _variations(f"{project_stem(root)}-{suffix}", id)


def _variations(name: str, owner: str) -> Iterator[str]:
    yield name
    for attempt in itertools.count():
        yield f"{name}-{_hash(f'{attempt} {owner}')[:4]}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
