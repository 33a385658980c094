"""How a lower layer tells a higher one what happened, without importing it.

An event is a small dataclass, defined beside the code that publishes it. Every subscription is
made in `daemon/subscriptions.py`.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

Event = TypeVar("Event")


class EventBus:
    """Calls the subscribers to an event's type, at once and in the order of subscription."""

    def __init__(self) -> None:
        self._subscribers: dict[type, list[Callable[[Any], None]]] = defaultdict(list)

    def subscribe(self, kind: type[Event], *subscribers: Callable[[Event], None]) -> None:
        self._subscribers[kind].extend(subscribers)

    def publish(self, event: object) -> None:
        for subscriber in self._subscribers[type(event)]:
            subscriber(event)
