"""The embedding model as the server sees it: usable or not, and loaded or not."""

import logging

import trio

from memoryfs.base.config import Config
from memoryfs.search.recall import model_files
from memoryfs.search.recall.child import Child, ChildDied, ChildFailed
from memoryfs.search.recall.model_files import NoModel

log = logging.getLogger(__name__)

_NICENESS = 10
_RETRY_SECONDS = 60


class Model:
    """Turns text into vectors in the model's process, and follows changes to the model's files."""

    def __init__(self, config: Config, nursery: trio.Nursery) -> None:
        self._config = config
        self._child = Child(nursery, "memoryfs.search.recall.embedder:Embedder", _NICENESS)
        self._fingerprint = ""
        self._fault = ""
        self._retry_at = 0.0
        self.why_unusable = ""  # as of the last `fingerprint`

    @property
    def is_loaded(self) -> bool:
        return self._child.is_ready

    def fingerprint(self) -> str:
        """Look at the model's files and say which they are; empty if no model can be used."""
        try:
            files = model_files.locate(self._config.settings.recall_model)
        except NoModel as cause:
            self._child.stop()
            self._fingerprint, self.why_unusable = "", str(cause)
            return ""
        if files.fingerprint != self._fingerprint:
            self._child.stop()
            self._child.arguments = [files.weights, files.tokenizer]
            self._fingerprint, self._fault = files.fingerprint, ""
        self.why_unusable = self._fault if trio.current_time() < self._retry_at else ""
        return "" if self.why_unusable else self._fingerprint

    async def embed(self, texts: list[str], fingerprint: str) -> list[bytes]:
        """Give the texts' vectors, or none if the model fails or is no longer the one named."""
        try:
            vectors: list[bytes] = await self._child.call("embed", texts)
        except (ChildFailed, ChildDied) as error:
            if fingerprint == self._fingerprint:
                self._failed(error)
            return []
        return vectors if fingerprint == self._fingerprint else []

    def _failed(self, error: Exception) -> None:
        fault = "the model's process keeps dying; it is tried again each minute"
        if isinstance(error, ChildFailed):
            fault = model_files.corrupt(self._config.settings.recall_model, error)
        if fault != self._fault:
            log.warning("recall ranks by words: %s", fault)
        self._fault, self._retry_at = fault, trio.current_time() + _RETRY_SECONDS
