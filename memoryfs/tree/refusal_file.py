"""`.refusal`: why the reader's own latest request was refused."""

from memoryfs.attention.logs import ErrorLog
from memoryfs.tree.folders import PerCaller
from memoryfs.tree.generated import Snapshot
from memoryfs.tree.node import Node
from memoryfs.tree.services import Services


class RefusalFile(PerCaller):
    """Gives each thread the cause of its latest refusal, if that was logged in `errors`."""

    def __init__(self, services: Services, errors: ErrorLog) -> None:
        self._services = services
        self._errors = errors

    def for_caller(self, caller: int) -> Node:
        def text() -> str:
            return self._services.causes.text(caller, self._errors)

        return self._services.keep((self._errors, caller), lambda: Snapshot(text))
