"""From a pair of features to its four vertices, their motion, and whether they meet."""

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, ONE, ZERO, f64, mat33, vec3
from mime_warp.kernels.base.thresholds import (
    CAP_SINE,
    CCD_CLEARANCE,
    CONTACT_REACH,
    SEARCH_SLACK,
    SOLID_SELF_GAP,
)
from mime_warp.kernels.collision.ccd import Motion
from mime_warp.kernels.collision.distance import nearest_points
from mime_warp.kernels.collision.shapes.table import (
    WITH_DISCS,
    impact_time,
    is_hexagon,
    nearest_at,
    nearest_of_cores,
    pair_type_of,
    primitive_of,
    separations_along,
)
from mime_warp.kernels.types.contacts import ContactKey, Stencil
from mime_warp.kernels.types.particles import IMMOVABLE
from mime_warp.kernels.types.surfaces import (
    FLAGS,
    INTERNAL_SHIFT,
    Surfaces,
    particle_of,
    path_of,
)

# Features 0-2 are a corner of the querying triangle with the other's face, and 3-5 the reverse.
# Feature 6 + 3 i + j is edge i of the querying triangle with edge j of the other.
FEATURES = wp.constant(16)
# In place of a time of impact, for a pair that is no contact:
APART = f64(2.0)  # it has `SEARCH_SLACK` to spare, throughout the move and at its end
GRAZING = f64(3.0)  # it has that only at the end
TIGHT = f64(4.0)  # it may have none


@wp.func
def stencil_of(surfaces: Surfaces, body: int, key: ContactKey) -> Stencil:
    """For a `key` of the querying `body`."""
    other = key.body
    feature = key.feature % FEATURES
    own = surfaces.triangles[surfaces.bodies[body].first_triangle + key.triangle]
    theirs = primitive_of(surfaces, other, key.feature // FEATURES)
    stencil = Stencil()
    if feature < 6:
        stencil.internal = wp.where(feature < 3, theirs[FLAGS], own[FLAGS]) >> INTERNAL_SHIFT
    own += wp.vec4i(surfaces.bodies[body].first_vertex)
    theirs += wp.vec4i(surfaces.bodies[other].first_vertex)
    stencil.bodies = wp.vec2i(body, other)
    stencil.split = 1
    if feature < 3:
        stencil.vertices = wp.vec4i(own[feature], theirs[0], theirs[1], theirs[2])
    elif feature < 6:
        stencil.bodies = wp.vec2i(other, body)
        stencil.vertices = wp.vec4i(theirs[feature - 3], own[0], own[1], own[2])
    else:
        i = feature // 3 - 2
        j = feature % 3
        stencil.vertices = wp.vec4i(own[i], own[(i + 1) % 3], theirs[j], theirs[(j + 1) % 3])
        stencil.split = 2
    return stencil


@wp.func
def motion_of(surfaces: Surfaces, stencil: Stencil) -> Motion:
    o = path_of(surfaces, stencil.bodies[0], stencil.vertices[0])
    a = path_of(
        surfaces, wp.where(stencil.split == 1, stencil.bodies[1], stencil.bodies[0]), stencil.vertices[1]
    )
    b = path_of(surfaces, stencil.bodies[1], stencil.vertices[2])
    c = path_of(surfaces, stencil.bodies[1], stencil.vertices[3])
    motion = Motion()
    motion.start = wp.matrix_from_rows(a.first - o.first, b.first - o.first, c.first - o.first)
    motion.curve = FOUR * wp.matrix_from_rows(o.bulge - a.bulge, o.bulge - b.bulge, o.bulge - c.bulge)
    end = wp.matrix_from_rows(a.last - o.last, b.last - o.last, c.last - o.last)
    motion.rate = end - motion.start - motion.curve
    motion.split = stencil.split
    return motion


@wp.func
def radius_of(surfaces: Surfaces, stencil: Stencil, side: int) -> f64:
    """In m: how far that side's matter reaches beyond its vertices. A tapered segment takes its thick end."""
    if surfaces.radii.shape[0] == 0:
        return surfaces.bodies[stencil.bodies[side]].surface_radius
    first = side * stencil.split
    last = wp.where(side == 0, stencil.split - 1, 3)
    return wp.max(surfaces.radii[stencil.vertices[first]], surfaces.radii[stencil.vertices[last]])


@wp.func
def gap_of(surfaces: Surfaces, stencil: Stencil):  # type: ignore[no-untyped-def]
    """The pair's gap, and the least distance that the gap lies beyond, in m.

    Within one body their sum stays below the distance at rest, or a fine mesh would repel itself.
    """
    first = stencil.bodies[0]
    second = stencil.bodies[1]
    gap = wp.min(surfaces.bodies[first].gap, surfaces.bodies[second].gap)
    min_distance = radius_of(surfaces, stencil, 0) + radius_of(surfaces, stencil, 1)
    if first != second:
        return gap, min_distance
    origin = surfaces.rest[stencil.vertices[0]]
    offsets = mat33()
    for k in range(3):
        offsets[k] = surfaces.rest[stencil.vertices[k + 1]] - origin
    share = wp.where(min_distance > ZERO, HALF, SOLID_SELF_GAP)
    scale = wp.min(share * nearest_points(offsets, stencil.split).distance / (gap + min_distance), ONE)
    return scale * gap, scale * min_distance


@wp.func
def is_immovable(surfaces: Surfaces, stencil: Stencil) -> bool:
    for k in range(4):
        body = stencil.bodies[wp.where(k < stencil.split, 0, 1)]
        if surfaces.roles[particle_of(surfaces, body, stencil.vertices[k])] != IMMOVABLE:
            return False
    return True


@wp.func
def hull_axes(surfaces: Surfaces, body: int, time: f64) -> mat33:
    """Near enough for directions, since a move turns it little."""
    first = surfaces.frame_motions[body].first_axes
    return first + time * (surfaces.frame_motions[body].last_axes - first)


@wp.func
def axis_at(surfaces: Surfaces, body: int, time: f64) -> vec3:
    """Of a round body."""
    return wp.normalize(hull_axes(surfaces, body, time) * vec3(ZERO, ZERO, ONE))


@wp.func
def is_off_cap(surfaces: Surfaces, stencil: Stencil, time: f64, normal: vec3) -> bool:
    """Whether a side is a cylinder's hexagon that is not pushed about flat on. The solid then stands in."""
    for side in range(2):
        if is_hexagon(surfaces, stencil, side):
            if wp.length(wp.cross(axis_at(surfaces, stencil.bodies[side], time), normal)) > CAP_SINE:
                return True
    return False


@wp.func
def query_pair(surfaces: Surfaces, stencil: Stencil, narrowing: f64) -> f64:
    """The time of impact if below 1; 1 if the pair only ends the move within reach; else APART or more.

    `narrowing` is the pair's own gap over its full one.
    """
    first = stencil.bodies[0]
    second = stencil.bodies[1]
    if stencil.split == 1 and is_hexagon(surfaces, stencil, 1):
        return APART  # the solid meets that corner at the same point
    motion = motion_of(surfaces, stencil)
    pair = pair_type_of(surfaces, stencil)
    gap = wp.min(surfaces.bodies[first].gap, surfaces.bodies[second].gap)
    min_distance = surfaces.bodies[first].surface_radius + surfaces.bodies[second].surface_radius
    # For most pairs, the direction that parts them at the start shows that they stay out of reach.
    start = nearest_of_cores(pair, motion, ZERO)
    lowest, end = separations_along(pair, motion, start.normal)
    slack = SEARCH_SLACK * gap
    passing = min_distance + CCD_CLEARANCE * gap
    if lowest > passing and end > min_distance + CONTACT_REACH * gap:
        return wp.where(lowest > passing + slack, APART, GRAZING)
    if pair.entry == WITH_DISCS:
        start = nearest_at(pair, motion, ZERO)
        lowest, end = separations_along(pair, motion, start.normal)
        if lowest > passing and end > min_distance + CONTACT_REACH * gap:
            return wp.where(lowest > passing + slack, APART, GRAZING)
    gap, min_distance = gap_of(surfaces, stencil)
    if gap == ZERO or is_immovable(surfaces, stencil):
        return APART
    # A state that the user wrote may start within the least distance.
    floor = wp.where(
        start.distance > min_distance, min_distance, wp.max(HALF * start.distance, start.distance - gap)
    )
    # A pair that is very near may close only a little, or a run of moves would wear its distance away.
    nearness = wp.min((start.distance - floor) / (CCD_CLEARANCE * narrowing * gap), ONE)
    clearance = nearness * (ONE - HALF * nearness) * CCD_CLEARANCE * narrowing * gap
    time = f64(ONE)
    if lowest <= floor + clearance:
        time = wp.min(impact_time(pair, motion, start, floor, clearance), ONE)
        if time < ONE and not (is_hexagon(surfaces, stencil, 0) or is_hexagon(surfaces, stencil, 1)):
            return time
    last = nearest_at(pair, motion, time)
    if time < ONE or last.distance < min_distance + CONTACT_REACH * gap:
        return wp.where(is_off_cap(surfaces, stencil, time, last.normal), TIGHT, time)
    if last.distance < min_distance + gap + slack:
        return TIGHT
    return wp.where(lowest > min_distance + CCD_CLEARANCE * gap + slack, APART, GRAZING)
