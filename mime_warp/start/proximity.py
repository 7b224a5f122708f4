"""The narrow phase on the host: where pairs of bodies intersect or come near."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.bvh import build_bvh, overlapping
from mime_warp.geometry.poses import place, rotations
from mime_warp.geometry.repairs import SEAM
from mime_warp.geometry.topology import edges
from mime_warp.model.shapes import CollisionShape, RoundShape, Surface
from mime_warp.start import closest_points
from mime_warp.start.broad_phase import Batch
from mime_warp.start.proximities import Proximities, joined
from mime_warp.start.round_proximity import comes_first, round_proximities
from mime_warp.start.shrinking import shrunken

CHUNK = 20_000  # triangles or vertices placed at a time, which bounds the memory used
SIDES = np.array([[0, 1], [1, 2], [2, 0]])


@dataclass(frozen=True)
class LocalPairs:
    """Pairs of a mesh and another shape, in the frame of the latter."""

    surface: Surface  # of the mesh, as it is measured
    points: Floats  # (pairs, n, 3) m: its vertices
    true_points: Floats  # the same, before any shrinking
    other_surface: Surface  # as it is measured
    other_shape: CollisionShape


def proximities(first: Batch, second: Batch, rows: Ints, reach: float, depth: float = 0.0) -> Proximities:
    """The features that are within `reach` [m], for each pair of `rows`.

    Surfaces that intersect have no normal. So that an overlap of `depth` [m] has one, distances are measured
    between shrunken solids, or between the cores of round shapes.
    """
    if comes_first(second.shape, first.shape):
        swapped = proximities(second, first, rows[:, ::-1], reach, depth)
        return swapped._replace(normals=-swapped.normals)
    radii = first.shape.radius + second.shape.radius
    if isinstance(first.shape, RoundShape):
        own, other = first.poses[rows[:, 0]], second.poses[rows[:, 1]]
        close = joined(round_proximities(first.shape, own, second.shape, other, reach + radii, depth))
    else:
        (one, own_depth), (two, other_depth) = (shrunken(each.surface, depth) for each in (first, second))
        close = _of_surfaces(first, second, rows, reach + radii + 4.0 * (own_depth + other_depth), (one, two))
    return close._replace(depths=close.depths + radii)


def _of_surfaces(
    first: Batch, second: Batch, rows: Ints, reach: float, measured: tuple[Surface, Surface]
) -> Proximities:
    one, other = measured
    names = first.shape.name, second.shape.name
    # Of two meshes, the one with fewer triangles queries the other's BVH.
    if names not in PAIR_TESTS or (names[0] == names[1] and len(one.triangles) > len(other.triangles)):
        swapped = _of_surfaces(second, first, rows[:, ::-1], reach, (other, one))
        return swapped._replace(normals=-swapped.normals)
    found, test = [], PAIR_TESTS[names]
    step = max(1, CHUNK // len(one.triangles))
    for start in range(0, len(rows), step):
        own, frames = first.poses[rows[start : start + step, 0]], second.poses[rows[start : start + step, 1]]
        axes = rotations(frames)
        # All that follows is in the frame of the second body, where its BVH is.
        points, true = ((place(s.vertices, own) - frames[:, None, :3]) @ axes for s in (one, first.surface))
        for piece in test(LocalPairs(one, points, true, other, second.shape), reach):
            where, normals = (
                np.einsum("kij,kj->ki", axes[piece.pairs], v) for v in (piece.points, piece.normals)
            )
            found.append(
                Proximities(
                    start + piece.pairs,
                    piece.distances,
                    where + frames[piece.pairs, :3],
                    normals,
                    piece.depths,
                )
            )
    return joined(found)


def _mesh_plane(local: LocalPairs, reach: float) -> Iterator[Proximities]:
    """The lowest vertex of each mesh, with its signed height."""
    points, true = local.points[:, local.surface.used], local.true_points[:, local.surface.used]
    lowest = true[:, :, 2].argmin(axis=1)
    pairs = np.flatnonzero(points[np.arange(len(points)), lowest, 2] <= reach)
    point, true_point = points[pairs, lowest[pairs]], true[pairs, lowest[pairs]]
    yield Proximities(
        pairs,
        point[:, 2],
        true_point,
        np.tile([0.0, 0.0, 1.0], (len(pairs), 1)),
        point[:, 2] - true_point[:, 2],
    )


def _mesh_mesh(local: LocalPairs, reach: float) -> Iterator[Proximities]:
    """Vertices near triangles, edges near edges, and edges that pass through triangles."""
    one, points, other = local.surface, local.points, local.other_surface
    # From the measured vertices to the true ones.
    offsets, other_offsets = local.true_points - points, local.other_shape.surface.vertices - other.vertices
    corners = points[:, one.triangles].reshape(-1, 3, 3)
    query, theirs = overlapping(other.bvh, corners.min(axis=1) - reach, corners.max(axis=1) + reach)
    pair, own = np.divmod(query, len(one.triangles))
    own_features, their_features = one.representatives[own], other.representatives[theirs]

    def gather(
        rows: Ints, own_corners: Ints, their_corners: Ints, own_values: Floats, their_values: Floats
    ) -> Floats:
        mine = own_values[pair[rows, None], one.triangles[own[rows, None], own_corners]]
        return np.concatenate(
            [mine, their_values[other.triangles[theirs[rows, None], their_corners]]], axis=1
        )

    def near(rows: Ints, own_corners: Ints, their_corners: Ints) -> Proximities:
        stencils = gather(rows, own_corners, their_corners, points, other.vertices)
        split = own_corners.shape[1]
        if split == 3:
            weights = -closest_points.vertex_triangle(stencils[:, ::-1])[:, ::-1]
        else:
            weights = (closest_points.vertex_triangle if split == 1 else closest_points.edge_edge)(stencils)
        between = np.einsum("kv,kvx->kx", weights, stencils - stencils[:, :1])
        distances = np.linalg.norm(between, axis=1)
        kept = distances <= reach
        shrinkage = gather(rows, own_corners, their_corners, offsets, other_offsets)[kept]
        rows, weights, distances = rows[kept], weights[kept], distances[kept]
        normals = between[kept] / np.maximum(distances, 1e-300)[:, None]
        where = np.einsum("kv,kvx->kx", weights[:, :split], stencils[kept, :split])
        return Proximities(
            pair[rows], distances, where, normals, -np.einsum("kv,kvx,kx->k", weights, shrinkage, normals)
        )

    def intersecting(rows: Ints, ends: Floats, triangles: Floats) -> Proximities:
        crosses, where = closest_points.pierces(ends, triangles)
        zeros = np.zeros(crosses.sum())
        return Proximities(pair[rows[crosses]], zeros, where[crosses], 0.0 * where[crosses], zeros)

    face = np.arange(3)[None]
    rows, corner = np.nonzero(own_features[:, :3])
    yield near(rows, corner[:, None], face)
    rows, corner = np.nonzero(their_features[:, :3])
    yield near(rows, face, corner[:, None])
    rows, side, their_side = np.nonzero(own_features[:, 3:, None] & their_features[:, None, 3:])
    yield near(rows, SIDES[side], SIDES[their_side])
    rows, side = np.nonzero(own_features[:, 3:])
    yield intersecting(rows, *np.split(gather(rows, SIDES[side], face, points, other.vertices), [2], axis=1))
    rows, side = np.nonzero(their_features[:, 3:])
    yield intersecting(
        rows, *np.split(gather(rows, face, SIDES[side], points, other.vertices), [3], axis=1)[::-1]
    )


# By the names of the two shapes. Pairs with a round one go to `round_proximity.py`.
PAIR_TESTS: dict[tuple[str, str], Callable[[LocalPairs, float], Iterator[Proximities]]] = {
    ("mesh", "mesh"): _mesh_mesh,
    ("mesh", "plane"): _mesh_plane,
}


def self_intersections(surface: Surface) -> Floats:
    """(k, 3): where an edge of the surface passes through one of its own triangles, in its frame."""
    corners = surface.vertices[surface.triangles]
    own, theirs = overlapping(surface.bvh, corners.min(axis=1), corners.max(axis=1))
    rows, side = np.nonzero(surface.representatives[own, 3:])
    lines, triangles = surface.triangles[own[rows, None], SIDES[side]], surface.triangles[theirs[rows]]
    apart = (lines[:, :, None] != triangles[:, None]).all(axis=(1, 2))
    crosses, where = closest_points.pierces(
        surface.vertices[lines[apart]], surface.vertices[triangles[apart]]
    )
    return where[crosses]


def self_contacts(surface: Surface) -> Floats:
    """(k, 3): where features that share no vertex lie on one another, to within float32's rounding."""
    reach, points = SEAM * surface.size, surface.vertices
    lines = edges(surface.triangles)
    ends = points[lines]
    line_bvh = build_bvh(ends.min(axis=1), ends.max(axis=1))
    found = []
    for own, theirs, bvh, nearest in (
        (surface.used[:, None], surface.triangles, surface.bvh, closest_points.vertex_triangle),
        (lines, lines, line_bvh, closest_points.edge_edge),
    ):
        for chunk in np.split(own, range(CHUNK, len(own), CHUNK)):
            one, other = overlapping(
                bvh, points[chunk].min(axis=1) - reach, points[chunk].max(axis=1) + reach
            )
            apart = (chunk[one, :, None] != theirs[other, None]).all(axis=(1, 2))
            stencils = points[np.hstack([chunk[one[apart]], theirs[other[apart]]])]
            weights, split = nearest(stencils), own.shape[1]
            between = np.einsum("kv,kvx->kx", weights, stencils - stencils[:, :1])
            where = np.einsum("kv,kvx->kx", weights[:, :split], stencils[:, :split])
            found.append(where[np.linalg.norm(between, axis=1) <= reach])
    return np.concatenate(found)
