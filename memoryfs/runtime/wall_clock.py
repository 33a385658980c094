"""Sleeping until a time of day. trio's clock stops in a suspend, and ignores a clock being set."""

import ctypes
import os
import time

import trio

from memoryfs.base import clock

_libc = ctypes.CDLL(None, use_errno=True)
_TFD_TIMER_ABSTIME = 1
_TimerSpec = ctypes.c_long * 4  # the interval and the time, each in seconds and nanoseconds


class WallClock:
    """The time of day, and the kernel's timer on it."""

    def now(self) -> int:
        return clock.now()

    async def sleep_until(self, stamp: int) -> None:
        """Return when the time of day reaches the stamp, however it gets there."""
        timer = _libc.timerfd_create(time.CLOCK_REALTIME, os.O_CLOEXEC)
        if timer < 0:
            raise OSError(ctypes.get_errno(), "cannot make a timer")
        try:
            seconds, microseconds = divmod(stamp, 1_000_000)
            once = _TimerSpec(0, 0, seconds, microseconds * 1000)
            if _libc.timerfd_settime(timer, _TFD_TIMER_ABSTIME, once, None) < 0:
                raise OSError(ctypes.get_errno(), "cannot set a timer")
            await trio.lowlevel.wait_readable(timer)
        finally:
            os.close(timer)
