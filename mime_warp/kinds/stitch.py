from typing import NamedTuple

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.settings import Positive, invalid
from mime_warp.geometry.bvh import overlapping, triangle_bvh
from mime_warp.geometry.poses import place
from mime_warp.graph.ports import POSITIONS, Link, Ports
from mime_warp.graph.references import NodeReference, Reference
from mime_warp.kinds.base import Kind
from mime_warp.kinds.context import Context
from mime_warp.kinds.draft import Draft, draft_of
from mime_warp.model.bodies import BodyModel, ElasticModel
from mime_warp.model.scales import default_gap
from mime_warp.start.closest_points import vertex_triangle


class Seam(NamedTuple):
    """The threads between one copy of `a` and one of `b`."""

    copies: tuple[int, int]
    corners: Ints  # (threads, 4): a vertex of `a`, and a triangle of `b`
    weights: Floats  # (threads, 4): their weighted sum leads from the point on the triangle to the vertex
    lengths: Floats  # (threads,) m


class Stitch(Kind):
    """Threads that join two things that deform. Each keeps the length that it has at the start."""

    kind = "stitch"
    system = "mime_warp.kinds.systems.stitches:StitchSystem"

    a: Reference
    """The soft body, shell or rod whose vertices are stitched, or `{ node, copy }` for one copy."""
    b: Reference
    """The one that they are stitched to, each at its nearest point."""
    within: Positive | None = None
    """In m: joins the vertices of `a` that start so near the mesh of `b`. By default, those that touch it."""
    stiffness: Positive | None = None
    """In N/m, of all its threads together. By default they are far stiffer than what they join."""

    def ports(self) -> Ports:
        return Ports(
            reads=(Link(POSITIONS, self.a, "a", optional=True), Link(POSITIONS, self.b, "b", optional=True))
        )

    def prepare(self, context: Context) -> list[Seam]:
        """One for each copy."""
        draft = draft_of(context)
        for setting, named in (("a", self.a), ("b", self.b)):
            if not isinstance(draft.models.get(named.node), ElasticModel):
                message = f"the vertices of '{named.node}' do not move one by one."
                fix = "Name a soft body, a shell or a rod. A pin's `mount` holds one to anything else."
                raise invalid(message, fix, setting)
        pairs = np.broadcast_arrays(*(np.arange(draft.copies[k.node])[k.rows] for k in (self.a, self.b)))
        if self.a.node == self.b.node and (pairs[0] == pairs[1]).any():
            fix = "Name two bodies, or two copies as { node, copy }."
            raise invalid(f"it would stitch '{self.a.node}' to itself.", fix, "b")
        return [self._seam(draft, int(one), int(other)) for one, other in zip(*pairs, strict=True)]

    def _seam(self, draft: Draft, one: int, other: int) -> Seam:
        """The vertices are chosen where the user put the bodies, and measured once those are eased apart."""
        ends = (self.a, one), (self.b, other)
        first, second = (draft.placed[each.node] for each in (self.a, self.b))
        reach = self.within or sum(
            each.shape.radius + (each.gap or draft.conditions.gap or default_gap(each))
            for each in (first, second)
        )
        points, targets = (_points(draft.placed[named.node], copy) for named, copy in ends)
        vertices = np.flatnonzero(first.masses[: len(points)] > 0.0)
        corners, weights = _nearest(points, vertices, targets, second.surface.triangles, reach)
        if not len(corners):
            raise invalid(*_too_far(self.a, self.b, reach), "within")
        points, targets = (_points(draft.models[named.node], copy) for named, copy in ends)
        return Seam((one, other), corners, weights, _lengths(_corners_at(points, targets, corners), weights))


def _too_far(a: NodeReference, b: NodeReference, reach: float) -> tuple[str, str]:
    return f"no vertex of {a} starts within {reach:.3g} m of {b}.", "Give more, or move them together."


def _points(model: BodyModel, copy: int) -> Floats:
    return np.asarray(place(model.surface.vertices, model.poses[copy : copy + 1])[0])


def _corners_at(points: Floats, targets: Floats, corners: Ints) -> Floats:
    return np.concatenate([points[corners[:, :1]], targets[corners[:, 1:]]], axis=1)


def _lengths(points: Floats, weights: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.einsum("kv,kvx->kx", weights, points - points[:, :1]), axis=1))


def _nearest(
    points: Floats, vertices: Ints, targets: Floats, triangles: Ints, reach: float
) -> tuple[Ints, Floats]:
    """The `corners` and `weights` of a `Seam`, for those of the `vertices` that are within `reach`."""
    reach += 1e-12 * np.abs(points).max()  # so that exactly this far counts
    own = points[vertices]
    near, items = overlapping(triangle_bvh(targets, triangles), own - reach, own + reach)
    corners = np.column_stack([vertices[near], triangles[items]])
    weights = vertex_triangle(placed := _corners_at(points, targets, corners))
    lengths = _lengths(placed, weights)
    # Rounding must not choose among triangles that are equally near, or a moved copy would differ.
    order = np.lexsort((items, np.round(lengths / reach, 9), near))
    best = order[np.unique(near[order], return_index=True)[1]]
    best = best[lengths[best] <= reach]
    return corners[best], weights[best]
