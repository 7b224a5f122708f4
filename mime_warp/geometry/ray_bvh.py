"""Bounding volume hierarchies for rays, split by the surface area heuristic (MacDonald and Booth 1990)."""

from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints

UNBALANCED_LEVELS = 22  # below these each node is halved, which bounds the depth


class RayBvh(NamedTuple):
    """Its inner nodes, level by level from the root. Each has two children."""

    order: Ints  # (items,) so that those of each child are consecutive
    children: Ints  # (nodes, 2); -1 for a leaf
    firsts: Ints  # (nodes, 2): each child's first place in `order`
    counts: Ints  # (nodes, 2): its items
    lows: Floats  # (nodes, 2, 3)
    highs: Floats
    levels: list[Ints]  # the nodes at each depth


def build_ray_bvh(lows: Floats, highs: Floats, leaf_size: int) -> RayBvh:
    """Over boxes (items, 3). A lone item is both children of the root."""
    order, boxes, centers = np.arange(len(lows)), np.hstack([-lows, highs]), lows + highs
    if len(order) == 1:
        pair = np.zeros((1, 2), np.int64)
        return RayBvh(order, pair - 1, pair, pair + 1, lows[pair], highs[pair], [pair[0, :1]])
    first, count = np.array([0]), np.array([len(order)])
    levels: list[Ints] = []
    rows, nodes = [], 0
    while len(first):
        starts, node = np.cumsum(count) - count, np.repeat(np.arange(len(count)), count)
        places = np.arange(len(node)) + (first - starts)[node]
        items = order[places]
        order[places] = items = items[_along_widest_axis(centers[items], starts, node)]
        left = count // 2
        if len(levels) < UNBALANCED_LEVELS:
            left = _cheapest_splits(boxes[items], starts, count, node)
        bounds = np.maximum.reduceat(boxes[items], np.column_stack([starts, starts + left]).ravel())
        firsts, counts = np.column_stack([first, first + left]), np.column_stack([left, count - left])
        levels.append(nodes + np.arange(len(first)))
        nodes, is_inner = nodes + len(first), counts > leaf_size
        children = np.where(is_inner, nodes + np.cumsum(is_inner).reshape(-1, 2) - 1, -1)
        rows.append((children, firsts, counts, bounds.reshape(-1, 2, 6)))
        first, count = firsts[is_inner], counts[is_inner]
    children, firsts, counts, bounds = map(np.concatenate, zip(*rows, strict=True))
    return RayBvh(order, children, firsts, counts, -bounds[..., :3], bounds[..., 3:], levels)


def _along_widest_axis(points: Floats, starts: Ints, node: Ints) -> Ints:
    """What sorts the points of each node along the axis on which they spread most."""
    low = np.minimum.reduceat(points, starts)
    spread = np.maximum.reduceat(points, starts) - low
    axis = spread.argmax(axis=1)[node]
    along = (points[np.arange(len(node)), axis] - low[node, axis]) / np.maximum(spread[node, axis], 1e-300)
    return np.argsort(node + 0.5 * along)


def _cheapest_splits(boxes: Floats, starts: Ints, count: Ints, node: Ints) -> Ints:
    """How many items go to each node's first child. `boxes` hold minus the lows, and then the highs."""
    rank, size = np.arange(len(node)) - starts[node] + 1, count[node]
    # Each node is lifted above those before it, so that one running maximum serves them all.
    lift = (2.0 * np.ptp(boxes, axis=0).max()) * node[:, None]
    before = np.maximum.accumulate(boxes + lift) - lift
    after = np.maximum.accumulate((boxes - lift)[::-1])[::-1] + lift
    costs = _areas(before) * rank + np.roll(_areas(after), -1) * (size - rank)
    costs *= 1.0 + 1e-3 * np.abs(rank / size - 0.5)  # among equals, the middle
    costs[rank == size] = np.inf
    is_best = costs == np.minimum.reduceat(costs, starts)[node]
    return np.asarray(np.minimum.reduceat(np.where(is_best, rank, size), starts))


def _areas(boxes: Floats) -> Floats:
    x, y, z = (boxes[:, :3] + boxes[:, 3:]).T
    return np.asarray(x * y + y * z + z * x)
