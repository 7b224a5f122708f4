"""Closest points and intersections of many pairs of features at once, on the host. Lengths are in m."""

import numpy as np

from mime_warp.arrays import Bools, Floats


def along(offset: Floats, edge: Floats) -> Floats:
    """The fraction of each `edge` at which it comes nearest to a point at `offset` from its start."""
    return np.clip(np.vecdot(offset, edge) / np.maximum(np.vecdot(edge, edge), 1e-300), 0.0, 1.0)


def _best(points: Floats, candidates: list[Floats]) -> Floats:
    weights = np.stack([np.stack(np.broadcast_arrays(*candidate), axis=1) for candidate in candidates])
    between = np.einsum("ckv,kvx->ckx", weights, points - points[:, :1])
    return weights[np.vecdot(between, between).argmin(axis=0), np.arange(len(points))]


def vertex_triangle(points: Floats) -> Floats:
    """(k, 4) weights of `points` (k, 4, 3), whose weighted sum leads from the triangle to the vertex.

    The vertex is first, and the sum starts at the triangle's closest point.
    """
    p, a, b, c = points.transpose(1, 0, 2)
    normal = np.cross(b - a, c - a)
    areas = np.array([np.vecdot(np.cross(u - p, v - p), normal) for u, v in ((b, c), (c, a), (a, b))])
    inside = (areas >= 0.0).all(axis=0) & (areas.sum(axis=0) > 0.0)
    areas = np.where(inside, areas, [[1.0], [0.0], [0.0]])
    s, t, u = along(p - a, b - a), along(p - b, c - b), along(p - c, a - c)
    face = (1.0, *(-areas / areas.sum(axis=0)))
    return _best(points, [face, (1.0, s - 1, -s, 0.0), (1.0, 0.0, t - 1, -t), (1.0, -u, 0.0, u - 1)])  # type: ignore[list-item]


def edge_edge(points: Floats) -> Floats:
    """As `vertex_triangle`, from the edge of the last two points to that of the first two."""
    a, b, c, d = points.transpose(1, 0, 2)
    normal = np.cross(b - a, d - c)
    s = np.clip(
        np.vecdot(np.cross(c - a, d - c), normal) / np.maximum(np.vecdot(normal, normal), 1e-300), 0, 1
    )
    t = along(a + s[:, None] * (b - a) - c, d - c)
    s = along(c + t[:, None] * (d - c) - a, b - a)
    return np.stack([1.0 - s, s, t - 1.0, -t], axis=1)


def pierces(ends: Floats, corners: Floats) -> tuple[Bools, Floats]:
    """Whether each edge (k, 2, 3) passes through its triangle (k, 3, 3), and where it meets the plane."""
    p, q = ends.transpose(1, 0, 2)
    a, b, c = corners.transpose(1, 0, 2)
    normal = np.cross(b - a, c - a)
    near, far = np.vecdot(p - a, normal), np.vecdot(q - a, normal)
    # The heights of an edge that lies in the triangle's plane are only rounding errors, of either sign.
    noise = (
        1e-13
        * np.linalg.norm(normal, axis=1)
        * np.abs(np.concatenate([ends, corners], axis=1)).max(axis=(1, 2))
    )
    crosses = (np.minimum(near, far) < -noise) & (np.maximum(near, far) > noise)
    point = p + (near / np.where(crosses, near - far, 1.0))[:, None] * (q - p)
    for u, v in ((a, b), (b, c), (c, a)):
        crosses &= np.vecdot(np.cross(v - u, point - u), normal) >= 0.0
    return crosses, point
