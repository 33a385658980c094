"""`.wakes/ID`: where a client's hook waits for the moment to start a turn in an idle session."""

from memoryfs.attention.pager import Pager
from memoryfs.runtime.workers import Data
from memoryfs.sessions.hook_call import WAKE_PROMPT
from memoryfs.sessions.sessions import LiveSession
from memoryfs.tree.box import box_root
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
        self._live = _session(services, conversation)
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
        return self._is_replaced or is_stopped or self._live not in self.services.sessions.live


class IdleWakes(Folder):
    """The folder `.wakes`, with an unlisted file for each live conversation, named by its id."""

    def __init__(self, services: Services) -> None:
        self._services = services

    def lookup(self, name: str, caller: int) -> Node | None:
        if not (live := _session(self._services, name)):
            return None
        folder = box_root(self._services, live.pager.box)
        key = (folder, name, caller)
        return self._services.keep(key, lambda: ReaderFile(folder, WakeReader, name))


def _session(services: Services, conversation: str) -> LiveSession | None:
    return next((live for live in services.sessions.live if live.session.id == conversation), None)
