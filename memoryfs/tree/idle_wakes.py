"""`.wakes/ID`: where a client's hook waits for the moment to start a turn in an idle session."""

from memoryfs.attention.pager import Pager
from memoryfs.boxes.box import Box
from memoryfs.runtime.workers import Data
from memoryfs.sessions.hook_call import WAKE_PROMPT
from memoryfs.sessions.sessions import LiveSession
from memoryfs.tree.folders import BoxFolder
from memoryfs.tree.node import Folder, Node
from memoryfs.tree.readers import DoorbellReader, ReaderFile
from memoryfs.tree.services import Services

_PROMPT = f"{WAKE_PROMPT}\n".encode()


class WakeReader(DoorbellReader):
    """Waits until the doorbell rings for an idle session, and gives the prompt that wakes it.

    It gives an empty line once it is not wanted, as when the session has ended or has a newer one.
    """

    def __init__(self, services: Services, pager: Pager, flags: int, conversation: str) -> None:
        super().__init__(services, pager, flags)
        self._live = _session(services, conversation, pager.box if pager.box.is_sandboxed else None)
        self._is_replaced = False

    async def start(self) -> None:
        for other in list(self.pager.waiters):
            if isinstance(other, WakeReader):
                other._is_replaced = True
                other.look_again()
        await super().start()

    def is_due(self) -> bool:
        # A session at work gets its mail from hooks, and a blocked one cannot take a prompt.
        return self.pager.state == "idle" and super().is_due()

    async def make_text(self) -> Data:
        return b"\n" if self._is_cut_short() else _PROMPT

    async def delivered(self) -> None:
        if self.text == _PROMPT:
            self._note_heard()

    def _is_cut_short(self) -> bool:
        is_stopped = self.pager.stops != self._stops or not self.services.config.settings.monitor
        return self._is_replaced or is_stopped or not self._is_live()

    def _is_live(self) -> bool:
        live, services = self._live, self.services
        return bool(live and (live in services.sessions.live or services.sandboxes.holds(live)))


class IdleWakes(Folder):
    """The folder `.wakes`, with an unlisted file for each live conversation, named by its id.

    The root's has the host's sessions. A box's has only the session of its sandbox.
    """

    def __init__(self, services: Services, sandbox: Box | None = None) -> None:
        self._services = services
        self._sandbox = sandbox

    def lookup(self, name: str, caller: int) -> Node | None:
        if not (live := _session(self._services, name, self._sandbox)):
            return None
        folder = BoxFolder(self._services, live.pager.box)
        key = (self, folder.box, name, caller)
        return self._services.keep(key, lambda: ReaderFile(folder, WakeReader, name))


def _session(services: Services, conversation: str, sandbox: Box | None) -> LiveSession | None:
    sessions = [services.sandboxes.session_in(sandbox)] if sandbox else services.sessions.live
    return next((live for live in sessions if live and live.session.id == conversation), None)
