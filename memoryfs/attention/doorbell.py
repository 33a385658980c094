"""The rules for when a box's listeners are told that it has unread mail."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import trio

from memoryfs.boxes.box import Box
from memoryfs.catalog.ringing import Ringing

TIMINGS = ("remind_minutes", "page_age_seconds", "burst_seconds")
HELD_STATES = ("snoozed", "archived")  # which a box may set for itself
SILENT_STATES = (*HELD_STATES, "halted")

_MOST_WEIGHED = 200  # how many messages that have not rung are looked at
_SERVER = 0  # stands for the author and the seq of notices


@dataclass(slots=True)
class Verdict:
    """Whether the doorbell rings now, and the reason that `status` shows."""

    rings: bool
    why: str
    changes_at: float = inf  # on trio's clock, if nothing else happens


class Doorbell:
    """Decides when one box's unread mail rings.

    A ring covers all mail so far, so one number, `rung_seq`, says which mail has rung.
    """

    def __init__(self, ringing: Ringing, box: Box, timing: Callable[[str], float]) -> None:
        self._ringing = ringing
        self._box = box
        self._timing = timing
        self._arrivals: dict[int, float] = {}  # when recent mail came, by seq
        self.has_new_notice = False
        self.forget()

    def forget(self) -> None:
        """Forget all rings, so that unread mail rings again as after a restart."""
        self.rung_seq = 0
        self.rang_at = -inf
        self._senders_rang_at: dict[object, float] = {}

    def mail_arrived(self, seq: int) -> None:
        now, arrivals = trio.current_time(), self._arrivals
        arrivals[seq] = now
        oldest = next(iter(arrivals))
        if arrivals[oldest] < now - self._timing("page_age_seconds"):
            del arrivals[oldest]

    def notice_arrived(self) -> None:
        if not self.has_new_notice:
            self._arrivals[_SERVER] = trio.current_time()
        self.has_new_notice = True

    def was_heard(self, through_seq: int) -> None:
        """Record a ring: a reader took a page made when `through_seq` was the newest row."""
        now = self.rang_at = trio.current_time()
        since = now - self._timing("burst_seconds")
        self._senders_rang_at = {s: at for s, at in self._senders_rang_at.items() if at > since}
        for seq, sender in self._unrung(_MOST_WEIGHED):
            if seq <= through_seq:
                self._senders_rang_at[sender] = now
        self._arrivals = {seq: at for seq, at in self._arrivals.items() if seq > through_seq}
        self.rung_seq, self.has_new_notice = max(self.rung_seq, through_seq), False

    def verdict(self, state: str) -> Verdict:
        """Decide whether the doorbell rings now, for a box in this state."""
        if state in SILENT_STATES:
            return Verdict(False, f"the box is {state}")
        if state != "busy" and self._unrung(1):
            return Verdict(True, "something unread has not rung yet")
        options = [self._reminder()]
        if state == "busy":
            if self._ringing.has_interrupt_after(self._box, self.rung_seq):
                return Verdict(True, "an interrupt is unread")
            options += [self._while_busy(*each) for each in self._unrung(_MOST_WEIGHED)]
        due, reason, why_not = min(options)
        return Verdict(True, reason) if due <= trio.current_time() else Verdict(False, why_not, due)

    def _unrung(self, most: int) -> list[tuple[int, int | str]]:
        """List the seq and author of each message, and of any notice, that has not rung."""
        found = self._ringing.after(self._box, self.rung_seq, most)
        return [*found, (_SERVER, _SERVER)] if self.has_new_notice else found

    def _while_busy(self, seq: int, sender: object) -> tuple[float, str, str]:
        """Return when a message rings in a busy box, the reason then, and the reason before."""
        old_at = self._arrivals.get(seq, -inf) + self._timing("page_age_seconds")
        again_at = self._senders_rang_at.get(sender, -inf) + self._timing("burst_seconds")
        why_not = "the mail is new" if old_at > again_at else "its sender rang a moment ago"
        return max(old_at, again_at), "mail has waited too long", f"the box is busy and {why_not}"

    def _reminder(self) -> tuple[float, str, str]:
        """Return when mail that has rung rings again, the reason then, and the reason before."""
        if not self._ringing.has_any_through(self._box, self.rung_seq):
            return inf, "", "nothing is unread, low-priority mail aside"
        due = self.rang_at + (self._timing("remind_minutes") * 60 or inf)
        return due, "a reminder: mail is still unread", "the unread mail has rung already"
