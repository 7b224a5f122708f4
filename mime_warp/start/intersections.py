"""The intersection test: refuses a state in which surfaces intersect, or a body lies inside a solid."""

from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from mime_warp.arrays import Floats, Ints
from mime_warp.core.errors import Refusal
from mime_warp.geometry.poses import place, rotations
from mime_warp.geometry.topology import components, sides
from mime_warp.geometry.winding import winding_numbers
from mime_warp.start.broad_phase import Batch, MayTouch, near_pairs
from mime_warp.start.proximity import proximities, self_intersections

TOUCHING = 1e-6  # of the gap: nearer than this, rounding decides which side a surface is on
CODE = "start.intersecting"


def find_intersections(batches: Sequence[Batch], may_touch: MayTouch) -> list[Refusal]:
    """One refusal for each pair of batches at fault."""
    refusals = [refusal for batch in batches for refusal in _self_intersection(batch, may_touch)]
    for pairs in near_pairs(batches, may_touch, [TOUCHING * batch.gap for batch in batches]):
        first, second = batches[pairs.first], batches[pairs.second]
        close = proximities(first, second, pairs.rows, TOUCHING * min(first.gap, second.gap))
        if len(close.pairs):
            refusals.append(overlap_refusal(first, second, pairs.rows[close.pairs], close.points))
        else:
            refusals += [
                *enclosed(first, second, pairs.rows),
                *enclosed(second, first, pairs.rows[:, ::-1]),
            ]
    return refusals


def overlap(first: Batch, second: Batch, rows: Ints, reach: float) -> bool:
    """Whether a pair of `rows` comes within `reach` [m], or one of it lies inside the other."""
    if len(proximities(first, second, rows, reach).pairs):
        return True
    inside = chain(enclosed(first, second, rows), enclosed(second, first, rows[:, ::-1]))
    return any(inside)


def overlap_refusal(
    first: Batch, second: Batch, rows: Ints, points: Floats, problem: str = "overlap"
) -> Refusal:
    """For the pairs of `rows`, which intersect at `points`."""
    more = len(np.unique(rows, axis=0)) - 1
    fix = "Move them apart, or keep them from colliding with `collide`, `subscene` or `contact_element`."
    if first.model.is_round_wall or second.model.is_round_wall:
        fix += " A round static shape is hollow only if a body starts inside it."
    return Refusal(
        CODE,
        (first if first.model.moves else second).owner,
        f"{first.label(rows[0, 0])} and {second.label(rows[0, 1])} {problem} at {shown_point(points[0])}"
        + (f", and so do {more} more pairs of their copies." if more else "."),
        fix,
    )


def enclosed(inner: Batch, outer: Batch, rows: Ints) -> Iterator[Refusal]:
    """The surfaces do not intersect, so it is enough to test one vertex of each connected piece of `inner`.

    A shape with a signed distance needs no such test: its proximity test has found whatever is inside it.
    """
    if outer.shape.has_signed_distance or not (outer.surface.volume and inner.shape.is_bounded):
        return
    surface = inner.surface
    pieces = components(len(surface.vertices), sides(surface.triangles))[surface.used]
    probes = place(
        surface.vertices[surface.used[np.unique(pieces, return_index=True)[1]]], inner.poses[rows[:, 0]]
    )
    frames = outer.poses[rows[:, 1]]
    local = (probes - frames[:, None, :3]) @ rotations(frames)
    corners = outer.surface.vertices[outer.surface.triangles]
    pair, probe = np.nonzero(
        ((local > corners.min(axis=(0, 1))) & (local < corners.max(axis=(0, 1)))).all(axis=2)
    )
    for index in np.flatnonzero(winding_numbers(local[pair, probe], corners) > 0.5)[:1]:
        own, other = rows[pair[index]]
        where = shown_point(probes[pair[index], probe[index]])
        yield Refusal(
            CODE,
            inner.owner,
            f"{inner.label(own)} lies inside the solid {outer.label(other)}, at {where}.",
            f"Move it out, or make '{outer.node}' static, which is a surface with nothing inside.",
        )


def _self_intersection(batch: Batch, may_touch: MayTouch) -> Iterator[Refusal]:
    if batch.model.self_collides and may_touch(batch.model, batch.model):
        for point in place(self_intersections(batch.surface), batch.poses[:1])[0, :1]:
            message = f"{batch.label(0)} passes through itself at {shown_point(point)}."
            yield Refusal(CODE, batch.node, message, "Mend its mesh, or set self_collide = false.")


def shown_point(point: Floats) -> str:
    return f"({', '.join(f'{round(x, 12) + 0.0:.6g}' for x in point)})"
