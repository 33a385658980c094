"""Sharing the loop between long work and requests."""

from time import monotonic

import trio

_TURN_SECONDS = 0.0003
_ROUNDS = 4  # A request takes several rounds of the loop.
_URGENT_SECONDS = 0.001
_MOST_PAUSES = 3  # or a flood of sends would stop all else

_urgent_until = 0.0


def hurry() -> None:
    """A send is under way. It is a dozen requests, and should not queue behind work at each."""
    global _urgent_until
    _urgent_until = monotonic() + _URGENT_SECONDS


async def let_sends_pass() -> None:
    for _ in range(_MOST_PAUSES):
        if monotonic() < _urgent_until:
            await trio.sleep(_URGENT_SECONDS)


class TimeSlice:
    """Lets long work give way often, without paying for a checkpoint at each step."""

    def __init__(self) -> None:
        self._until = monotonic() + _TURN_SECONDS

    async def give_way(self) -> None:
        if monotonic() >= self._until:
            for _ in range(_ROUNDS):
                await trio.lowlevel.checkpoint()
            await let_sends_pass()
            self._until = monotonic() + _TURN_SECONDS
