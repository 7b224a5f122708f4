"""Closest points between the cores of round shapes, and between a core and triangles. Lengths are in m.

A round shape is all within its rounding of a core: a point, a segment, a solid cylinder or a circle. Each
function gives rows of candidates, among which are the closest points, or a common point if the two meet.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.geometry.topology import sides
from mime_warp.start import closest_points

SAMPLES = 24  # around a circle, to bracket the minima of a distance
MOST_MINIMA = 4  # that are refined, on one circle
HALVINGS = 42
Z = np.array([0.0, 0.0, 1.0])

# From the rows of some pairs, and points (k, n, 3) for each, to the nearest points of the other party.
Nearest = Callable[[Ints, Floats], Floats]


class Candidates(NamedTuple):
    rows: Ints
    own: Floats  # (k, 3): points of the core, in its frame
    other: Floats  # (k, 3): points of the other party, in the same frame


@dataclass(frozen=True)
class Core:
    """About the z axis of its frame."""

    rim_radius: float
    half_length: float
    is_ring: bool = False

    def shrunken(self, by: float) -> "Core":
        return Core(self.rim_radius - by, self.half_length - by) if by else self

    @property
    def rim_heights(self) -> list[float]:
        return sorted({-self.half_length, self.half_length}) if self.rim_radius else []

    def nearest(self, points: Floats) -> Floats:
        """Its points that are nearest to `points` (..., 3). One that is inside it is its own."""
        found = np.zeros_like(points)
        found[..., 2] = np.clip(points[..., 2], -self.half_length, self.half_length)
        if self.is_ring:
            return self.rim_radius * _outward(points)
        if self.rim_radius:
            radii = np.hypot(points[..., :1], points[..., 1:2])
            found[..., :2] = points[..., :2] * (self.rim_radius / np.maximum(radii, self.rim_radius))
        return found

    def support(self, directions: Floats) -> Floats:
        """Its farthest points along `directions` (..., 3)."""
        return self.rim_radius * _outward(directions) + np.copysign(self.half_length, directions[..., 2:]) * Z


def to_triangles(core: Core, corners: Floats, features: Bools, reach: float) -> Iterator[Candidates]:
    """Of each triangle (k, 3, 3), only the corners and sides that `features` (k, 6) marks are tried."""
    rows, corner = np.nonzero(features[:, :3])
    yield Candidates(rows, core.nearest(corners[rows, corner]), corners[rows, corner])
    rows, side = np.nonzero(features[:, 3:])
    found = _to_segments(core, corners[rows[:, None], sides(np.arange(3)[None])[side]], reach)
    yield found._replace(rows=rows[found.rows])
    yield from _to_faces(core, corners)


def to_core(core: Core, other: Core, centers: Floats, axes: Floats, reach: float) -> Iterator[Candidates]:
    """The `other` is at each of `centers` (k, 3), with those `axes` (k, 3, 3). It is the simpler one."""

    def inward(rows: Ints, points: Floats) -> Floats:
        return np.asarray((points - centers[rows, None]) @ axes[rows])

    def outward(rows: Ints, points: Floats) -> Floats:
        return np.asarray(points @ axes[rows].swapaxes(1, 2) + centers[rows, None])

    def nearest(rows: Ints, points: Floats) -> Floats:
        return outward(rows, other.nearest(inward(rows, points)))

    def from_own(rows: Ints, own: Floats) -> Candidates:
        return Candidates(rows, own, nearest(rows, own[:, None])[:, 0])

    every = np.arange(len(centers))
    if not (other.half_length or other.rim_radius):
        yield Candidates(every, core.nearest(centers), centers)
        return
    if not other.is_ring:  # two cylinders touch side to side where their axes come nearest
        ends = centers[:, None] + axes[:, None, :, 2] * other.half_length * np.array([[-1.0], [1.0]])
        yield from_own(*_to_segments(core, ends, reach + other.rim_radius)[:2])
        if core.is_ring:  # the ends of a short chord may be too close together for the samples to part them
            yield from_own(every.repeat(2), core.nearest(ends.reshape(-1, 3)))
    if not other.rim_radius:
        return
    for height in core.rim_heights:
        yield _to_rim(core.rim_radius, height, len(centers), nearest, reach)
    for height in other.rim_heights:
        rows, theirs, own = _to_rim(
            other.rim_radius, height, len(centers), lambda k, p: inward(k, core.nearest(outward(k, p))), reach
        )
        yield Candidates(rows, outward(rows, own[:, None])[:, 0], outward(rows, theirs[:, None])[:, 0])
    if not core.is_ring:  # one that lies wholly within the other, and holds neither its axis nor its rims
        yield from_own(every, np.zeros_like(centers))


def _outward(points: Floats) -> Floats:
    """Unit vectors away from the z axis; on the axis, x."""
    flat = points * (1.0, 1.0, 0.0)
    radii = np.linalg.norm(flat, axis=-1, keepdims=True)
    return np.where(radii > 1e-150, flat / np.maximum(radii, 1e-150), (1.0, 0.0, 0.0))


def _to_segments(core: Core, ends: Floats, reach: float) -> Candidates:
    starts, spans = ends[:, 0], ends[:, 1] - ends[:, 0]
    axis = np.broadcast_to(core.half_length * np.array([-Z, Z]), ends.shape)
    points = starts + closest_points.edge_edge(np.hstack([ends, axis]))[:, 1:2] * spans
    from_axis = np.linalg.norm(points - Core(0.0, core.half_length).nearest(points), axis=1)
    rows = np.flatnonzero(from_axis <= reach + core.rim_radius)
    points, starts, spans = points[rows], starts[rows], spans[rows]
    if core.is_ring:

        def nearest(which: Ints, rim: Floats) -> Floats:
            start, span = starts[which, None], spans[which, None]
            return start + closest_points.along(rim - start, span)[..., None] * span

        found = _to_rim(core.rim_radius, 0.0, len(rows), nearest, reach)
        return found._replace(rows=rows[found.rows])
    if core.rim_radius:  # the distance to a cylinder is convex along a line

        def slopes(fractions: Floats) -> tuple[Floats, Floats]:
            on_line = starts + fractions[:, None] * spans
            return on_line - core.nearest(on_line), spans

        points = starts + _bisected(np.full(len(rows), 0.5), 0.5, slopes)[:, None] * spans
    return Candidates(rows, core.nearest(points), points)


def _to_faces(core: Core, corners: Floats) -> Iterator[Candidates]:
    """Where the core comes nearest to each triangle's plane, or passes through it, within the triangle."""
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    rows = np.flatnonzero((areas := np.linalg.norm(normals, axis=1)) > 0.0)
    corners, normals = corners[rows], normals[rows] / areas[rows, None]
    offsets = np.vecdot(normals, corners[:, 0])
    normals, offsets = normals * np.where(offsets < 0.0, -1.0, 1.0)[:, None], np.abs(offsets)
    supports = core.support(normals)
    extents = np.vecdot(supports, normals)
    fractions = np.where(extents > offsets, offsets / np.maximum(extents, 1e-300), 1.0)[:, None]
    aside = np.sqrt(1.0 - fractions**2) * np.cross(Z, supports)
    for sign in (1.0, -1.0) if core.is_ring else (0.0,):
        own = fractions * supports + sign * aside
        other = own + (offsets - np.vecdot(own, normals))[:, None] * normals
        arms = corners - other[:, None]
        turns = np.vecdot(np.cross(arms, np.roll(arms, -1, axis=1)), normals[:, None])
        inside = (turns >= 0.0).all(axis=1) | (turns <= 0.0).all(axis=1)
        yield Candidates(rows[inside], own[inside], other[inside])


def _to_rim(radius: float, height: float, count: int, nearest: Nearest, reach: float) -> Candidates:
    """The minima of the distance from a circle about z to each of `count` others, near or in `reach`."""

    def rim(angles: Floats) -> Floats:
        return np.stack([radius * np.cos(angles), radius * np.sin(angles), np.full_like(angles, height)], -1)

    spacing = 2.0 * np.pi / SAMPLES
    samples = np.broadcast_to(rim(spacing * np.arange(SAMPLES, dtype=float)), (count, SAMPLES, 3))
    distances = np.linalg.norm(samples - nearest(np.arange(count), samples), axis=2)
    is_least = distances <= np.minimum(np.roll(distances, 1, axis=1), np.roll(distances, -1, axis=1))
    distances[~is_least | (distances > reach + radius * spacing)] = np.inf
    best = np.argsort(distances, axis=1)[:, :MOST_MINIMA]
    rows, rank = np.nonzero(np.isfinite(np.take_along_axis(distances, best, axis=1)))

    def slopes(angles: Floats) -> tuple[Floats, Floats]:
        points = rim(angles)
        return points - nearest(rows, points[:, None])[:, 0], points[:, [1, 0, 2]] * (-1.0, 1.0, 0.0)

    points = rim(_bisected(spacing * best[rows, rank].astype(float), spacing, slopes))
    return Candidates(rows, points, nearest(rows, points[:, None])[:, 0])


def _bisected(middles: Floats, width: float, slopes: Callable[[Floats], tuple[Floats, Floats]]) -> Floats:
    """Where the distance from a curve is least, within `width` of the parameters `middles`.

    `slopes` gives the vectors from the nearest points to those of the curve, and the curve's tangents.
    """
    best, least = middles, np.full(len(middles), np.inf)
    for _ in range(HALVINGS if len(middles) else 0):
        between, tangents = slopes(middles)
        squares = np.vecdot(between, between)
        # Near the minimum the distances differ only by rounding, and the later parameter is the better one.
        is_better = squares <= least * (1.0 + 1e-9)
        best, least = np.where(is_better, middles, best), np.minimum(squares, least)
        width *= 0.5
        middles = middles - np.copysign(width, np.vecdot(between, tangents))
    return best
