"""The table from inode numbers to nodes."""

import errno
from collections import Counter
from itertools import count

import pyfuse3

from memoryfs.base.refusal import Refusal
from memoryfs.tree.inode_numbers import NUMBERED
from memoryfs.tree.node import Node
from memoryfs.tree.root import Root


class Inodes:
    """Gives nodes their inode numbers, and keeps each node while the kernel may ask for it.

    Nodes that are numbered by their row are not kept; the root makes them again on demand.
    """

    def __init__(self, root: Root) -> None:
        self._root = root
        root.inode = pyfuse3.ROOT_INODE
        self._nodes: dict[int, Node] = {root.inode: root}
        self._lookups: Counter[int] = Counter()
        self._numbers = count(root.inode + 1)
        self._used: set[int] = set()  # transient nodes looked up since the last trim
        self._resting: set[int] = set()  # those that the next trim drops, unless used or open

    def __getitem__(self, inode: int) -> Node:
        if node := self._nodes.get(inode):
            return node
        if inode & NUMBERED:
            return self._root.numbered(inode)
        raise Refusal(errno.ESTALE)

    def number(self, node: Node) -> int:
        """Return the node's inode, giving it one if it has none."""
        if not node.inode:
            node.inode = next(self._numbers)
        return node.inode

    def looked_up(self, node: Node) -> None:
        """Count one more reference that the kernel holds to this node."""
        inode = node.inode
        if inode < NUMBERED:
            self._nodes[inode] = node
            self._lookups[inode] += 1
            if node.is_transient:
                self._used.add(inode)

    def forget(self, inode: int, lookups: int) -> None:
        """Take back the kernel's references, and drop the node at the last.

        Transient nodes are left to `trim`.
        """
        if inode in self._lookups:
            self._lookups[inode] -= lookups
            if self._lookups[inode] <= 0 and not self._nodes[inode].is_transient:
                del self._nodes[inode], self._lookups[inode]

    def trim(self, open_inodes: set[int]) -> None:
        """Drop the transient nodes that are not open and were not looked up since the last trim.

        The kernel may keep such a name for days, but looks it up again before using it.
        """
        for inode in self._resting - self._used - open_inodes:
            del self._nodes[inode], self._lookups[inode]
        self._resting, self._used = self._used | (self._resting & open_inodes), set()
