"""outbox/: writing a file here sends it."""

import errno
import os
import stat
import time
from contextlib import AbstractContextManager, suppress

import trio

from memoryfs.base import limits
from memoryfs.base.refusal import Refusal
from memoryfs.boxes.box import Box
from memoryfs.formats import maildir, mime
from memoryfs.formats.compose import write_all
from memoryfs.formats.send_request import is_scratch
from memoryfs.maildirs.spool import Spool
from memoryfs.runtime import time_slices
from memoryfs.runtime.proc import Offspring, is_dying_of_signal, process_of
from memoryfs.runtime.syncer import Syncer
from memoryfs.sending.sending import AcceptedSend, Sending, check_size
from memoryfs.tree.disk import Area, AreaFolder, DiskFile
from memoryfs.tree.exchange import Exchange
from memoryfs.tree.folders import reporting
from memoryfs.tree.node import Attributes, Folder, Handle, Node
from memoryfs.tree.services import Services

_LINGER_SECONDS = 1  # how long a writer still sees a name after closing it
_KILLED = Refusal(errno.ECANCELED, "its writer was killed")


class Outgoing(Exchange):
    """One message that is being written to outbox/.

    Its text is spooled to disk, and is sent at the last close or when the writer reads the id.
    """

    def __init__(
        self,
        name: "SendingName",
        flags: int,
        opener: int,
        sending: Sending,
        spool: Spool,
        syncer: Syncer,
    ) -> None:
        super().__init__()
        self._name = name
        self._box = name.outbox.box
        self._sending = sending
        self._syncer = syncer
        self._appends = bool(flags & os.O_APPEND)
        # A program that opens for reading too will read the id. That read shows that the text is
        # complete and reports any refusal, so we need not check early or watch for killed children.
        reads_id = bool(flags & os.O_RDWR)
        self._offspring = None if reads_id else Offspring(opener)
        self._child_was_killed = False  # since the last write
        self._path: bytes | None  # of the spooled text; None once it is sent or refused
        self._path, self._descriptor = spool.open(self._box, name.name)
        self._headers_are_checked = reads_id
        self._was_killed = False
        self._refusal: Refusal | None = None
        self._accepted: AcceptedSend | None = None

    async def write(self, offset: int, data: bytes) -> None:
        if self._syncer.is_behind:
            with suppress(Refusal):  # That failure is another message's, and is being retried.
                await self._syncer.flush()
        if self._refusal or not self._path:
            raise self._refusal or Refusal(errno.EINVAL)
        offset = self.request_size if self._appends else offset
        try:
            check_size(offset + len(data))
            write_all(self._descriptor, data, offset)
            self._resized(max(self.request_size, offset + len(data)))
            self._child_was_killed = False
            if not self._headers_are_checked and b"\n" in data:
                check = self._sending.check_start
                self._headers_are_checked = check(self._box, self._name.name, self._start())
        except (Refusal, OSError) as error:
            raise self._refuse(error, seen=True) from None

    def truncate(self, size: int) -> None:
        if self._path:
            check_size(size)
            os.ftruncate(self._descriptor, size)
            self._resized(size)

    async def flush(self) -> None:
        if self._path and self.request_size:
            self._was_killed |= is_dying_of_signal(self._name.process)
            self._child_was_killed |= bool(self._offspring and self._offspring.has_new_victim())

    async def respond(self) -> bytes:
        if self._path:
            self._send(seen=True)
        if not self._accepted:
            raise self._refusal or self._refuse(Refusal(errno.EINVAL, "it is empty"), seen=True)
        return f"{await self._sending.on_disk(self._accepted)}\n".encode()

    def release(self) -> None:
        try:
            if (self._was_killed or self._child_was_killed) and self.request_size and self._path:
                self._refuse(_KILLED, seen=False)
            self._send(seen=False)
        finally:
            os.close(self._descriptor)
            self._name.closed()
            time_slices.hurry()  # Background work must not delay the recipient's doorbell.

    def _send(self, seen: bool) -> None:
        if not self._path:
            return
        try:
            self._accepted = self._sending.send(
                self._box, self._name.name, self._path, self._start(), self.request_size, seen
            )
            self._path = None
        except (Refusal, OSError) as error:
            self._refuse(error, seen)

    def _refuse(self, error: Exception, seen: bool) -> Refusal:
        """Give up the message. `seen` says whether the writer gets the error itself."""
        self._refusal, path, self._path = Refusal.of(error), self._path, None
        self._sending.refused(self._box, self._name.name, self._refusal, path, seen)
        return self._refusal

    def _start(self) -> bytes:
        """Return the start of the text, as far as headers may reach."""
        return os.pread(self._descriptor, min(self.request_size, limits.HEADER_BYTES), 0)

    def _resized(self, size: int) -> None:
        self.request_size = self._name.written = size


class SendingName(Node):
    """A recipient's name in outbox/, such as `bob`, which only the writing process sees.

    It exists during the write and for a moment after. If other processes saw it, `cp -n` and rsync
    would not send; if it vanished at close, `install` would fail.
    """

    mode = stat.S_IFREG | 0o600
    is_transient = True

    def __init__(self, outbox: "Outbox", name: str, process: int, written: int = 0) -> None:
        self.outbox = outbox
        self.name = name
        self.process = process
        self.written = written
        self.mtime = time.time_ns()
        self.writers = 0
        self._room_for_id = 0

    def check(self) -> None:
        self.size = self.written + (self._room_for_id if self.writers else 0)

    async def open(self, flags: int, caller: int) -> Handle:
        return self.open_now(flags, caller)

    def open_now(self, flags: int, caller: int) -> Handle:
        if flags & os.O_ACCMODE == os.O_RDONLY and not flags & os.O_CREAT:
            raise Refusal(errno.ENOENT)
        with self.outbox.reporting(self.name):
            handle = self.outbox.start_message(self, flags, caller)
        self.writers += 1
        self.written = 0
        self._room_for_id = maildir.ID_LENGTH + len("\n") if flags & os.O_RDWR else 0
        self.size = limits.MESSAGE_BYTES + self._room_for_id if self._room_for_id else 0
        return handle

    def set_attributes(self, wanted: Attributes) -> None:
        """Accept and ignore the modes and times that `cp -p` and `mv` set."""

    def closed(self) -> None:
        self.writers -= 1
        self.outbox.linger(self)


class Outbox(AreaFolder):
    """The folder outbox/.

    A file written or moved here is sent, unless it has a scratch name, such as an editor's
    temporary file.
    """

    def __init__(self, services: Services, box: Box) -> None:
        super().__init__(Area(services, box, "outbox"))
        self.box = box
        self._sending = services.sending
        self._spool = services.spool
        self._syncer = services.syncer
        self._freshness = services.freshness
        self._names: dict[tuple[str, int], SendingName] = {}  # by name and process
        self._ends: dict[SendingName, float] = {}  # when each name vanishes, soonest first

    async def settle(self) -> None:
        time_slices.hurry()
        await super().settle()
        await self._freshness.wait(self.box, sends_too=False)

    def reporting(self, name: str) -> AbstractContextManager[None]:
        return reporting(self.area.errors, f"outbox/{name}")

    def lookup(self, name: str, caller: int) -> Node | None:
        if is_scratch(name):
            return super().lookup(name, caller)
        self._expire()
        return self._names.get((name, process_of(caller))) if self._names else None

    def create(self, name: str, mode: int, flags: int, caller: int) -> tuple[Node, Handle]:
        if is_scratch(name):
            return super().create(name, mode, flags, caller)
        node = SendingName(self, name, process_of(caller))
        handle = node.open_now(flags | os.O_CREAT, caller)
        self._names[name, node.process] = node
        return node, handle

    def make_folder(self, name: str, mode: int) -> Node:
        with self.reporting(name):
            raise Refusal(errno.EPERM, "a message is a file, named after its recipient")

    def remove(self, name: str) -> None:
        if not is_scratch(name):
            with self.reporting(name):
                raise Refusal(errno.EPERM, "it is sent; `withdraw ID` in ctl takes mail back")
        super().remove(name)

    def move_in(self, name: str, source: Folder, node: Node, caller: int) -> None:
        with self.reporting(name):
            if not isinstance(node, DiskFile):
                raise Refusal(errno.EPERM, "only a draft or a note can move here; `cp` forwards")
            if is_scratch(name):
                super().move_in(name, source, node, caller)
            else:
                self._send_file(name, node)
                sent = SendingName(self, name, process_of(caller), node.size)
                self._names[name, sent.process] = sent
                self.linger(sent)

    def start_message(self, node: SendingName, flags: int, opener: int) -> Outgoing:
        """Check the name's recipients, and open a new message to them."""
        self._sending.check_name(self.box, node.name)
        return Outgoing(node, flags, opener, self._sending, self._spool, self._syncer)

    def linger(self, node: SendingName) -> None:
        """Keep a closed name visible to its writer for a moment longer."""
        self._ends.pop(node, None)
        self._ends[node] = trio.current_time() + _LINGER_SECONDS

    def _expire(self) -> None:
        now = trio.current_time()
        while (node := next(iter(self._ends), None)) and self._ends[node] <= now:
            del self._ends[node]
            if not node.writers and self._names.get((node.name, node.process)) is node:
                del self._names[node.name, node.process]

    def _send_file(self, name: str, file: DiskFile) -> None:
        """Send a file that was moved here: at once, or when its last writer closes it."""
        file.check_change()
        file.save()
        file.check()
        area = file.area
        relative = file.relative
        origin = os.fsencode(file.path)
        self._sending.check_file(self.box, name, origin)
        path = self._spool.new_path(self.box, name)
        os.rename(origin, path)
        if file.writers:
            file.pending_send = _LateSend(self, self._sending, name, path)
        else:
            try:
                self.send_spooled(name, path)
            except (Refusal, OSError):
                os.rename(path, origin)
                raise
        file.detach()
        area.changed(relative)

    def send_spooled(self, name: str, path: bytes) -> None:
        start = mime.load(path, limits.HEADER_BYTES)
        self._sending.send(self.box, name, path, start, os.stat(path).st_size)


class _LateSend:
    """The `PendingSend` of a file that was renamed to a recipient's name while still open."""

    def __init__(self, outbox: Outbox, sending: Sending, name: str, path: bytes) -> None:
        self._sending = sending
        self._outbox = outbox
        self._name = name
        self._path = path
        self._was_killed = False

    def flush(self, opener: int) -> None:
        self._was_killed |= is_dying_of_signal(process_of(opener))

    def send(self) -> None:
        try:
            if self._was_killed:
                raise Refusal(_KILLED.code, _KILLED.cause)
            self._outbox.send_spooled(self._name, self._path)
        except (Refusal, OSError) as error:
            self._sending.refused(
                self._outbox.box, self._name, Refusal.of(error), self._path, seen=False
            )
