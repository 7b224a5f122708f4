"""Slightly smaller copies of solids, between which surfaces that touch have a normal."""

from weakref import WeakKeyDictionary

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.poses import unit
from mime_warp.geometry.topology import area_vectors
from mime_warp.model.shapes import Surface

MOST_OF_THICKNESS = 0.4
_KNOWN: WeakKeyDictionary[Surface, dict[float, Surface]] = WeakKeyDictionary()  # each needs a BVH


def shrunken(surface: Surface, depth: float) -> tuple[Surface, float]:
    """The surface moved inward, and by how far: `depth` in m, or less if it is thin or no solid."""
    if not (depth and surface.volume):
        return surface, 0.0
    depth, known = min(depth, MOST_OF_THICKNESS * surface.thickness), _KNOWN.setdefault(surface, {})
    if depth not in known:
        known[depth] = Surface(surface.vertices - depth * _steps(surface), surface.triangles, surface.volume)
    return known[depth], depth


def _steps(surface: Surface) -> Floats:
    """(n, 3): takes each vertex 1 m above the planes of the triangles around it, by least squares."""
    areas = area_vectors(surface.vertices, surface.triangles)
    solid = np.linalg.norm(areas, axis=1) > 1e-12 * surface.area
    normals, corners = unit(areas[solid]), surface.triangles[solid]
    spread, pull = np.zeros((len(surface.vertices), 3, 3)), np.zeros((len(surface.vertices), 3))
    np.add.at(spread, corners, (normals[:, :, None] * normals[:, None])[:, None])
    np.add.at(pull, corners, normals[:, None])
    steps = (np.linalg.pinv(spread, rcond=1e-3, hermitian=True) @ pull[..., None])[..., 0]
    lengths = np.linalg.norm(steps, axis=1, keepdims=True)
    return np.asarray(steps / np.maximum(lengths / 4.0, 1.0))  # or a sharp tip would go far
