"""The rule by which mail for a box reaches its members.

It imports nothing heavy, since delivery from outside the server uses it too.
"""

from collections.abc import Callable, Iterable
from typing import TypeVar

Member = TypeVar("Member")  # a Box in the server, and a box's name outside it


def with_members(
    addressed: Iterable[Member],
    members_of: Callable[[Member], set[Member]],
    sender: Member | None = None,
) -> list[Member]:
    """List the addressed boxes and, once each, their members but the sender, at any depth."""
    found = dict.fromkeys(addressed)
    pending = list(found)
    while pending:
        for member in sorted(members_of(pending.pop()) - found.keys(), key=str):
            if member != sender:
                found[member] = None
                pending.append(member)
    return list(found)
