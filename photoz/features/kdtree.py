"""Exact nearest neighbours, from a k-d tree flattened to 32 branches a node.

A node's 32 boxes, or a leaf's 32 points, are measured in a few vector instructions, and there are
far fewer unpredictable branches than in a binary tree.
"""

from typing import NamedTuple

import numpy as np

from photoz.core.compiled import kernel, single
from photoz.core.vectors import LANES, at_most, first_lane, load, lowest, maximum, repeat, store

SPLITS_A_NODE = LANES.bit_length() - 1
FAR = 1e15  # where unused boxes and points lie


class Tree(NamedTuple):
    """Nodes are numbered level by level, leaves last. Only the root may have fewer branches."""

    boxes: np.ndarray  # (inner nodes, lower or upper corner, dimensions, LANES)
    points: np.ndarray  # (leaves, dimensions, LANES)
    rows: np.ndarray  # (leaves, LANES)
    root_branches: int


def build_tree(points: np.ndarray) -> Tree:
    """Index finite points, (count, dimensions), by halving them along their widest axis."""
    count, dimensions = points.shape
    splits = max(1, ((count - 1) // LANES).bit_length())
    leaves, filled = 2**splits, -(-count // 2**splits)
    # Repeating a few points makes every split even. The repeats are hidden afterwards.
    order = np.arange(leaves * filled)[None]
    axes = np.ascontiguousarray(points[order[0] % count].T, np.float32)
    values, boxes = axes[:, None], []
    for remaining in reversed(range(splits)):
        widest = values[values.var(2).argmax(0), np.arange(len(order))]
        halves = widest.argpartition(order.shape[1] // 2, axis=1)
        order = np.take_along_axis(order, halves, 1).reshape(2 * len(order), -1)
        values = axes.take(order, axis=1)
        if remaining % SPLITS_A_NODE == 0:
            corners = np.stack([values.min(2), values.max(2)])
            corners = corners.reshape(2, dimensions, -1, min(LANES, len(order)))
            boxes.append(_widened(corners.transpose(2, 0, 1, 3), FAR))
    stored = _widened(np.where(order < count, values, single(FAR)).transpose(1, 0, 2), FAR)
    rows = _widened((order % count).astype(np.int32), 0)
    return Tree(np.concatenate(boxes), stored, rows, 2 ** ((splits - 1) % SPLITS_A_NODE + 1))


def _widened(values: np.ndarray, filler: float) -> np.ndarray:
    """An array whose last axis is filled up to LANES."""
    wide = np.full((*values.shape[:-1], LANES), filler, values.dtype)
    wide[..., : values.shape[-1]] = values
    return wide


def nearest(
    tree: Tree, queries: np.ndarray, count: int, enough: float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Find each query's nearest points, by Euclidean distance.

    Args:
        tree: The points.
        queries: Finite positions, (queries, dimensions).
        count: How many to find, at most as many as there are.
        enough: A search stops once it has so many within this distance, even if others are nearer.

    Returns:
        Their distances and their rows, each (queries, count), nearest first.
    """
    distances = np.empty((len(queries), count), np.float32)
    rows = np.empty((len(queries), count), np.int32)
    _search(*tree, np.ascontiguousarray(queries, np.float32), single(enough**2), distances, rows)
    return distances, rows


@kernel
def _search(
    boxes: np.ndarray,
    points: np.ndarray,
    point_rows: np.ndarray,
    root_branches: int,
    queries: np.ndarray,
    enough: float,
    distances: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Walk the tree depth first, nearest box first, past any box beyond the worst point kept."""
    count, dimensions = rows.shape[1], queries.shape[1]
    # Positive floats order as their bits do, so a squared distance and a row share one integer
    # key. The keys run from worst to best: inserting one is then a loop with no branch.
    keys = np.zeros(count + 1, np.int64)
    gaps, first_branch = np.empty((8, LANES), np.float32), np.empty(8, np.int64)
    squares = np.empty(LANES, np.float32)
    for at in range(len(queries)):
        bound = single(FAR * FAR / 4)
        for place in range(count):
            keys[place] = np.int64(bound.view(np.int32)) << 32
        node, depth = 0, -1
        while node >= 0 and bound >= enough:
            total = repeat(0)
            if node < len(boxes):
                for axis in range(dimensions):
                    value = repeat(queries[at, axis])
                    below = load(boxes, (node, 0, axis, 0)) - value
                    above = value - load(boxes, (node, 1, axis, 0))
                    gap = maximum(maximum(below, above), repeat(0))
                    total = total + gap * gap
                depth += 1
                first_branch[depth] = max(1, 1 + root_branches + LANES * (node - 1))
                store(gaps, (depth, 0), total)
            else:
                leaf = node - len(boxes)
                for axis in range(dimensions):
                    gap = load(points, (leaf, axis, 0)) - repeat(queries[at, axis])
                    total = total + gap * gap
                store(squares, (0,), total)
                close = at_most(total, repeat(min(bound, lowest(total)) if count == 1 else bound))
                while close:
                    lane, close = first_lane(close), close & (close - 1)
                    key = np.int64(single(squares[lane]).view(np.int32)) << 32
                    key |= point_rows[leaf, lane]
                    for place in range(count):
                        keys[place] = min(keys[place], max(key, keys[place + 1]))
                bound = np.int32(keys[0] >> 32).view(np.float32)
            node = -1
            while depth >= 0 and node < 0:
                branches = load(gaps, (depth, 0))
                if at_most(branches, repeat(bound)):
                    lane = first_lane(at_most(branches, repeat(lowest(branches))))
                    node, gaps[depth, lane] = first_branch[depth] + lane, np.inf
                else:
                    depth -= 1
        for place in range(count):
            key = keys[np.uint64(count - 1 - place)]
            distances[at, place] = np.sqrt(np.int32(key >> 32).view(np.float32))
            rows[at, place] = key & 0xFFFFFFFF
