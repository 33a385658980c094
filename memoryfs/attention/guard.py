"""The reply-loop guard, which stops agents that keep answering each other.

Sends are numbered. Each box remembers the latest send of every other box that it has heard of,
directly or along a chain of mail. A send completes a round trip if the sender has heard something
newer from the recipient since it last wrote to it.

Mail passes on news of only a few boxes, or a lead's 3,000 workers would each remember 3,000.
"""

import errno
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from heapq import nlargest, nsmallest
from itertools import count

import trio

from memoryfs.base.events import EventBus
from memoryfs.base.refusal import Refusal
from memoryfs.catalog.events import MailReceived

QUIET_SECONDS = 600
_MOST_NEWS = 32
Party = Hashable  # a box, or an address on another host


@dataclass(slots=True)
class _Exchange:
    """One party's sends to one other party."""

    heard: int = 0  # the recipient's latest send that was known at the previous send to it
    round_trips: int = 0
    attempted_at: float = 0
    is_stopped: bool = False


@dataclass(slots=True)
class _Memory:
    """What one party has heard from the others, and what it has sent to them."""

    heard: dict[Party, int] = field(default_factory=dict)  # of those that it has mail with
    news: dict[Party, int] = field(default_factory=dict)  # of anyone; its mail passes this on
    exchanges: dict[Party, _Exchange] = field(default_factory=lambda: defaultdict(_Exchange))

    def latest_of(self, party: Party) -> int:
        return max(self.heard.get(party, 0), self.news.get(party, 0))

    def learn(self, own: Party, news: dict[Party, int]) -> None:
        """Take in the news that a message brings to the party `own`."""
        for party, latest in news.items():
            if latest > self.news.get(party, 0) and party != own:
                self.news[party] = latest
                if party in self.exchanges and latest > self.heard.get(party, 0):
                    self.heard[party] = latest
        if len(self.news) > _MOST_NEWS:
            # The newest show short rings. All parties favour the same hashes, so news of one
            # member gets right round a ring of any length.
            kept = nlargest(_MOST_NEWS // 2, self.news, key=self.news.__getitem__)
            kept += nsmallest(_MOST_NEWS // 6, self.news, key=lambda party: hash((party,)))
            self.news = {party: self.news[party] for party in kept}


@dataclass(frozen=True)
class LoopStopped:
    """Event: the guard has begun to refuse the mail from `sender` to `recipient`."""

    sender: Party
    recipient: Party


class Guard:
    """Counts the round trips between each two parties, and refuses a send past the limit."""

    def __init__(self, bus: EventBus) -> None:
        self._bus = bus
        self._parties: dict[Party, _Memory] = defaultdict(_Memory)
        self._ever_stopped: set[Party] = set()
        self._sends = count(1)
        self._epoch = (0, trio.current_time())  # a send's number and its time

    def check(self, sender: Party, recipients: Iterable[Party], limit: float) -> None:
        """Refuse the send if it would be one round trip too many with any recipient."""
        memory = self._parties[sender]
        for recipient in recipients:
            exchange = self._attempt(memory, recipient)
            if 0 < limit <= exchange.round_trips and memory.latest_of(recipient) > exchange.heard:
                self._stop(sender, recipient, exchange)

    def check_turn(self, sender: Party, recipient: Party, limit: float) -> None:
        """Do as `check` does, for a send that is a round trip whatever the sender has heard."""
        exchange = self._attempt(self._parties[sender], recipient)
        if 0 < limit <= exchange.round_trips:
            self._stop(sender, recipient, exchange)

    def count_turn(self, sender: Party, recipient: Party) -> None:
        self._attempt(self._parties[sender], recipient).round_trips += 1

    def sent(self, sender: Party, recipients: Iterable[Party]) -> None:
        """Count a send, and let its recipients hear the sender's news."""
        memory, number = self._parties[sender], next(self._sends)
        news = memory.news | {sender: number}
        for recipient in recipients:
            if recipient == sender:
                continue
            exchange, heard = self._attempt(memory, recipient), memory.latest_of(recipient)
            if heard > exchange.heard:
                exchange.round_trips += 1
                exchange.heard = heard
            reader = self._parties[recipient]
            reader.heard[sender] = number
            reader.learn(recipient, news)

    def mail_received(self, event: MailReceived) -> None:
        """Count mail from outside, for which there was no send here."""
        row = event.row
        if isinstance(row.author, str) and not row.automatic and not row.supersedes:
            self.sent(row.author, [event.box])

    def human_spoke(self, party: Party) -> None:
        """Start again the counts from and towards this party."""
        memory = self._parties[party]
        towards = (self._parties[other].exchanges.get(party) for other in memory.heard)
        for exchange in filter(None, [*memory.exchanges.values(), *towards]):
            exchange.round_trips, exchange.is_stopped = 0, False

    def stopped(self, sender: Party) -> list[Party]:
        """List the parties to which this sender's mail is being refused as a loop."""
        since = trio.current_time() - QUIET_SECONDS
        exchanges = self._parties[sender].exchanges if sender in self._parties else {}
        return [to for to, e in exchanges.items() if e.is_stopped and e.attempted_at > since]

    def has_stopped(self, sender: Party) -> bool:
        """Whether any of this sender's mail is being refused. For most senders it costs nothing."""
        return sender in self._ever_stopped and bool(self.stopped(sender))

    def forget_old(self) -> None:
        """Drop what is older than QUIET_SECONDS and no longer counts, so memory stays flat."""
        number, since = self._epoch
        if trio.current_time() - since < QUIET_SECONDS:
            return
        for party, memory in list(self._parties.items()):
            for other in [p for p, e in memory.exchanges.items() if e.attempted_at < since]:
                del memory.exchanges[other]
            heard = memory.heard.items()
            memory.heard = {p: n for p, n in heard if n > number or p in memory.exchanges}
            memory.news = {p: n for p, n in memory.news.items() if n > number}
            if not memory.heard and not memory.exchanges:
                del self._parties[party]
                self._ever_stopped.discard(party)
        self._epoch = (next(self._sends), trio.current_time())

    def _stop(self, sender: Party, recipient: Party, exchange: _Exchange) -> None:
        if not exchange.is_stopped:
            exchange.is_stopped = True
            self._ever_stopped.add(sender)
            self._bus.publish(LoopStopped(sender, recipient))
        raise Refusal(
            errno.EDQUOT,
            f"{exchange.round_trips} turns with {recipient} look like a reply loop; "
            "stop here and do not retry. The count starts again when the human speaks, "
            "or after ten minutes without an attempt",
        )

    @staticmethod
    def _attempt(memory: _Memory, recipient: Party) -> _Exchange:
        """Note an attempt to send and return its exchange, counted anew after a quiet time."""
        exchange, now = memory.exchanges[recipient], trio.current_time()
        if now - exchange.attempted_at >= QUIET_SECONDS:
            exchange.round_trips, exchange.is_stopped = 0, False
        exchange.attempted_at = now
        return exchange
