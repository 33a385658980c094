"""A lookup of boxes that loads each when it is first asked for."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from memoryfs.boxes.box import Box

Key = TypeVar("Key")


class OnDemand(Mapping[Key, Box]):
    """Maps each of `keys` to its box. Counting, listing and testing keys load nothing."""

    def __init__(self, keys: Mapping[Key, Any], load: Callable[[Key], Box]) -> None:
        self._keys = keys
        self._load = load

    def __getitem__(self, key: Key) -> Box:
        return self._load(key)

    def __contains__(self, key: object) -> bool:
        return key in self._keys

    def __iter__(self) -> Iterator[Key]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)
