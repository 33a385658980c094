"""The names of the boxes of sessions and projects."""

import hashlib
import itertools
import re
from collections.abc import Iterator


def simplified(text: str) -> str:
    return re.sub("[^a-z0-9]+", "-", text.lower()).strip("-")[:40].rstrip("-")


def project_stem(root: str) -> str:
    return simplified(root.rstrip("/").rpartition("/")[2]) or "claude"


def project_names(root: str) -> Iterator[str]:
    """The names that the project in the folder `root` may have, best first, without end."""
    return _variations(project_stem(root), root)


def session_names(root: str, client: str, id: str) -> Iterator[str]:
    """As `project_names`, for one of the project's sessions."""
    digits = re.sub("[^0-9a-f]", "", id.lower())
    if len(digits) < 8:
        digits = _hash(id)
    # Codex's ids start with the time, which sessions share.
    mark = digits[-8:] if client == "codex" else digits[:8]
    return _variations(f"{project_stem(root)}-{mark}", id)


def _variations(name: str, owner: str) -> Iterator[str]:
    yield name
    for attempt in itertools.count():
        yield f"{name}-{_hash(f'{attempt} {owner}')[:4]}"


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
