"""Triangle meshes, as rays are cast at them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mime_warp.arrays import Floats, Ints
from mime_warp.backend.memory import records
from mime_warp.geometry.ray_bvh import build_ray_bvh
from mime_warp.kernels.sensors.scenery import LEAF_BITS, PADDING, RayNode

LEAF_SIZE = 4


@dataclass(frozen=True, eq=False)
class RayMesh:
    center: Floats  # (3,) m, of its box
    half_size: Floats  # (3,) m
    vertices: Floats  # (n, 3) m, about `center`
    triangles: Ints  # (m, 4): three vertices, and the number of the part that it came from
    radii: Floats  # (m,) m: zero but for the segments of a rod
    nodes: NDArray[Any]  # records of `RayNode`
    levels: list[Ints]  # of those, from the root down


# By their contents, since a robot's links often share a mesh, and `sim.set` lays a scene out again.
_KNOWN: WeakValueDictionary[bytes, RayMesh] = WeakValueDictionary()


def ray_mesh(parts: Sequence[tuple[Floats, Ints]], radii: ArrayLike = 0.0) -> RayMesh:
    """One mesh of several `parts`, each of vertices and triangles. `radii` are those of a rod's segments."""
    firsts = np.cumsum([0, *(len(points) for points, _ in parts)])
    vertices = np.concatenate([points for points, _ in parts])
    triangles = np.concatenate(
        [np.column_stack([own + firsts[k], np.full(len(own), k)]) for k, (_, own) in enumerate(parts)]
    )
    radii = np.full(len(triangles), radii, float)
    key = hashlib.sha256(vertices.tobytes() + triangles.tobytes() + radii.tobytes()).digest()
    if (mesh := _KNOWN.get(key)) is None:
        mesh = _KNOWN[key] = _built(vertices, triangles, radii)
    return mesh


def _built(vertices: Floats, triangles: Ints, radii: Floats) -> RayMesh:
    corners = vertices[triangles[:, :3]]
    lows, highs = corners.min(axis=1) - radii[:, None], corners.max(axis=1) + radii[:, None]
    center, size = 0.5 * (lows.min(axis=0) + highs.max(axis=0)), highs.max(axis=0) - lows.min(axis=0)
    padding = PADDING * np.linalg.norm(size)
    bvh = build_ray_bvh(lows - center - padding, highs - center + padding, LEAF_SIZE)
    bounds = np.concatenate([bvh.lows, bvh.highs], axis=1)
    children = np.where(bvh.children < 0, -1 - (bvh.firsts << LEAF_BITS | bvh.counts - 1), bvh.children)
    nodes = records(
        RayNode, len(bounds), children=children, **dict(zip("xyz", bounds.T.swapaxes(1, 2), strict=True))
    )
    ordered = triangles[bvh.order], radii[bvh.order]
    return RayMesh(center, 0.5 * size + padding, vertices - center, *ordered, nodes, bvh.levels)
