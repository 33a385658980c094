"""The prompts that a session has scheduled, which only their text tells from a human's."""

import hashlib
from contextlib import suppress

from memoryfs.attention.pager import Pager
from memoryfs.base.refusal import Refusal

_PROPERTY = "scheduled prompts"
_MOST = 100
_START = 200  # A client may shorten a long prompt when it lists its schedules.


def remember(pager: Pager, prompts: list[str]) -> None:
    known = _known(pager)
    if new := sorted(set(map(_digest, prompts)) - set(known)):
        with suppress(Refusal):  # On a full disk, the next stop lists them again.
            pager.store.boxes.set_property(pager.box, _PROPERTY, " ".join((known + new)[-_MOST:]))


def knows(pager: Pager, prompt: str) -> bool:
    return _digest(prompt) in _known(pager)


def _known(pager: Pager) -> list[str]:
    return str(pager.box.properties.get(_PROPERTY, "")).split()


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.strip()[:_START].encode()).hexdigest()[:16]
