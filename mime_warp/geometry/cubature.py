"""Rules that integrate over a solid or over its surface."""

import itertools
import math
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.poses import unit
from mime_warp.geometry.topology import area_vectors


class Rule(NamedTuple):
    points: Floats  # (n, 3)
    vectors: Floats  # (n, 3): each point's outward area, or its length along a curve; zero in a solid
    shares: Floats  # (n,) of a solid's volume; zero on a surface or a curve


class Edges(NamedTuple):
    """Where a surface bends. Each has a face on its left and one on its right, seen from outside."""

    ends: Floats  # (e, 2, 3)
    flanks: Floats  # (e, 3, 3): the sum over its faces of m n^T, where m lies in the face and points out
    jumps: Floats  # (e, 3, 3): n n^T of the face on its left, less that of the face on its right


class EdgeRule(NamedTuple):
    """Points along edges, whose `Edges` matrices are times their share of the length."""

    points: Floats = np.empty((0, 3))
    tangents: Floats = np.empty((0, 3))
    flanks: Floats = np.empty((0, 3, 3))
    jumps: Floats = np.empty((0, 3, 3))


def _outer(first: Floats, second: Floats) -> Floats:
    return first[..., :, None] * second[..., None, :]


def edges_of(vertices: Floats, triangles: Ints) -> Edges:
    """Of a closed mesh."""
    sides = np.stack([triangles, np.roll(triangles, -1, axis=1)], axis=2).reshape(-1, 2)
    normals = unit(area_vectors(vertices, triangles)).repeat(3, axis=0)
    outward = np.cross(unit(vertices[sides[:, 1]] - vertices[sides[:, 0]]), normals)
    ends, places = np.unique(np.sort(sides, axis=1), axis=0, return_inverse=True)
    flanks, jumps = np.zeros((2, len(ends), 3, 3))
    np.add.at(flanks, places, _outer(outward, normals))
    np.add.at(jumps, places, _outer(np.sign(np.diff(sides)) * normals, normals))
    bends = np.abs(flanks).max(axis=(1, 2)) > 1e-13
    return Edges(vertices[ends[bends]], flanks[bends], jumps[bends])


def edge_rule(edges: Edges, count: int) -> EdgeRule:
    """Gauss's along each, with about `count` points in all, and at least two on an edge."""
    sides = edges.ends[:, 1] - edges.ends[:, 0]
    lengths, tangents = np.linalg.norm(sides, axis=1), unit(sides)
    lines = [_gauss(0.0, length, lengths.sum() / count) for length in lengths]
    owners = np.repeat(np.arange(len(lines)), [len(nodes) for nodes, _ in lines])
    nodes, weights = (np.concatenate(each)[:, None] for each in zip(*lines, strict=True))
    matrices = (weights[:, None] * each[owners] for each in (edges.flanks, edges.jumps))
    return EdgeRule(edges.ends[owners, 0] + nodes * tangents[owners], tangents[owners], *matrices)


def cylinder_edge_rule(radius: float, half_height: float, count: int, spacing: float) -> EdgeRule:
    """`count` points on each rim. The side is the limit of a prism's edges, with points `spacing` apart."""
    up, parts = np.array([0.0, 0.0, 1.0]), []
    for side in (-1.0, 1.0):
        out, length = _circle(count), math.tau * radius / count
        flanks, jumps = side * (_outer(out, up) + _outer(up, out)), _outer(up, up) - _outer(out, out)
        points = radius * out + side * half_height * up
        parts.append((points, side * np.cross(up, out), length * flanks, length * jumps))
    out = _circle(max(16, math.ceil(math.tau * radius / spacing)))
    around = np.cross(up, out)
    flanks, jumps = _outer(out, out) - _outer(around, around), -_outer(around, out) - _outer(out, around)
    for z, weight in zip(*_gauss(-half_height, half_height, spacing), strict=True):
        share = weight * math.tau / len(out)
        parts.append((radius * out + z * up, 0.0 * out + up, share * flanks, share * jumps))
    return EdgeRule(*map(np.concatenate, zip(*parts, strict=True)))


def centroid_rule() -> Rule:
    return Rule(np.zeros((1, 3)), np.zeros((1, 3)), np.ones(1))


def eight_point_rule(covariance: Floats) -> Rule:
    """It has the second moments of a solid about its centroid. For a box it is Gauss's."""
    variances, axes = np.linalg.eigh(covariance)
    corners = np.array(list(itertools.product((-1.0, 1.0), repeat=3))) * np.sqrt(np.maximum(variances, 0.0))
    return Rule(corners @ axes.T, np.zeros((8, 3)), np.full(8, 0.125))


def _gauss(low: float, high: float, spacing: float) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.legendre.leggauss(min(max(2, math.ceil((high - low) / spacing)), 256))
    return low + 0.5 * (high - low) * (nodes + 1.0), 0.5 * (high - low) * weights


def _on_surface(points: list[Floats], vectors: list[Floats]) -> Rule:
    return Rule(np.concatenate(points), np.concatenate(vectors), np.zeros(sum(map(len, points))))


def _circle(count: int) -> Floats:
    angles = math.tau * (np.arange(count) + 0.5) / count
    return np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])


def circle_rule(spacing: float) -> Rule:
    """Along the unit circle about z, counter-clockwise."""
    points = _circle(math.ceil(math.tau / spacing))
    return _on_surface([points], [math.tau / len(points) * np.cross((0.0, 0.0, 1.0), points)])


def box_rule(half: Floats, spacing: float) -> Rule:
    """Gauss's, on each face of the box from -`half` to `half`."""
    points, vectors = [], []
    for axis, side in itertools.product(range(3), (-1.0, 1.0)):
        lines = [_gauss(-each, each, spacing) for each in half]
        lines[axis] = np.array([side * half[axis]]), np.array([side])
        nodes, weights = (
            np.stack(np.meshgrid(*each), -1).reshape(-1, 3) for each in zip(*lines, strict=True)
        )
        points.append(nodes)
        vectors.append(np.outer(weights.prod(axis=1), np.eye(3)[axis]))
    return _on_surface(points, vectors)


def cylinder_rule(radius: float, half_height: float, spacing: float) -> Rule:
    """On a cylinder about z: Gauss's along it and outward, and evenly spaced around it."""
    rings = [
        (radius, z, (w, w, 0.0)) for z, w in zip(*_gauss(-half_height, half_height, spacing), strict=True)
    ]
    for (r, w), side in itertools.product(zip(*_gauss(0.0, radius, spacing), strict=True), (-1.0, 1.0)):
        rings.append((r, side * half_height, (0.0, 0.0, side * w)))
    points, vectors = [], []
    for r, z, widths in rings:
        around = _circle(2 * max(3, math.ceil(math.pi * r / spacing)))
        points.append(r * around + (0.0, 0.0, z))
        vectors.append(math.tau * r / len(around) * np.add(around, (0.0, 0.0, 1.0)) * widths)
    return _on_surface(points, vectors)


def mesh_rule(corners: Floats, spacing: float, is_flat: bool = False) -> Rule:
    """A point for each patch of a closed surface, however fine or coarse its triangles (m, 3, 3) are.

    A patch is what lies in one cube of side `spacing` and faces about one way; or exactly, if `is_flat`.
    """
    pieces = _bisected(corners, 0.5 * spacing)
    centers = pieces.mean(axis=1)
    areas = 0.5 * np.cross(pieces[:, 1] - pieces[:, 0], pieces[:, 2] - pieces[:, 0])
    leading = np.abs(areas).argmax(axis=1)
    facing = 2 * leading + (areas[np.arange(len(areas)), leading] > 0.0)
    if is_flat:
        facing = np.unique(np.round(unit(areas), 6) + 0.0, axis=0, return_inverse=True)[1]
    cells = ((centers - centers.min(axis=0)) // spacing).astype(np.int64).T
    keys = np.ravel_multi_index((*cells, facing), (*cells.max(axis=1) + 1, facing.max() + 1))
    patches, sizes = np.unique(keys, return_inverse=True)[1], np.linalg.norm(areas, axis=1)
    sums = np.column_stack([np.bincount(patches, each) for each in (sizes, *sizes * centers.T, *areas.T)])
    sums = sums[sums[:, 0] > 0.0]
    points, vectors = sums[:, 1:4] / sums[:, :1], sums[:, 4:]
    # A curved patch's centroid lies inside it. This restores the divergence theorem, for linear fields.
    volume = np.vecdot(centers, areas).sum() / 3.0
    return _on_surface([points], [volume * vectors @ np.linalg.inv(points.T @ vectors)])


def _bisected(corners: Floats, longest: float) -> Floats:
    """The triangles, cut until no side exceeds `longest`; or twice that, in a thin one."""
    done = []
    while len(corners):
        sides = np.linalg.norm(corners - np.roll(corners, -1, axis=1), axis=2)
        is_long = sides.max(axis=1) > np.where(sides.min(axis=1) < 0.1 * longest, 2.0, 1.0) * longest
        done.append(corners[~is_long])
        order = (sides[is_long].argmax(axis=1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[is_long], order[..., None], axis=1).transpose(1, 0, 2)
        middle = 0.5 * (a + b)
        corners = np.concatenate([np.stack([a, middle, c], axis=1), np.stack([middle, b, c], axis=1)])
    return np.concatenate(done)
