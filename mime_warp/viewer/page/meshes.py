"""Meshes as a browser wants them."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from mime_warp.arrays import Floats, Ints
from mime_warp.exporters.palette import Color
from mime_warp.geometry.topology import area_vectors

CREASE = np.radians(38.0)  # faces that meet at more than this are not shaded as one


def creased(vertices: Floats, triangles: Ints) -> tuple[Ints, Ints]:
    """The mesh cut along its creases, since a browser smooths across every shared vertex.

    Returns the original of each new vertex, and the new triangles.
    """
    normals = area_vectors(vertices, triangles)
    normals = normals / np.maximum(np.linalg.norm(normals, axis=1, keepdims=True), np.finfo(float).tiny)
    corners = np.arange(triangles.size).reshape(-1, 3)
    sides, ends = np.stack([corners, np.roll(corners, -1, axis=1)], axis=2).reshape(-1, 2), triangles.ravel()
    sides = np.take_along_axis(sides, np.argsort(ends[sides], axis=1), axis=1)
    sides = sides[np.lexsort(ends[sides].T)]
    first, second = sides[:-1], sides[1:]
    is_smooth = np.vecdot(normals[first[:, 0] // 3], normals[second[:, 0] // 3]) > np.cos(CREASE)
    joined = is_smooth & (ends[first] == ends[second]).all(axis=1)
    pairs = first[joined].ravel(), second[joined].ravel()
    count, groups = connected_components(coo_array((np.ones(len(pairs[0])), pairs), (len(ends),) * 2), False)
    originals = np.empty(count, np.int64)
    originals[groups] = ends
    return originals, groups.reshape(-1, 3)


def as_bytes(colors: Floats) -> Ints:
    return np.round(255.0 * np.clip(colors, 0.0, 1.0)).astype(np.int64)


def css_color(color: Color) -> str:
    return "#{:02x}{:02x}{:02x}".format(*as_bytes(np.array(color)))


def instance_colors(colors: Floats) -> Ints:
    """viser takes a mesh's colour as sRGB, but an instance's as linear."""
    return as_bytes(np.clip(colors, 0.0, 1.0) ** 2.2)
