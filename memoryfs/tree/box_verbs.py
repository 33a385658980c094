"""The verbs of a box's `ctl` file. To add one, name it in the table in `box_verbs`."""

import errno
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from math import inf
from typing import Any

from memoryfs.attention.doorbell import HELD_STATES, TIMINGS
from memoryfs.attention.pager import REPORTED_STATES
from memoryfs.base import settings
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line
from memoryfs.boxes.handovers import Handover
from memoryfs.catalog.rows import Row
from memoryfs.maildirs import marks
from memoryfs.tree import reserved
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.verb import Verb

_STATES = (*REPORTED_STATES, *HELD_STATES, "auto")
_ABOUT_LENGTH = 200


def box_verbs(folder: BoxFolder) -> dict[str, Verb]:
    """Return the verbs of this box's `ctl`, by name."""
    verbs = {name: Verb("ID...", partial(_mark, folder, name), least=1) for name in marks.VERBS}
    return verbs | {
        "printed": Verb("ID...", partial(_printed, folder), least=1),
        "tag": Verb("+TAG -TAG... ID...", partial(_tag, folder), least=2),
        "withdraw": Verb(
            "ID", partial(folder.services.sending.withdraw, folder.box), least=1, most=1
        ),
        "unhold": Verb("ID", partial(folder.services.held.unhold, folder.box), least=1, most=1),
        "pick": Verb("ID", partial(_pick, folder), least=1, most=1),
        "give": Verb("ID BOX", partial(folder.services.tasks.give, folder.box), least=2, most=2),
        "state": Verb(f"{'|'.join(_STATES)} [SECONDS]", partial(_state, folder), least=1, most=2),
        "about": Verb("TEXT", partial(_about, folder)),
        "follow": Verb("BOX", partial(_follow, folder), least=1, most=1),
        "unfollow": Verb("BOX", partial(_unfollow, folder), least=1, most=1),
        "set": Verb(f"{'|'.join(TIMINGS)} NUMBER|default", partial(_set, folder), least=2, most=2),
        **reserved.verbs(folder),
        "stop": Verb("", partial(_stop, folder), most=0),
        "monitor": Verb("", partial(folder.pager.events.add, "monitor listening"), most=0),
    }


def _rows(folder: BoxFolder, ids: Iterable[str]) -> list[Row]:
    """Find all the messages first, so that one wrong id leaves every message unchanged."""
    return [folder.services.find.named(folder.box, id) for id in ids]


def _mark(folder: BoxFolder, verb: str, *ids: str) -> Iterator[None]:
    for row in _rows(folder, ids):
        folder.services.marks.mark(folder.box, row.id, verb)
        yield


def _printed(folder: BoxFolder, *ids: str) -> Iterator[None]:
    """Record that a command has shown these messages to the box's reader."""
    for row in _rows(folder, ids):
        folder.services.marks.hand_over(folder.box, Handover(row.id))
        yield


def _tag(folder: BoxFolder, *words: str) -> Iterator[None]:
    changes = {word[1:]: word[0] == "+" for word in words if word[0] in "+-"}
    ids = [word for word in words if word[0] not in "+-"]
    if not changes or not ids:
        raise Refusal(errno.EINVAL, "write: tag +TAG -TAG ID")
    for row in _rows(folder, ids):
        folder.services.marks.tag(folder.box, row, changes)
        yield


def _pick(folder: BoxFolder, id: str) -> None:
    folder.services.tasks.pick(folder.box, id)


def _state(folder: BoxFolder, state: str, seconds: str = "") -> None:
    """Set the box's state. A silent state holds the doorbell until another state is set."""
    state = state.lower()
    if state not in _STATES or (seconds and state != "snoozed"):
        raise Refusal(errno.EINVAL, f"write: state {'|'.join(_STATES)}, or state snoozed SECONDS")
    if state in HELD_STATES:
        folder.pager.hold(state, _number(seconds) if seconds else inf)
        return
    if folder.box.properties.held:
        folder.pager.hold(None)
    if state != "auto":
        folder.pager.report(state)


def _about(folder: BoxFolder, *words: str) -> None:
    about = one_line(" ".join(words), _ABOUT_LENGTH)
    folder.services.boxes.save(folder.box, replace(folder.box.properties, about=about))


def _follow(folder: BoxFolder, name: str) -> None:
    folder.services.follows.add(folder.box, folder.services.boxes.named(name))


def _unfollow(folder: BoxFolder, name: str) -> None:
    folder.services.follows.remove(folder.box, folder.services.boxes.named(name))


def _set(folder: BoxFolder, key: str, value: str) -> None:
    """Set one of the doorbell's timings for this box, or return it to the default."""
    if key.lower() not in TIMINGS:
        raise Refusal(errno.EINVAL, f"only {', '.join(TIMINGS)} can be set here")
    number = None if value.lower() == "default" else _number(value)
    change: dict[str, Any] = {key.lower(): number}
    folder.services.boxes.save(folder.box, replace(folder.box.properties, **change))
    folder.pager.wake_readers()


def _stop(folder: BoxFolder) -> None:
    """End the reads that are listening for this box's mail."""
    folder.pager.stops += 1
    folder.pager.wake_readers()


def _number(text: str) -> float:
    try:
        return settings.number(text)
    except ValueError as error:
        raise Refusal(errno.EINVAL, str(error)) from None
