"""Inodes that say what they stand for.

A listing of a million messages leaves a million inodes with the kernel. So that they cost no
memory here, a node that depends on one row alone is numbered by its kind and the row's seq.
"""

import zlib
from enum import IntEnum

NUMBERED = 1 << 62  # set in every such inode; below it come the kind and then the seq
_SEQ_BITS = 36
_KIND_BITS = 26
_FOLDER_BIT = 8  # set in every folder's kind, so that none equals a member of Kind


class Kind(IntEnum):
    """Which of a row's nodes an inode stands for.

    Any other value is a message's file in some folder; see `folder_kind`.
    """

    THREAD = 1
    BY_ID = 2
    MESSAGE = 3
    RAW = 4
    PARTS = 5
    REPLIES = 6


def number(kind: int, seq: int = 0) -> int:
    """Return the inode for this kind of node and this row."""
    return NUMBERED | kind << _SEQ_BITS | seq


def kind_and_seq(inode: int) -> tuple[int, int]:
    return divmod(inode ^ NUMBERED, 1 << _SEQ_BITS)


def folder_kind(label: str) -> int:
    """Return the kind for the message files in the folder with this label.

    A message needs an inode of its own in each folder, or `mv` and `tar` see one file.
    """
    return zlib.crc32(label.encode(errors="replace")) % (1 << _KIND_BITS) | _FOLDER_BIT
