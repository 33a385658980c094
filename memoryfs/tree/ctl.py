"""`ctl`: verbs, one a line."""

import errno
import os
import stat
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import inf
from typing import Any

from memoryfs.attention.doorbell import SILENT_STATES, TIMINGS
from memoryfs.attention.logs import ErrorLog
from memoryfs.attention.pager import REPORTED_STATES
from memoryfs.base import limits, settings
from memoryfs.base.decoding import to_text, unified
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import one_line, quoted, without_colours
from memoryfs.boxes.handovers import Handover
from memoryfs.maildirs import marks
from memoryfs.runtime.proc import process_of
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree.folders import BoxFolder, PerCaller, reporting
from memoryfs.tree.generated import Bytes
from memoryfs.tree.node import Attributes, Handle, Node

_MOST_WRITERS = 64


@dataclass
class Verb:
    usage: str
    run: Callable[..., Iterator[None] | None]  # given the other words; long work comes in steps
    least: int = 0
    most: float = inf


class Commands(Handle):
    def __init__(self, control: "Control", caller: int) -> None:
        self._control, self._caller = control, caller
        self._unfinished = b""
        self.written = b""

    async def write(self, offset: int, data: bytes) -> None:
        self.written += data[: limits.COMMAND_BYTES - len(self.written)]
        pending, self._unfinished = self._unfinished + unified(data), b""
        *lines, unfinished = pending.split(b"\n")
        time_slice = TimeSlice()
        for line in lines:
            await self._control.run(line)
            await time_slice.give_way()
        await self._control.check_start(unfinished)
        self._unfinished = unfinished

    def truncate(self, size: int) -> None:
        """Editing tools empty the open file; a shell and most programs use O_TRUNC instead."""
        self._control.note_save(self._caller, self)

    async def flush(self) -> None:
        line, self._unfinished = self._unfinished, b""
        await self._control.run(line)


class Control(PerCaller):
    """A file that runs the lines written to it. Reading it gives the verbs."""

    mode = stat.S_IFREG | 0o600

    def __init__(
        self, catch_up: Callable[[], Awaitable[None]], verbs: Mapping[str, Verb], errors: ErrorLog
    ) -> None:
        self._catch_up = catch_up
        self._verbs = verbs
        self._errors = errors
        self._help = "".join(f"{n} {v.usage}".strip() + "\n" for n, v in verbs.items()).encode()
        self.size = len(self._help)
        self._saves: dict[int, Commands] = {}  # by process, the latest that replaced the content

    def for_caller(self, caller: int) -> Node:
        save = self._saves.get(process_of(caller)) if self._saves and caller else None
        return SavedControl(self, save.written) if save else self

    async def open(self, flags: int, caller: int) -> Handle:
        return Commands(self, caller) if flags & os.O_ACCMODE else Bytes(self._help)

    def forget_save(self, caller: int) -> None:
        self._saves.pop(process_of(caller), None)

    def note_save(self, caller: int, commands: Commands) -> None:
        self._saves[process_of(caller)] = commands
        if len(self._saves) > _MOST_WRITERS:
            del self._saves[next(iter(self._saves))]

    def set_attributes(self, wanted: Attributes) -> None:
        pass

    async def check_start(self, line: bytes) -> None:
        """The last newline is optional, but a shell would not report an error at close."""
        words = _words(line)
        if len(line) > limits.COMMAND_BYTES or (
            words and not any(verb.startswith(words[0].lower()) for verb in self._verbs)
        ):
            await self.run(line)

    async def run(self, line: bytes) -> None:
        if not (words := _words(line)):
            return
        await self._catch_up()
        with reporting(self._errors, "ctl"):
            name, verb = words[0].lower(), self._verbs.get(words[0].lower())
            if len(line) > limits.COMMAND_BYTES:
                raise Refusal(errno.E2BIG, f"a line may have {limits.COMMAND_BYTES} bytes at most")
            if not verb:
                raise Refusal(
                    errno.EINVAL, f"{quoted(name)} is not one of {', '.join(self._verbs)}"
                )
            if not verb.least <= len(words) - 1 <= verb.most:
                raise Refusal(errno.EINVAL, f"write: {name} {verb.usage}")
            time_slice = TimeSlice()
            for _ in verb.run(*words[1:]) or ():
                await time_slice.give_way()


class SavedControl(Node):
    """`ctl` as an editing tool sees it until it has read back what it saved, to verify that."""

    mode = Control.mode
    is_transient = True

    def __init__(self, control: Control, text: bytes) -> None:
        self._control, self._text, self.size = control, text, len(text)

    async def open(self, flags: int, caller: int) -> Handle:
        self._control.forget_save(caller)
        return (
            await self._control.open(flags, caller) if flags & os.O_ACCMODE else Bytes(self._text)
        )

    def set_attributes(self, wanted: Attributes) -> None:
        pass


def _words(line: bytes) -> list[str]:
    return without_colours(to_text(line)).split()


def box_verbs(folder: BoxFolder) -> dict[str, Verb]:
    verbs = {name: Verb("ID...", partial(_mark, folder, name), 1) for name in marks.VERBS}
    return verbs | {
        "printed": Verb("ID...", partial(_printed, folder), 1),
        "tag": Verb("+TAG -TAG... ID...", partial(_tag, folder), 2),
        "withdraw": Verb("ID", partial(folder.services.sending.withdraw, folder.box), 1, 1),
        "state": Verb(f"{'|'.join(_STATES)} [SECONDS]", partial(_state, folder), 1, 2),
        "about": Verb("TEXT", partial(_about, folder)),
        "follow": Verb("BOX", partial(_follow, folder, True), 1, 1),
        "unfollow": Verb("BOX", partial(_follow, folder, False), 1, 1),
        "set": Verb(f"{'|'.join(TIMINGS)} NUMBER|default", partial(_set, folder), 2, 2),
        "stop": Verb("", partial(_stop, folder), 0, 0),
        "monitor": Verb("", partial(folder.pager.events.add, "monitor listening"), 0, 0),
    }


_STATES = (*REPORTED_STATES, *SILENT_STATES, "auto")


def _mark(folder: BoxFolder, verb: str, *ids: str) -> Iterator[None]:
    for row in [folder.services.find.named(folder.box, id) for id in ids]:
        folder.services.marks.mark(folder.box, row.id, verb)
        yield


def _printed(folder: BoxFolder, *ids: str) -> Iterator[None]:
    for row in [folder.services.find.named(folder.box, id) for id in ids]:
        folder.services.marks.hand_over(folder.box, Handover(row.id))
        yield


def _tag(folder: BoxFolder, *words: str) -> Iterator[None]:
    changes = {word[1:]: word[0] == "+" for word in words if word[0] in "+-"}
    ids = [word for word in words if word[0] not in "+-"]
    if not changes or not ids:
        raise Refusal(errno.EINVAL, "write: tag +TAG -TAG ID")
    for row in [folder.services.find.named(folder.box, id) for id in ids]:
        folder.services.marks.tag(folder.box, row, changes)
        yield


def _state(folder: BoxFolder, state: str, seconds: str = "") -> None:
    state = state.lower()
    if state not in _STATES or (seconds and state != "snoozed"):
        raise Refusal(errno.EINVAL, f"write: state {'|'.join(_STATES)}, or state snoozed SECONDS")
    if state in SILENT_STATES:
        folder.pager.hold(state, _number(seconds) if seconds else inf)
        return
    if folder.box.properties.held:
        folder.pager.hold(None)
    if state != "auto":
        folder.pager.report(state)


def _about(folder: BoxFolder, *words: str) -> None:
    folder.services.boxes.save(
        folder.box, replace(folder.box.properties, about=one_line(" ".join(words), 200))
    )


def _follow(folder: BoxFolder, wanted: bool, name: str) -> None:
    follows = folder.services.follows
    change = follows.add if wanted else follows.remove
    change(folder.box, folder.services.boxes.named(name))


def _set(folder: BoxFolder, key: str, value: str) -> None:
    if key.lower() not in TIMINGS:
        raise Refusal(errno.EINVAL, f"only {', '.join(TIMINGS)} can be set here")
    number = None if value.lower() == "default" else _number(value)
    change: dict[str, Any] = {key.lower(): number}
    folder.services.boxes.save(folder.box, replace(folder.box.properties, **change))
    folder.pager.wake_readers()


def _stop(folder: BoxFolder) -> None:
    folder.pager.stops += 1
    folder.pager.wake_readers()


def _number(text: str) -> float:
    try:
        return settings.number(text)
    except ValueError as error:
        raise Refusal(errno.EINVAL, str(error)) from None
