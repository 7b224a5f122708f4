"""What spheres, capsules, cylinders and tori share.

A spin about its axis changes nothing of such a shape. So its hull has a frame of its own, at its centre,
which follows only the swing of the axis: the least rotation that takes it from one direction to the next.
A sphere's hull does not turn at all.
"""

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, HALF, ONE, THREE, TINY, TWO, ZERO, f64, quat, vec3
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.thresholds import PARALLEL_SQUARED_SINE
from mime_warp.kernels.collision.culling import Moving
from mime_warp.kernels.collision.distance import along
from mime_warp.kernels.types.surfaces import BvhNode, Round


@wp.func
def hull_orientation(shape: Round, spoke: vec3, start: quat, now: quat) -> quat:
    """For a body whose orientation has gone from `start`, as the step began, to `now`."""
    frame = start * shape.orientation
    seen = wp.quat_rotate_inv(frame, spoke)
    if wp.length_sq(seen) > ZERO:
        frame = frame * turn_by(vec3(ZERO, ZERO, wp.atan2(seen[1], seen[0])))
    first = wp.quat_rotate(start, shape.axis)
    halfway = first + wp.quat_rotate(now, shape.axis)
    if wp.length_sq(shape.axis) == ZERO:
        return frame
    if wp.length_sq(halfway) < PARALLEL_SQUARED_SINE:
        return frame * quat(ONE, ZERO, ZERO, ZERO)
    pivot = wp.cross(first, halfway)
    return wp.normalize(quat(pivot[0], pivot[1], pivot[2], HALF * wp.length_sq(halfway))) * frame


@wp.func
def hidden_motion(shape: Round, radius: f64, orientation: quat, early: vec3, late: vec3):  # type: ignore[no-untyped-def]
    """What the hull's two ends do not show of a turn between two rotation vectors.

    That is the rotation in rad that bends its paths as much, and a bound in m on how far it strays from them.
    `radius` is the body's bounding one.
    """
    axis = wp.quat_rotate(orientation, shape.axis)
    spin = wp.length(late - early)
    tumble = wp.length(wp.cross(late - early, axis)) + spin * wp.min(wp.length(wp.cross(early, axis)), ONE)
    tumble = wp.min(tumble, spin)
    eccentricity = wp.length(shape.centre - wp.dot(shape.centre, shape.axis) * shape.axis)
    # A parabola's error goes by the arm times the cube of the rotation.
    rotation = wp.max(tumble, spin * wp.pow(eccentricity / radius, ONE / THREE))
    return rotation, wp.min(spin * (spin * eccentricity + TWO * tumble * radius) / FOUR, TWO * radius)


@wp.func
def lowest_along(direction: vec3, start: vec3, end: vec3, disc: f64) -> f64:
    overhang = disc * wp.length(wp.cross(wp.normalize(end - start), direction))
    return wp.min(wp.dot(start, direction), wp.dot(end, direction)) - overhang


@wp.func
def clears_box(own: Moving, disc: f64, box: BvhNode, reach: f64) -> bool:
    """Whether a segment, swollen by a disc of radius `disc` about it, stays `reach` from a box.

    The box about a round body takes in far more of a fine mesh than the body can touch.
    """
    start = HALF * (own.first[0] + own.last[0])
    edge = HALF * (own.first[1] + own.last[1]) - start
    nearest = HALF * (box.low + box.high)
    nearest = wp.min(wp.max(start + along(nearest - start, edge) * edge, box.low), box.high)
    between = start + along(nearest - start, edge) * edge - nearest
    axis = wp.normalize(edge)
    radial = between - wp.dot(between, axis) * axis
    direction = wp.normalize(between - radial * wp.min(disc / wp.max(wp.length(radial), TINY), ONE))
    corner = wp.max(wp.cw_mul(box.low, direction), wp.cw_mul(box.high, direction))
    early = lowest_along(direction, own.first[0], own.first[1], disc)
    late = lowest_along(direction, own.last[0], own.last[1], disc)
    return wp.min(early, late) - (corner[0] + corner[1] + corner[2]) > reach
