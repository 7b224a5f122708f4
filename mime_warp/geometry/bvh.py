"""Balanced bounding volume hierarchies (BVHs), stored depth first so that a query needs no stack."""

from dataclasses import dataclass

import numpy as np

from mime_warp.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Bvh:
    """A BVH node's first child follows it directly, and its second child follows the first one's subtree."""

    skips: Ints  # (2n - 1,) for each BVH node, the first node after its subtree
    items: Ints  # (2n - 1,) at the leaves; -1 elsewhere
    levels: list[Ints]  # the inner nodes at each depth, from the root down
    lows: Floats  # (2n - 1, 3)
    highs: Floats


def subtrees(bvh: Bvh, most: int) -> Ints:
    """The roots of the largest subtrees that have at `most` so many items, in order."""
    sizes = (bvh.skips - np.arange(len(bvh.skips)) + 1) // 2
    split = np.flatnonzero(sizes > most)
    tops = np.sort(np.concatenate([[0], split + 1, bvh.skips[split + 1]]))
    return np.asarray(tops[sizes[tops] <= most])


def build_bvh(lows: Floats, highs: Floats) -> Bvh:
    """Over n boxes. Each BVH node halves its items along the axis on which their centres spread most."""
    count = len(lows)
    centers = lows + highs
    order = np.arange(count)
    skips, firsts = np.empty(2 * count - 1, np.int64), np.empty(2 * count - 1, np.int64)
    levels = []
    bvh_node, first, size = np.array([0]), np.array([0]), np.array([count])
    while True:
        skips[bvh_node], firsts[bvh_node] = bvh_node + 2 * size - 1, first
        bvh_node, first, size = bvh_node[size > 1], first[size > 1], size[size > 1]
        if not len(bvh_node):
            break
        levels.append(bvh_node)
        starts = np.cumsum(size) - size
        group = np.repeat(np.arange(len(size)), size)
        places = np.arange(size.sum()) + (first - starts)[group]
        points = centers[order[places]]
        low = np.minimum.reduceat(points, starts)
        spread = np.maximum.reduceat(points, starts) - low
        axis = spread.argmax(axis=1)[group]
        fraction = (points[np.arange(len(points)), axis] - low[group, axis]) / np.maximum(
            spread[group, axis], 1e-300
        )
        order[places] = order[places][np.argsort(group + 0.5 * fraction, kind="stable")]
        half = size // 2
        bvh_node = np.concatenate([bvh_node + 1, bvh_node + 2 * half])
        first, size = np.concatenate([first, first + half]), np.concatenate([half, size - half])
    items = np.where(skips == np.arange(len(skips)) + 1, order[firsts], -1)
    bvh = Bvh(skips, items, levels, lows[items], highs[items])
    for parents in reversed(levels):
        bvh.lows[parents] = np.minimum(bvh.lows[parents + 1], bvh.lows[skips[parents + 1]])
        bvh.highs[parents] = np.maximum(bvh.highs[parents + 1], bvh.highs[skips[parents + 1]])
    return bvh


def triangle_bvh(vertices: Floats, triangles: Ints) -> Bvh:
    corners = vertices[triangles]
    return build_bvh(corners.min(axis=1), corners.max(axis=1))


def overlapping(bvh: Bvh, lows: Floats, highs: Floats) -> tuple[Ints, Ints]:
    """Every pair of one of these boxes and an item of `bvh` that overlap, as two arrays of indices."""
    query, bvh_node = np.arange(len(lows)), np.zeros(len(lows), np.int64)
    queries, items = [query[:0]], [query[:0]]
    while len(query):
        meets = ((lows[query] <= bvh.highs[bvh_node]) & (highs[query] >= bvh.lows[bvh_node])).all(axis=1)
        query, bvh_node = query[meets], bvh_node[meets]
        leaf = bvh.items[bvh_node] >= 0
        queries.append(query[leaf])
        items.append(bvh.items[bvh_node[leaf]])
        query, left = np.tile(query[~leaf], 2), bvh_node[~leaf] + 1
        bvh_node = np.concatenate([left, bvh.skips[left]])
    return np.concatenate(queries), np.concatenate(items)
