"""The field of a point dipole, in a form that is quick to add up."""

import math

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, TWO, f64, joined, mat33, vec3, vec6
from mime_warp.kernels.fields.values import FieldValue

MU0_OVER_4PI = f64(0.99999999986797e-7)  # T m/A, by CODATA 2022
MU0 = f64(4.0 * math.pi * float(MU0_OVER_4PI))

# B, and then G_xx, G_yy, G_xy, G_xz and G_yz over 3, all over mu0 / (4 pi). G is symmetric, with no trace.
packed = wp.types.vector(8, f64)


@wp.struct
class Dipole:
    position: vec3  # m, in the world frame
    moment: vec3  # A m^2


@wp.func
def packed_field(moment: vec3, offset: vec3, square: f64) -> packed:
    """At `offset` in m from a dipole. `square` is its squared length, or more to soften the field."""
    inverse = ONE / square
    third = inverse * wp.sqrt(inverse)
    fifth = third * inverse
    along = fifth * wp.dot(moment, offset)
    flux = THREE * along * offset - third * moment
    u = fifth * moment - f64(2.5) * along * inverse * offset
    return packed(
        flux[0],
        flux[1],
        flux[2],
        TWO * u[0] * offset[0] + along,
        TWO * u[1] * offset[1] + along,
        u[0] * offset[1] + u[1] * offset[0],
        u[0] * offset[2] + u[2] * offset[0],
        u[1] * offset[2] + u[2] * offset[1],
    )


@wp.func
def unpacked(sums: packed) -> FieldValue:
    """B in T, and its gradient in T/m."""
    gradient = mat33(
        sums[3], sums[5], sums[6], sums[5], sums[4], sums[7], sums[6], sums[7], -sums[3] - sums[4]
    )
    return FieldValue(MU0_OVER_4PI * vec3(sums[0], sums[1], sums[2]), THREE * MU0_OVER_4PI * gradient)


@wp.func
def dipole_field(moment: vec3, offset: vec3) -> FieldValue:
    return unpacked(packed_field(moment, offset, wp.length_sq(offset)))


@wp.func
def wrench_on(moment: vec3, field: FieldValue) -> vec6:
    """G^T m and m x B."""
    return joined(moment * field.gradient, wp.cross(moment, field.vector))
