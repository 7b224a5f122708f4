"""Evenly spread directions: the vertices of an icosahedron whose faces are subdivided."""

from functools import cache
from itertools import product

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.poses import unit

GOLDEN = (1.0 + 5.0**0.5) / 2.0


@cache
def geodesic(divisions: int) -> tuple[Floats, Ints]:
    """The 10 `divisions`^2 + 2 unit vectors, and the outward triangles between them."""
    corners = np.array([np.roll([0.0, a, b * GOLDEN], k) for a, b, k in product((1, -1), (1, -1), range(3))])
    weights = [each for each in product(range(divisions + 1), repeat=3) if sum(each) == divisions]
    points = unit(np.array(weights) @ corners[_hull(corners)]).reshape(-1, 3)
    points = points[np.unique(points.round(9) + 0.0, axis=0, return_index=True)[1]]
    return points, _hull(points)


def rings_of(triangles: Ints) -> Ints:
    """(vertices, 6): each one's neighbours, anticlockwise. One that has five ends with -1."""
    after = {(a, b): c for each in triangles for a, b, c in (np.roll(each, k) for k in range(3))}
    rings = np.full((triangles.max() + 1, 6), -1)
    for vertex, first in dict(after.keys()).items():
        ring = [first]
        while (following := after[vertex, ring[-1]]) != first:
            ring.append(following)
        rings[vertex, : len(ring)] = ring
    return rings


def _hull(points: Floats) -> Ints:
    from scipy.spatial import ConvexHull

    triangles = ConvexHull(points).simplices
    return np.where(np.linalg.det(points[triangles])[:, None] > 0.0, triangles, triangles[:, ::-1])
