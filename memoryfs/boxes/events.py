"""The events that are published when a box's members or role change."""

from dataclasses import dataclass

from memoryfs.boxes.box import Box


@dataclass(frozen=True)
class MemberJoined:
    """Event: `member` now gets a copy of the mail of `group`."""

    group: Box
    member: Box


@dataclass(frozen=True)
class OperatorAddressed:
    """Event: the operator's box has been named, and must be made."""


@dataclass(frozen=True)
class GroupGotReader:
    """Event: a box with members now reads for itself, so they are only subscribers."""

    box: Box


@dataclass(frozen=True)
class LeftBehind:
    """Event: the session for which this box was made has ended."""

    box: Box


@dataclass(frozen=True)
class Resumed:
    """Event: a box that was left behind is in use again."""

    box: Box
