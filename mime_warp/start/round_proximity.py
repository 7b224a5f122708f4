"""The narrow phase on the host, for pairs whose first shape is round."""

from collections.abc import Iterator

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.geometry.bvh import overlapping
from mime_warp.geometry.poses import compose, inverse, rotations, turned
from mime_warp.geometry.primitives import Cylinder, Torus
from mime_warp.model.shapes import CollisionShape, RoundShape, Surface
from mime_warp.start.cores import Candidates, Core, Z, to_core, to_triangles
from mime_warp.start.proximities import Proximities

PAIRS = 5_000  # that are measured at a time, which bounds the memory used
TRIANGLES = 50_000  # likewise


def comes_first(shape: CollisionShape, other: CollisionShape) -> bool:
    """Whether `shape` must be the first of the two. Of two round ones, that is the less simple."""

    def rank(each: CollisionShape) -> tuple[bool, ...]:
        return (True, each.rim_radius > 0.0, each.half_length > 0.0) if isinstance(each, RoundShape) else ()

    return rank(shape) > rank(other)


def round_proximities(
    shape: RoundShape, poses: Floats, other: CollisionShape, other_poses: Floats, reach: float, depth: float
) -> Iterator[Proximities]:
    """For the two at each row of their poses (k, 7). Cylinders are shrunken until `depth` can be measured."""
    rounds = [each for each in (shape, other) if isinstance(each, RoundShape)]
    rounding = sum(each.rounding for each in rounds)
    shrinks = [_shrink(each, depth - rounding) for each in rounds]
    cores = [_core(each).shrunken(by) for each, by in zip(rounds, shrinks, strict=True)]
    reach += rounding + np.sqrt(2.0) * sum(shrinks)
    for start in range(0, len(poses), PAIRS):
        frames, theirs = compose(poses[start : start + PAIRS], shape.pose), other_poses[start : start + PAIRS]
        if not other.is_bounded:
            close = _to_plane(shape, frames, theirs, reach - rounding)
            yield close._replace(pairs=start + close.pairs)
            continue
        theirs = compose(theirs, other.pose) if isinstance(other, RoundShape) else theirs
        relative = compose(inverse(frames), theirs)
        found = (
            to_core(cores[0], cores[1], relative[:, :3], rotations(relative), reach)
            if isinstance(other, RoundShape)
            else _to_mesh(cores[0], other.surface, relative, reach)
        )
        rows, own, points = map(np.concatenate, zip(*found, strict=True))
        distances = np.linalg.norm(own - points, axis=1)
        rows, own, points, distances = (each[distances <= reach] for each in (rows, own, points, distances))
        normals = turned(frames[rows], own - points) / np.maximum(distances, 1e-300)[:, None]
        depths = np.full(len(rows), rounding)
        for by, frame in zip(shrinks, (frames, theirs), strict=False):
            if by:
                cosines = np.abs(np.vecdot(turned(frame[rows], Z), normals))
                depths += by * (cosines + np.sqrt(np.maximum(1.0 - cosines**2, 0.0)))
        points = frames[rows, :3] + turned(frames[rows], own) - shape.rounding * normals
        yield Proximities(start + rows, distances, points, normals, depths)


def _core(shape: RoundShape) -> Core:
    return Core(shape.rim_radius, shape.half_length, isinstance(shape.primitive, Torus))


def _shrink(shape: RoundShape, depth: float) -> float:
    """In m. A cylinder has no rounding, so it has no normal where it overlaps another shape."""
    if not isinstance(shape.primitive, Cylinder):
        return 0.0
    return min(max(depth, 0.0), 0.5 * shape.rim_radius, 0.5 * shape.half_length)


def _to_plane(shape: RoundShape, frames: Floats, planes: Floats, reach: float) -> Proximities:
    """Its lowest point, with its signed height."""
    normals = turned(planes, Z)
    lowest = turned(frames, _core(shape).support(turned(inverse(frames), -normals)))
    points = frames[:, :3] + lowest - shape.rounding * normals
    heights = np.vecdot(points - planes[:, :3], normals)
    rows = np.flatnonzero(heights <= reach)
    return Proximities(rows, heights[rows], points[rows], normals[rows], np.zeros(len(rows)))


def _to_mesh(core: Core, surface: Surface, poses: Floats, reach: float) -> Iterator[Candidates]:
    """The mesh is at each of `poses` (k, 7), in the core's frame."""
    back, axes = inverse(poses), rotations(poses)
    cosines = np.abs(axes[:, 2])
    extents = (
        core.half_length * cosines + core.rim_radius * np.sqrt(np.maximum(1.0 - cosines**2, 0.0)) + reach
    )
    hits: Ints = np.stack(overlapping(surface.bvh, back[:, :3] - extents, back[:, :3] + extents))
    for pairs, triangles in np.split(hits, range(TRIANGLES, hits.shape[1], TRIANGLES), axis=1):
        corners = surface.vertices[surface.triangles[triangles]] @ axes[pairs].swapaxes(1, 2)
        for found in to_triangles(
            core, corners + poses[pairs, None, :3], surface.representatives[triangles], reach
        ):
            yield found._replace(rows=pairs[found.rows])
