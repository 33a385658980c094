"""The settings of a running server, which follow config.toml."""

import logging
from dataclasses import dataclass

from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal
from memoryfs.base.settings import Settings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class SettingsChanged:
    """Event: config.toml was read again."""


class Config:
    """Holds the current settings. Read `settings` at each use, since `reload` replaces it."""

    def __init__(self, path: str, bus: EventBus) -> None:
        self._path = path
        self._bus = bus
        self.settings = Settings.load(path)
        # The catalog's rows depend on the domain, so a new one needs a remount.
        self.domain = self.settings.domain

    def reload(self) -> None:
        """Read the file again. If it has a fault, the earlier settings stay."""
        try:
            self.settings = Settings.load(self._path)
        except Refusal as refusal:
            log.warning("keeping the earlier settings: %s", refusal)
        self._bus.publish(SettingsChanged())
