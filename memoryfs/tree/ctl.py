"""A control file, such as `ctl`, which runs each line written to it as a command."""

import errno
import os
import stat
from collections.abc import Awaitable, Callable, Mapping

from memoryfs.attention.logs import ErrorLog
from memoryfs.base import limits
from memoryfs.base.decoding import to_text, unified
from memoryfs.base.refusal import Refusal
from memoryfs.base.text import quoted, without_colours
from memoryfs.runtime.proc import process_of
from memoryfs.runtime.time_slices import TimeSlice
from memoryfs.tree.folders import PerCaller, reporting
from memoryfs.tree.generated import Bytes
from memoryfs.tree.node import Attributes, Handle, Node
from memoryfs.tree.verb import Verb

_MOST_WRITERS = 64  # processes whose latest save is remembered


class Commands(Handle):
    """A control file that is open for writing. It runs each line as soon as it is complete."""

    def __init__(self, control: "Control", caller: int) -> None:
        self._control = control
        self._caller = caller
        self._unfinished = b""
        self.written = b""

    async def write(self, offset: int, data: bytes) -> None:
        self.written += data[: limits.COMMAND_BYTES - len(self.written)]
        pending = self._unfinished + unified(data)
        self._unfinished = b""  # If a line is refused, what follows it must not run at close.
        *lines, unfinished = pending.split(b"\n")
        time_slice = TimeSlice()
        for line in lines:
            await self._control.run(line)
            await time_slice.give_way()
        await self._control.check_start(unfinished)
        self._unfinished = unfinished

    def truncate(self, size: int) -> None:
        """Note that an editing tool is saving the file.

        Only such tools empty the open file; a shell and most programs use O_TRUNC instead.
        """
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
        usages = (f"{name} {verb.usage}".strip() for name, verb in verbs.items())
        self._help = "".join(f"{usage}\n" for usage in usages).encode()
        self.size = len(self._help)
        self._saves: dict[int, Commands] = {}  # each process's latest save; see SavedControl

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
        """Accept and ignore the size, mode and times that a writer sets."""

    async def check_start(self, line: bytes) -> None:
        """Refuse an unfinished line now if it is too long or cannot become a verb.

        A last line without a newline runs at close, where a shell would not report the error.
        """
        words = _words(line)
        if len(line) > limits.COMMAND_BYTES or (
            words and not any(verb.startswith(words[0].lower()) for verb in self._verbs)
        ):
            await self.run(line)

    async def run(self, line: bytes) -> None:
        """Run one line. A refusal is also written to the error log."""
        if not (words := _words(line)):
            return
        await self._catch_up()
        with reporting(self._errors, "ctl"):
            name = words[0].lower()
            verb = self._verbs.get(name)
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
    """A control file as an editing tool sees it just after saving: it holds what was written.

    Such tools read the file back to verify the save. After that open they see the verbs again.
    """

    mode = Control.mode
    is_transient = True

    def __init__(self, control: Control, text: bytes) -> None:
        self._control = control
        self._text = text
        self.size = len(text)

    async def open(self, flags: int, caller: int) -> Handle:
        self._control.forget_save(caller)
        if flags & os.O_ACCMODE:
            return await self._control.open(flags, caller)
        return Bytes(self._text)

    def set_attributes(self, wanted: Attributes) -> None:
        pass


def _words(line: bytes) -> list[str]:
    return without_colours(to_text(line)).split()
