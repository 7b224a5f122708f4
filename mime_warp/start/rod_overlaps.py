"""Finds where a rod overlaps itself."""

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.geometry.bvh import build_bvh, overlapping
from mime_warp.model.rods import RodModel
from mime_warp.start.closest_points import edge_edge

# Of the sum of two radii. The chords of coils that were drawn in touch overlap a little, and are eased apart.
LEAST_DISTANCE = 0.95
# Of the distance along the rod: neighbours may be this near, however thick they are. Contact keeps more.
NEIGHBOURLY = 0.25


def first_overlap(model: RodModel, positions: Floats) -> str:
    """Says which two segments overlap, for one copy's `positions` (n, 3). It is empty if none do."""
    ends, radii = positions[model.segments], model.radii[model.segments].max(axis=1)
    lows, highs = ends.min(axis=1) - radii[:, None], ends.max(axis=1) + radii[:, None]
    one, other = overlapping(build_bvh(lows, highs), lows, highs)
    one, other = one[one < other], other[one < other]
    corners = np.hstack([model.segments[one], model.segments[other]])
    distances, along = (_distances(points[corners]) for points in (positions, model.unrolled()))
    is_joined = (corners[:, :2, None] == corners[:, None, 2:]).any(axis=(1, 2))
    least = np.minimum(LEAST_DISTANCE * (radii[one] + radii[other]), NEIGHBOURLY * along)
    for pair in np.flatnonzero(~is_joined & (distances < least))[:1]:
        return (
            f"the segments after its points {one[pair]} and {other[pair]} are {distances[pair]:.3g} m apart, "
            f"and need {radii[one[pair]] + radii[other[pair]]:.3g} m"
        )
    return ""


def _distances(stencils: Floats) -> Floats:
    between = np.einsum("kv,kvx->kx", edge_edge(stencils), stencils - stencils[:, :1])
    return np.asarray(np.linalg.norm(between, axis=1))
