"""The prompts that a session has scheduled, which only their text tells from a human's."""

import hashlib
from contextlib import suppress
from dataclasses import replace

from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.boxes.boxes import Boxes

_MOST = 100
_START = 200  # A client may shorten a long prompt when it lists its schedules.


def remember(boxes: Boxes, box: Box, prompts: list[str]) -> None:
    known = _known(box)
    if new := sorted(set(map(_digest, prompts)) - set(known)):
        with suppress(Refusal):  # On a full disk, the next stop lists them again.
            digests = " ".join((known + new)[-_MOST:])
            boxes.save(box, replace(box.properties, scheduled_prompts=digests))


def knows(box: Box, prompt: str) -> bool:
    return _digest(prompt) in _known(box)


def _known(box: Box) -> list[str]:
    return box.properties.scheduled_prompts.split()


def _digest(prompt: str) -> str:
    return hashlib.sha256(prompt.strip()[:_START].encode()).hexdigest()[:16]
