"""Which node each inode stands for, and for how long the kernel needs that known."""

import errno
from collections import Counter
from itertools import count

import pyfuse3

from memoryfs.base.refusal import Refusal
from memoryfs.tree.inode_numbers import NUMBERED
from memoryfs.tree.node import Node
from memoryfs.tree.root import Root


class Inodes:
    def __init__(self, root: Root) -> None:
        self._root = root
        root.inode = pyfuse3.ROOT_INODE
        self._nodes: dict[int, Node] = {root.inode: root}
        self._lookups: Counter[int] = Counter()
        self._numbers = count(root.inode + 1)
        self._used: set[int] = set()  # transient nodes, since the last trim
        self._resting: set[int] = set()

    def __getitem__(self, inode: int) -> Node:
        if node := self._nodes.get(inode):
            return node
        if inode & NUMBERED:
            return self._root.numbered(inode)
        raise Refusal(errno.ESTALE)

    def number(self, node: Node) -> int:
        if not node.inode:
            node.inode = next(self._numbers)
        return node.inode

    def looked_up(self, node: Node) -> None:
        inode = node.inode
        if inode < NUMBERED:
            self._nodes[inode] = node
            self._lookups[inode] += 1
            if node.is_transient:
                self._used.add(inode)

    def forget(self, inode: int, lookups: int) -> None:
        if inode in self._lookups:
            self._lookups[inode] -= lookups
            if self._lookups[inode] <= 0 and not self._nodes[inode].is_transient:
                del self._nodes[inode], self._lookups[inode]

    def trim(self, open_inodes: set[int]) -> None:
        """Drop transient nodes that rest. The kernel may keep a name for days, but asks again."""
        for inode in self._resting - self._used - open_inodes:
            del self._nodes[inode], self._lookups[inode]
        self._resting, self._used = self._used | (self._resting & open_inodes), set()
