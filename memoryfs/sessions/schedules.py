"""Remembers the prompts that a session has scheduled for itself.

When the client submits one, only its text shows that no person typed it.
"""

import hashlib
from contextlib import suppress
from dataclasses import replace

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes

_MOST_PROMPTS = 100
_COMPARED_CHARACTERS = 200  # A client may shorten a long prompt when it lists its schedules.


def remember(boxes: Boxes, box: Box, prompts: list[str]) -> None:
    """Save a digest of each new prompt with the box, dropping the oldest beyond the limit."""
    known = _known(box)
    if new := sorted(set(map(_digest, prompts)) - set(known)):
        with suppress(Refusal):  # On a full disk, the next stop lists them again.
            digests = " ".join((known + new)[-_MOST_PROMPTS:])
            boxes.save(box, replace(box.properties, scheduled_prompts=digests))


def knows(box: Box, prompt: str) -> bool:
    """Tell whether a session of this box has scheduled the prompt."""
    return _digest(prompt) in _known(box)


def _known(box: Box) -> list[str]:
    return box.properties.scheduled_prompts.split()


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.strip()[:_COMPARED_CHARACTERS].encode()).hexdigest()[:16]
