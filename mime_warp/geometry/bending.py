"""The bending energy of a triangle mesh, as a quadratic form in its dihedral angles.

A triangle's curvature tensor comes from the angles at its three sides, as in Onate and Zarate's basic shell
triangle. So a plate's stiffness is the same in all directions, and includes the effect of Poisson's ratio.
"""

from typing import Any, NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.geometry.topology import area_vectors, edge_numbers, sides


class Bending(NamedTuple):
    hinges: Ints  # (k, 4) bending stencils: the two ends of an edge, and the two vertices opposite it
    angles: Floats  # (k,) rad at rest
    form: Any  # (k, k), sparse, for a bending stiffness of 1 N m
    sides: Ints  # (m, 3): the stencil at each side of each triangle, or -1
    moments: Floats  # (m, 3, 3): those across a triangle's sides for its angles, times the root of its area


def bending_of(vertices: Floats, triangles: Ints, poisson: float, pinned: Bools) -> Bending:
    """A triangle whose corners are all `pinned` is a clamp. A side with no neighbour bears no moment."""
    from scipy import sparse

    ends, opposite = sides(triangles), np.roll(triangles, -2, axis=1).ravel()
    own, partners = np.arange(len(ends)), _partners(triangles)
    keys = np.minimum(own, partners) * len(ends) + np.maximum(own, partners)
    is_joined = partners != own
    kept, numbers = np.unique(keys[is_joined], return_inverse=True)
    first, second = np.divmod(kept, len(ends))
    stencils = np.column_stack([ends[first], opposite[first], opposite[second]])
    # Seen from a neighbour that is wound the other way, the angle changes its sign.
    signs = np.where((own > partners) & (ends[:, 0] == ends[partners, 0]), -1.0, 1.0)

    areas = np.linalg.norm(area_vectors(vertices, triangles), axis=1)
    bendable = np.where(pinned[triangles].all(axis=1), 0.0, areas).repeat(3)
    fractions = bendable / np.maximum(bendable + bendable[partners], 1e-300)
    edges = (vertices[ends[:, 1]] - vertices[ends[:, 0]]).reshape(-1, 3, 3)
    lengths = np.linalg.norm(edges, axis=2)
    cosines = edges @ edges.transpose(0, 2, 1) / (lengths[:, :, None] * lengths[:, None])
    blocks = (1.0 - poisson) * cosines**2 + poisson
    for side in range(3):
        free = blocks[loose := ~is_joined[side::3]]
        blocks[loose] = free - free[:, :, side, None] * free[:, None, side] / free[:, side, side, None, None]
    weights = (signs * fractions).reshape(-1, 3) * lengths / np.sqrt(areas)[:, None]
    moments, at_sides = blocks * weights[:, None], np.full(len(ends), -1)
    at_sides[is_joined] = numbers
    blocks = blocks * weights[:, :, None] * weights[:, None]
    spread = sparse.csr_array((np.ones(len(numbers)), (own[is_joined], numbers)), (len(ends), len(kept)))
    diagonal = sparse.bsr_array((blocks, np.arange(len(areas)), np.arange(len(areas) + 1)))
    form = sparse.csr_array(spread.T @ diagonal @ spread)
    return Bending(stencils, _angles(vertices, stencils), form, at_sides.reshape(-1, 3), moments)


def _partners(triangles: Ints) -> Ints:
    """For each side, the next side on the same edge, cyclically. A boundary side is its own partner."""
    numbers = edge_numbers(triangles)
    order = np.argsort(numbers, kind="stable")
    firsts = np.searchsorted(numbers[order], numbers[order])
    partners = np.empty_like(order)
    onward = (np.arange(len(order)) - firsts + 1) % np.bincount(numbers)[numbers[order]]
    partners[order] = order[firsts + onward.astype(np.int64)]
    return partners


def _angles(vertices: Floats, stencils: Ints) -> Floats:
    edge, first, second = (vertices[stencils[:, k]] - vertices[stencils[:, 0]] for k in (1, 2, 3))
    one, other = np.cross(edge, first), np.cross(second, edge)
    cosines = np.linalg.norm(edge, axis=1) * np.vecdot(one, other)
    return np.asarray(np.arctan2(np.vecdot(np.cross(one, other), edge), cosines))


def plane_gradients(vertices: Floats, triangles: Ints) -> tuple[Floats, Floats]:
    """For each triangle, two axes (2, 3) in its plane, and along those the gradients (2, 2) in 1/m of the
    shape functions of its second and third corners.
    """
    edges = vertices[triangles[:, 1:]] - vertices[triangles[:, :1]]
    axes = np.stack([edges[:, 0], np.cross(np.cross(edges[:, 0], edges[:, 1]), edges[:, 0])], axis=1)
    axes /= np.linalg.norm(axes, axis=2, keepdims=True)
    return axes, np.asarray(np.linalg.inv(axes @ edges.transpose(0, 2, 1)), float)
