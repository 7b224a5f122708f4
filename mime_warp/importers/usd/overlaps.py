"""Which colliders overlap at the start."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from mime_warp.geometry.poses import ORIGIN
from mime_warp.importers.usd.colliders import Collider
from mime_warp.solver.conditions import default_gap
from mime_warp.solver.parts import Part, Surface
from mime_warp.start.crossing import overlap
from mime_warp.start.crowd import Batch, near_pairs
from mime_warp.start.easing import CROWDED


def overlapping(
    colliders: Sequence[Collider], may_touch: Callable[[Collider, Collider], bool]
) -> Iterator[tuple[Collider, Collider]]:
    """The pairs that cross, or lie too near for the barrier. None of `colliders` is a plane."""
    if len({each.body for each in colliders}) < 2:
        return
    batches = [_batch(each) for each in colliders]
    for pairs in near_pairs(batches, lambda *_: True, [batch.gap for batch in batches]):
        first, second = batches[pairs.first], batches[pairs.second]
        found = colliders[pairs.first], colliders[pairs.second]
        if may_touch(*found) and overlap(first, second, pairs.rows, CROWDED * min(first.gap, second.gap)):
            yield found


def _batch(collider: Collider) -> Batch:
    assert collider.form
    mesh, solid = collider.form.mesh(), collider.form.mass() if collider.body else None
    surface = Surface(mesh.vertices, mesh.triangles, solid.volume if solid else 0.0)
    part = Part("rigid", surface, ORIGIN[None], True, "", "", None, None)
    return Batch("", part, surface, part.poses, np.zeros(1, np.int64), default_gap(surface))
