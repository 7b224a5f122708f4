"""A rod, as plain data. Segment k runs from vertex k to the next, and hinge k is at vertex k."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mime_warp.arrays import Bools, Floats, Ints
from mime_warp.geometry.centrelines import (
    between,
    edges_along,
    frames_along,
    product,
    spin_between,
    spun,
    transported,
    twists_of,
)
from mime_warp.geometry.poses import orientation_of, pose_of, rotation_vector
from mime_warp.model.bodies import ElasticModel
from mime_warp.model.shapes import MeshShape, Surface

FREE, WORLD = -1, 0  # among `holders`. Mounts are numbered from 1
RADIUS_STEP = 1.03  # between the parts of a tapered rod that the host's checks tell apart


def segments_of(count: int, closed: bool) -> Ints:
    """(segments, 3), as rows of `Surface.triangles`."""
    starts = np.arange(count - (not closed))
    return np.column_stack([starts, (starts + 1) % count, (starts + 1) % count])


def half_radii(radii: Floats, segments: Ints) -> Floats:
    """(segments, 2) m: in the middle of each one's two halves."""
    return radii[segments[:, :2]] @ np.array([[0.75, 0.25], [0.25, 0.75]])


@dataclass(frozen=True, eq=False, kw_only=True)
class RodModel(ElasticModel):
    """Its shape is its centreline, with its greatest radius. Its handles follow its vertices as particles."""

    radii: Floats  # (n,) m
    closed: bool
    is_straight: bool  # when it bears no stress
    twist: float  # rad
    young: float  # Pa
    holders: Ints  # (copies, n): what each vertex is pinned to

    @property
    def segments(self) -> Ints:
        """(segments, 2)."""
        return self.surface.triangles[:, :2]

    @cached_property
    def lengths(self) -> Floats:
        """(segments,) m."""
        return np.asarray(np.linalg.norm(edges_along(self.surface.vertices, self.closed), axis=1))

    @property
    def half_radii(self) -> Floats:
        return half_radii(self.radii, self.segments)

    @property
    def volumes(self) -> Floats:
        """(segments,) m^3. The round ends that it collides with have none."""
        return np.asarray(np.pi * self.lengths * np.mean(self.half_radii**2, axis=1))

    @cached_property
    def clamps(self) -> Ints:
        """(copies, segments): what holds both ends of each, or FREE."""
        first, second = (self.holders[:, ends] for ends in self.segments.T)
        return np.where(first == second, first, FREE)

    @property
    def has_handle(self) -> Bools:
        """(segments,): those that a mount clamps in any copy. See `RodRow.handle`."""
        return np.asarray((self.clamps > WORLD).any(axis=0))

    @property
    def spans(self) -> Floats:
        """(copies, segments) m: the length that bends at the hinge at the start of each."""
        halves = np.where(self.clamps == FREE, 0.5 * self.lengths, 0.0)
        spans = halves + np.roll(halves, 1, axis=1)
        spans[:, 0] *= self.closed
        return spans

    @property
    def twists(self) -> Floats:
        """(copies, segments) rad: each hinge's share of the `twist`, such that all bear one torque."""
        compliances = self.spans / self.radii[: len(self.segments)] ** 4
        return np.asarray(self.twist * compliances / (compliances.sum(axis=1, keepdims=True) + 1e-300))

    @cached_property
    def frames(self) -> Floats:
        """(segments, 4), in the shape's own axes, before any twist."""
        return frames_along(edges_along(self.surface.vertices, self.closed), 0.0, self.closed)

    def rest_turns(self) -> Floats:
        """(copies, segments, 3) rad: at which each hinge bears no stress. A loop holds its twist in these."""
        turns = rotation_vector(pose_of(orientation=between(np.roll(self.frames, 1, axis=0), self.frames)))
        turns = np.tile(turns, (len(self.poses), 1, 1))
        turns[..., :2] *= not self.is_straight
        turns[..., 2] -= self.closed * self.twists
        return turns

    def start_orientations(self) -> Floats:
        """(copies, n, 4), as the port."""
        frames = spun(self.frames, np.cumsum(self.twists, axis=1) * (not self.closed))
        return self.by_vertex(product(self.poses[:, None, 3:], frames))

    def by_vertex(self, values: Floats) -> Floats:
        """From (..., segments, k). The last vertex of an open rod repeats the last segment's."""
        return values[..., np.minimum(np.arange(len(self.radii)), len(self.segments) - 1), :]

    def carried_orientations(self, orientations: Floats, before: Floats, after: Floats) -> Floats:
        """(worlds, copies, n, 4): for vertices that are moved from `before` to `after`, keeping its twist.

        Clamps spin as little as they can. Without any, it spins as the rotation that fits the move best.
        """
        frames, edges = orientations[..., : len(self.segments), :], edges_along(after, self.closed)
        carried = frames_along(edges, twists_of(frames), self.closed)
        moments = np.einsum("...ki,...kj->...ij", edges, edges_along(before, self.closed))
        left, _, right = np.linalg.svd(moments + 1e-9 * np.sum(self.lengths**2) * np.eye(3))
        left[..., 2] *= np.linalg.det(left @ right)[..., None]
        fitted = transported(product(orientation_of(left @ right)[..., None, :], frames), edges)
        mean = np.angle(np.exp(1j * spin_between(carried, fitted)).sum(axis=-1, keepdims=True))
        spins, kept = mean + np.zeros(len(self.segments)), spin_between(carried, transported(frames, edges))
        for world, copy in np.ndindex(spins.shape[:2]):
            if len(held := np.flatnonzero(self.clamps[copy] != FREE)):
                spins[world, copy] = np.interp(
                    range(spins.shape[2]), held, np.unwrap(kept[world, copy, held])
                )
        return self.by_vertex(spun(carried, spins))

    def unrolled(self) -> Floats:
        """(n, 3) m: its vertices on a line or a circle, so that distances are about those along it."""
        along = np.append(0.0, np.cumsum(self.lengths))
        if not self.closed:
            return np.outer(along, [1.0, 0.0, 0.0])
        angles = 2.0 * np.pi * along[:-1] / along[-1]
        return along[-1] / (2.0 * np.pi) * np.column_stack([np.cos(angles), np.sin(angles), 0.0 * angles])

    def even_parts(self, surface: Surface) -> list[MeshShape]:
        """Its centreline `surface`, at rest or not, in parts that each have one radius."""
        radii = self.radii[self.segments].max(axis=1)
        steps = np.floor(np.log(radii.max() / radii) / np.log(RADIUS_STEP))
        if not steps.any():
            return [MeshShape(surface, self.shape.radius)]
        parts = (steps == step for step in np.unique(steps))
        return [MeshShape(Surface(surface.vertices, surface.triangles[k]), radii[k].max()) for k in parts]
