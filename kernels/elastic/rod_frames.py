"""The geometry of rods: the frames of their segments, and the strains that follow from those.

Frames are transported in time by the shortest rotation, as in Bergou et al., "Discrete Viscous Threads"
(2010). A hinge's strain is the rotation vector between its two frames, over the length that bends.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    TWO,
    ZERO,
    f64,
    identity,
    linear,
    mat33,
    quat,
    symmetric_part,
    vec2,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.rotation import rotation_vector, turn_by
from mime_warp.kernels.base.thresholds import REVERSED_SEGMENT, SEGMENT_BARRIER_ONSET, SERIES_SQUARED_ANGLE
from mime_warp.kernels.elastic.edges import edge_change, edge_of
from mime_warp.kernels.elastic.rod_types import Rods
from mime_warp.kernels.types.particles import Particles


@wp.func
def axis_of(frame: quat, axis: int) -> vec3:
    return wp.quat_rotate(frame, identity()[axis])


@wp.func
def spun(frame: quat, angle: f64) -> quat:
    return frame * turn_by(vec3(ZERO, ZERO, angle))


@wp.func
def transported(frame: quat, edge: vec3) -> quat:
    """By the shortest rotation that takes its z along `edge`."""
    start = axis_of(frame, 2)
    halfway = start + wp.normalize(edge)
    if wp.length_sq(halfway) < REVERSED_SEGMENT:
        halfway = axis_of(frame, 0)
    axis = wp.cross(start, halfway)
    return wp.normalize(quat(axis[0], axis[1], axis[2], wp.dot(start, halfway)) * frame)


@wp.func
def stored_frame(orientation: vec4) -> quat:
    return quat(orientation[1], orientation[2], orientation[3], orientation[0])


@wp.func
def segment_at(
    rods: wp.ref[Rods], particles: wp.ref[Particles], row: int, velocities: wp.array[vec6], time: f64
) -> vec3:
    """In m: the edge of a row that has one, `time` [s] into a step with these `velocities`."""
    return edge_of(
        particles, rods.rows[row].particle, rods.rows[rods.rows[row].after].particle, velocities, time
    )


@wp.func
def frame_at(
    rods: wp.ref[Rods], particles: wp.ref[Particles], row: int, near: quat, velocities: wp.array[vec6]
) -> quat:
    """At the step's end: the frame `near` on its segment, and spun to its handle if it has one."""
    dt = particles.substeps[rods.rows[row].body].dt
    frame = transported(near, segment_at(rods, particles, row, velocities, dt))
    handle = rods.rows[row].handle
    if handle < 0:
        return frame
    across = wp.quat_rotate_inv(frame, edge_of(particles, handle + 1, handle, velocities, dt))
    return spun(frame, wp.atan2(across[1], across[0]))


@wp.func
def handle_lever(rods: wp.ref[Rods], row: int) -> vec3:
    """In 1/m: the gradient of a clamped segment's angle, by the first particle of its handle."""
    return axis_of(rods.hinges[row].frame, 1) / (TWO * rods.pieces[row].radii[0])


@wp.func
def change_of(rods: wp.ref[Rods], row: int, velocities: wp.array[vec6], spin: f64) -> vec4:
    """Of a segment, for the particles' `velocities`. Its own `spin` counts unless it is clamped."""
    own = rods.rows[row]
    if own.after < 0:
        return vec4()
    edge = linear(velocities[rods.rows[own.after].particle]) - linear(velocities[own.particle])
    if own.handle >= 0:
        turning = wp.dot(handle_lever(rods, row), edge_change(own.handle + 1, own.handle, velocities))
        return vec4(edge[0], edge[1], edge[2], turning)
    return vec4(edge[0], edge[1], edge[2], spin)


@wp.func
def leading(values: vec4) -> vec3:
    return vec3(values[0], values[1], values[2])


@wp.func
def trailing(values: vec4) -> vec3:
    return vec3(values[1], values[2], values[3])


@wp.func
def stretch_strain(length: f64, rest: f64) -> vec2:
    """And its slope by the `length`. It turns logarithmic in deep compression, so no segment collapses."""
    onset = SEGMENT_BARRIER_ONSET * rest
    if length >= onset:
        return vec2(length / rest - ONE, ONE / rest)
    short = wp.max(length, TINY)
    return SEGMENT_BARRIER_ONSET * vec2(ONE + wp.log(short / onset), ONE / short) - vec2(ONE, ZERO)


@wp.func
def turn_between(first: quat, second: quat) -> vec3:
    """In rad, in the axes of either frame."""
    return rotation_vector(wp.quat_inverse(first) * second)


@wp.func
def quadratic_factor(square: f64) -> f64:
    """Of the last term in `turn_jacobian`, for a squared angle."""
    if square < SERIES_SQUARED_ANGLE:
        return (ONE + square / f64(60.0) * (ONE + square / f64(42.0))) / f64(12.0)
    half = HALF * wp.sqrt(square)
    return (ONE - half / wp.tan(half)) / square


@wp.func
def turn_jacobian(turn: vec3) -> mat33:
    """Of a rotation vector, by a small further rotation."""
    square = wp.length_sq(turn)
    factor = quadratic_factor(square)
    return wp.diag(vec3(ONE - factor * square)) - wp.skew(HALF * turn) + wp.outer(factor * turn, turn)


@wp.func
def turn_curvature(turn: vec3, moment: vec3) -> mat33:
    """The Hessian of `moment` dotted with a rotation vector, by a small further rotation."""
    square = wp.length_sq(turn)
    growth = (ONE + square / f64(21.0) * (ONE + square * f64(0.0375))) / f64(360.0)
    slope = wp.dot(turn, moment) * identity() + wp.outer(turn, moment) - TWO * wp.outer(moment, turn)
    slope = quadratic_factor(square) * slope - HALF * wp.skew(moment)
    slope += wp.outer(growth * wp.cross(turn, wp.cross(turn, moment)), turn)
    return symmetric_part(slope * turn_jacobian(turn))


@wp.func
def field_work(coupling: mat33, frame: quat) -> mat33:
    """In J: the sum of each field's outer product with its moment. Minus its trace is their energy."""
    return coupling * wp.transpose(wp.quat_to_matrix(frame))


@wp.func
def field_torque(work: mat33) -> vec3:
    return vec3(work[2, 1] - work[1, 2], work[0, 2] - work[2, 0], work[1, 0] - work[0, 1])
