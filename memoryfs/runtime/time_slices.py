"""Sharing the loop between long work and requests."""

from time import monotonic

import trio

_SLICE_SECONDS = 0.0003
_ROUNDS = 4  # A request takes several rounds of the loop.
_URGENT_SECONDS = 0.001
_MOST_PAUSES = 3  # or a flood of sends would stop all else

_urgent_until = 0.0


def hurry() -> None:
    """Make long work pause briefly, so that the dozen requests of a send do not wait for it."""
    global _urgent_until
    _urgent_until = monotonic() + _URGENT_SECONDS


async def let_sends_pass() -> None:
    """Pause while a send is under way, for a few milliseconds at most."""
    for _ in range(_MOST_PAUSES):
        if monotonic() < _urgent_until:
            await trio.sleep(_URGENT_SECONDS)


class TimeSlice:
    """Lets long work give way often, without paying for a checkpoint at each step."""

    def __init__(self) -> None:
        self._until = monotonic() + _SLICE_SECONDS

    async def give_way(self) -> None:
        """Let other tasks run if this slice is used up, and then start a new one."""
        if monotonic() >= self._until:
            for _ in range(_ROUNDS):
                await trio.lowlevel.checkpoint()
            await let_sends_pass()
            self._until = monotonic() + _SLICE_SECONDS
