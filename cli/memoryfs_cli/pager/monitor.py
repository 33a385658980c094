"""`pager listen --monitor`: one line for each page, for as long as the session lasts."""

import os
import signal
import sys
import time
from contextlib import ExitStack, suppress

import click

from ..client import Box, CannotLook, Claim, MailError, Refused, Stopped, TimedOut, session
from ..client.files import Alarms, pause
from ..common.display import emit
from .listener import READER_ALARM, alarms, setting, subscribe, watched_box

DEAF_SECONDS = 30.0
LONGEST_LINE = 480
RETRY_SECONDS = 0.25
DEAF_RETRY_SECONDS = 1.0
RECHECK_SECONDS = 2.0


class Monitor:
    """Prints a line for each page until the session ends.

    A client never restarts its monitor, so this one waits and retries after any error.
    """

    def __init__(self) -> None:
        self.alarms: Alarms = {}
        self.announced = False
        self.next_line = 0.0
        self.deaf_since: float | None = None
        self.said_deaf = False

    def run(self) -> None:
        for number in signal.SIGTERM, signal.SIGINT, signal.SIGHUP:
            signal.signal(number, lambda *_: sys.exit(0))
        with suppress(Stopped):
            while True:
                try:
                    self._listen()
                except (CannotLook, Refused) as error:
                    self._endure(error)

    def _endure(self, error: MailError) -> None:
        """Pause after an error. If errors have lasted DEAF_SECONDS, tell the agent once."""
        self.deaf_since = self.deaf_since or time.monotonic()
        if not self.said_deaf and time.monotonic() - self.deaf_since >= DEAF_SECONDS:
            emit(f"pager: DEAF - {error}"[:LONGEST_LINE] + "\n")  # Where the agent will see it.
            self.said_deaf = True
        seconds = DEAF_RETRY_SECONDS if self.said_deaf else RETRY_SECONDS
        pause(seconds, self.alarms or READER_ALARM)  # Only the mount can name the session.

    def _listen(self) -> None:
        """Relay pages until the session moves to another box, as resuming can make it."""
        box = watched_box(create=True)
        if not setting(box, "monitor", click.BOOL):
            raise Stopped
        spacing = setting(box, "monitor_spacing_seconds", click.FLOAT)
        self.alarms = self.alarms or alarms()
        subscribe(box)
        self.deaf_since = None
        self.said_deaf = False
        self._stand_by(box)
        with ExitStack() as held:
            doorbell = held.enter_context(Claim(box, "doorbell", os.O_RDONLY))
            if not self.announced:
                box.control("monitor")
                self.announced = True
            while watched_box().path == box.path:
                pause(max(self.next_line - time.monotonic(), 0), self.alarms)
                with suppress(TimedOut):
                    self._relay(doorbell.read(RECHECK_SECONDS, self.alarms), spacing)
                    # Opened before the last one closes, so that the box never looks unattended.
                    with held.pop_all():
                        doorbell = held.enter_context(Claim(box, "doorbell", os.O_RDONLY))

    def _relay(self, page: str, spacing: float) -> None:
        if not page.startswith("renamed: "):
            # The line becomes a prompt, whose hook brings the mail, so it need not say how to read.
            line = page.partition(": cat ")[0] if session.ids() else page
            emit(line.strip()[:LONGEST_LINE] + "\n")
            self.next_line = time.monotonic() + spacing

    def _stand_by(self, box: Box) -> None:
        """Wait until no other listener is left."""
        status = first = box.status()
        while status["listening"]:
            pause(2 * RETRY_SECONDS, self.alarms)
            status = box.status()
            if status["stops"] > first["stops"]:
                raise Stopped
