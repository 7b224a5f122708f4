"""A mesh of triangles, segments and points, each swollen by its body's `surface_radius`.

A segment is a triangle whose last two corners are one vertex, and a point is one whose corners all are.
"""

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, TWO, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.thresholds import CONTACT_REACH, PATH_OVERSHOOT
from mime_warp.kernels.collision.culling import Moving, features_of, live_parts, without_joined
from mime_warp.kernels.types.particles import RIGID
from mime_warp.kernels.types.surfaces import FLAGS, OWN_PARTS, Surfaces


@wp.func
def world_box(low: vec3, high: vec3, origin: vec3, axes: mat33):  # type: ignore[no-untyped-def]
    half = HALF * (high - low)
    center = origin + axes * (low + half)
    extent = vec3(wp.dot(wp.abs(axes[0]), half), wp.dot(wp.abs(axes[1]), half), wp.dot(wp.abs(axes[2]), half))
    return center - extent, center + extent


@wp.func
def swept_bounds(surfaces: Surfaces, index: int):  # type: ignore[no-untyped-def]
    body = surfaces.bodies[index]
    frame = surfaces.frame_motions[index]
    root = surfaces.bvh_nodes[body.root]
    first_low, first_high = world_box(root.low, root.high, frame.first_origin, frame.first_axes)
    last_low, last_high = world_box(root.low, root.high, frame.last_origin, frame.last_axes)
    # This also holds the paths of any first part of the move, curved or straight.
    low = wp.min(first_low, last_low) - vec3(frame.acceleration / FOUR)
    high = wp.max(first_high, last_high) + vec3(frame.acceleration / FOUR)
    if body.motion == RIGID:
        radius = vec3(PATH_OVERSHOOT * body.bounding_radius)
        low = wp.max(low, wp.min(frame.first_origin, frame.last_origin) - radius)
        high = wp.min(high, wp.max(frame.first_origin, frame.last_origin) + radius)
    margin = vec3(HALF * CONTACT_REACH * body.gap + body.surface_radius + frame.deviation)
    return low - margin, high + margin


@wp.func
def stay_in_line(
    surfaces: Surfaces,
    body: int,
    own: Moving,
    corners: wp.vec4i,
    theirs: Moving,
    others: wp.vec4i,
    reach: f64,
) -> bool:
    """Whether two segments of one rod stay out of reach. That of near neighbours is less: see `gap_of`."""
    axis = wp.normalize(theirs.last[0] + theirs.last[1] - own.last[0] - own.last[1])
    full = TWO * surfaces.bodies[body].surface_radius + surfaces.bodies[body].gap
    first = surfaces.bodies[body].first_vertex
    for i in range(2):
        for j in range(2):
            at_rest = wp.length(surfaces.rest[first + others[j]] - surfaces.rest[first + corners[i]])
            early = wp.dot(axis, theirs.first[j] - own.first[i])
            late = wp.dot(axis, theirs.last[j] - own.last[i])
            if corners[i] != others[j] and wp.min(early, late) <= reach - wp.max(full - HALF * at_rest, ZERO):
                return False
    return True


@wp.func
def near_features(
    surfaces: Surfaces, own: Moving, corners: wp.vec4i, other: int, triangle: int, reach: f64, same: bool
) -> int:
    other_corners = surfaces.triangles[surfaces.bodies[other].first_triangle + triangle]
    own_parts = corners[FLAGS] & OWN_PARTS
    other_parts = other_corners[FLAGS] & OWN_PARTS
    features = features_of(own_parts, other_parts)
    if same:
        features = without_joined(features, corners, other_corners)
    if features == 0:
        return 0
    early = mat33()
    late = mat33()
    for k in range(3):
        chord = surfaces.chords[surfaces.bodies[other].first_vertex + other_corners[k]]
        early[k] = chord.first
        late[k] = chord.last
    theirs = Moving()
    theirs.first = early
    theirs.last = late
    if same and corners[1] == corners[2]:
        if stay_in_line(surfaces, other, own, corners, theirs, other_corners, reach):
            return 0
    own_parts = live_parts(own, theirs, own_parts, reach)
    if own_parts < 0:
        return 0
    features &= features_of(own_parts, other_parts)
    if features == 0:
        return 0
    other_parts = live_parts(theirs, own, other_parts, reach)
    if other_parts < 0:
        return 0
    return features & features_of(own_parts, other_parts)
