"""A uniform field that turns. Its state is its direction, so no change of a command makes it jump."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, TAU, ZERO, f64, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.spans import span_of
from mime_warp.kernels.base.thresholds import FIELD_ALONG_AXIS, LARGEST_FIELD_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, limit_substep, may_commit

wp.set_module_options(OPTIONS)


@wp.struct
class Rotating:
    world: wp.array[int]
    magnitude: wp.array[f64]  # T
    frequency: wp.array[f64]  # Hz
    axis: wp.array[vec3]  # of any length
    heading: wp.array[vec3]  # where the field pointed at the end of the last step


@wp.func
def direction_of(heading: vec3, axis: vec3) -> vec3:
    """The nearest to `heading` that is across the unit vector `axis`. If they are parallel, y or else z."""
    across = heading - wp.dot(heading, axis) * axis
    if wp.length_sq(across) < FIELD_ALONG_AXIS:
        other = wp.where(wp.abs(axis[1]) < f64(0.9), vec3(ZERO, ONE, ZERO), vec3(ZERO, ZERO, ONE))
        across = other - wp.dot(other, axis) * axis
    return wp.normalize(across)


@wp.kernel
def limit_rotation(launch: LaunchRange, clock: Clock, fields: Rotating) -> None:
    for row in grid_stride(launch, wp.tid()):
        angle = TAU * wp.abs(fields.frequency[row]) * clock.substeps[fields.world[row]].dt
        limit_substep(clock, fields.world[row], angle / LARGEST_FIELD_ROTATION)


@wp.kernel
def evaluate(launch: LaunchRange, fields: Rotating, rows: wp.array[wp.vec2i], flux: wp.array[vec3]) -> None:
    for point in grid_stride(launch, wp.tid()):
        row = span_of(rows[point]).first
        # Normalising turns NaN into zero. This carries it to the reader, whose world then fails.
        poison = ZERO * (fields.frequency[row] + wp.length_sq(fields.axis[row]))
        direction = direction_of(fields.heading[row], wp.normalize(fields.axis[row]))
        flux[point] = (fields.magnitude[row] + poison) * direction


@wp.kernel
def turn(launch: LaunchRange, clock: Clock, fields: Rotating) -> None:
    for row in grid_stride(launch, wp.tid()):
        axis = wp.normalize(fields.axis[row])
        # A track that reverses the axis passes through zero, and the field then waits.
        if may_commit(clock, fields.world[row]) and wp.length_sq(axis) > ZERO:
            angle = TAU * fields.frequency[row] * clock.substeps[fields.world[row]].dt
            direction = direction_of(fields.heading[row], axis)
            fields.heading[row] = wp.cos(angle) * direction + wp.sin(angle) * wp.cross(axis, direction)
