"""Making sure that a look shows everything that happened before it."""

from memoryfs.boxes.box import Box
from memoryfs.maildirs.resting import Resting
from memoryfs.maildirs.watcher import Watcher


class Freshness:
    """The one call to make before reading the catalog, the list of boxes or the settings.

    Three things can leave them behind: changes by other programs that inotify has yet to report,
    large messages that a worker is still making, and boxes whose rows are being rebuilt.
    """

    def __init__(self, watcher: Watcher, resting: Resting) -> None:
        self._resting = resting
        self._watcher = watcher

    async def wait(self, *boxes: Box, sends_too: bool = True, across_boxes: bool = False) -> None:
        """Return once the catalog shows all that has reached `boxes`. As a rule that is at once.

        Without `sends_too`, large messages that are still being made are not waited for.
        `across_boxes` is for a look that also needs other boxes' rows, as receipts do.
        """
        if across_boxes:
            await self._watcher.rebuilt()
        if len(boxes) == 1:  # A look at many leaves those that rest to their round.
            self._resting.rouse(*boxes)
        self._watcher.drain()
        for box in boxes:
            if box.unsettled:
                await box.settled(sends_too)
