"""Decision trees as flat arrays, walked without the library that grew them."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from photoz.core.compiled import kernel
from photoz.core.errors import require

TOGETHER = 8  # galaxies that walk a tree in step, so that their memory reads overlap
STRIDE = 3  # the steps that they take between looks at whether all have arrived


class Nodes(NamedTuple):
    """One tree as a library gives it. Node 0 is the root, and a leaf's `left` is negative."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray


@dataclass(frozen=True, eq=False)
class Trees:
    """Any number of trees, with an entry in each array for every node of them all.

    A galaxy goes from a node to its `child`, or to the node after that one if its input `feature`
    is above `threshold`. A leaf is its own child, with an infinite threshold. Every method takes
    float32 inputs, (galaxies, columns).

    Attributes:
        roots: The first node of each tree.
        child: The first of each node's two children.
        feature: The column that each node tests.
        threshold: What it tests that against.
        value: What a leaf gives: a number, or a row of them.
    """

    roots: np.ndarray
    child: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    value: np.ndarray

    @classmethod
    def flatten(cls, trees: Iterable[Nodes]) -> Self:
        """Join trees, in each of which parents must come before their children."""
        roots, parts = [0], []
        for tree in trees:
            inner = np.flatnonzero(tree.left >= 0)
            order = np.r_[0, np.column_stack([tree.left[inner], tree.right[inner]]).ravel()]
            leaf = tree.left[order] < 0
            child = np.argsort(order)[np.where(leaf, order, tree.left[order])] + roots[-1]
            threshold = np.where(leaf, np.inf, _round_down(tree.threshold[order]))
            parts.append(
                (child, np.where(leaf, 0, tree.feature[order]), threshold, tree.value[order])
            )
            roots.append(roots[-1] + len(order))
        kinds = np.uint32, np.uint16, np.float32, np.float32
        arrays = (
            np.concatenate(p).astype(k)
            for p, k in zip(zip(*parts, strict=True), kinds, strict=True)
        )
        return cls(np.array(roots[:-1], np.uint32), *arrays)

    def leaves(self, inputs: np.ndarray) -> np.ndarray:
        """The node in which each galaxy ends, (trees, galaxies)."""
        leaves = np.empty((len(self.roots), len(inputs)), np.uint32)
        _walk(self.roots, self.child, self.feature, self.threshold, inputs, leaves)
        return leaves

    def total(self, inputs: np.ndarray) -> np.ndarray:
        """The sum of each galaxy's leaves' values, (galaxies,)."""
        total = np.zeros(len(inputs), np.float32)
        _add_values(self.value, self.leaves(inputs), total)
        return total

    def gather(self, inputs: np.ndarray) -> np.ndarray:
        """The rows of values of each galaxy's leaves, end to end: (galaxies, trees * values)."""
        values = np.empty((len(inputs), len(self.roots), self.value.shape[1]), np.float32)
        _copy_values(self.value, self.leaves(inputs), values)
        return values.reshape(len(inputs), -1)

    def check(self, columns: int) -> None:
        """Raise InputError unless every walk ends in a leaf, and reads only so many columns."""
        nodes = np.arange(len(self.child))
        require(self.child.shape == self.feature.shape == self.threshold.shape, "a tree")
        require(self.roots.dtype == self.child.dtype == np.uint32, "a tree")
        require(self.feature.dtype == np.uint16 and self.feature.max() < columns, "a tree")
        require(self.roots.max() < len(nodes) == len(self.value), "a tree")
        onward = (self.child > nodes) & (self.child < len(nodes) - 1)
        require(np.where(self.threshold == np.inf, self.child == nodes, onward).all(), "a tree")


def _round_down(values: np.ndarray) -> np.ndarray:
    """The float32 that splits float32 inputs as the float64 threshold did."""
    rounded = values.astype(np.float32)
    return np.where(rounded > values, np.nextafter(rounded, np.float32(-np.inf)), rounded)


@kernel
def _walk(
    roots: np.ndarray,
    child: np.ndarray,
    feature: np.ndarray,
    threshold: np.ndarray,
    inputs: np.ndarray,
    leaves: np.ndarray,
) -> None:
    """Fill `leaves`, (trees, galaxies), by stepping until no galaxy of a group moves."""
    nodes, last = np.empty(TOGETHER, np.uint32), np.uint64(len(inputs) - 1)
    for tree in range(len(roots)):
        for start in range(0, len(inputs), TOGETHER):
            for at in range(TOGETHER):
                nodes[at] = roots[tree]
            moved = True
            while moved:
                for _ in range(STRIDE):
                    moved = False
                    for at in range(TOGETHER):
                        node, row = nodes[at], min(np.uint64(start + at), last)
                        above = inputs[row, feature[node]] > threshold[node]
                        nodes[at] = child[node] + np.uint32(above)
                        moved |= nodes[at] != node
            for at in range(min(TOGETHER, len(inputs) - start)):
                leaves[tree, start + at] = nodes[at]


@kernel
def _add_values(value: np.ndarray, leaves: np.ndarray, total: np.ndarray) -> None:
    for tree in range(len(leaves)):
        for row in range(len(total)):
            total[row] += value[leaves[tree, row]]


@kernel
def _copy_values(value: np.ndarray, leaves: np.ndarray, values: np.ndarray) -> None:
    for tree in range(len(leaves)):
        for at in range(value.shape[1]):
            for row in range(len(values)):
                values[row, tree, at] = value[leaves[tree, row], at]
