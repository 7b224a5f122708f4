"""A rigid body's response to loads, against a resistance that is implicit."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    ZERO,
    angular,
    block_of,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    vec6,
)
from mime_warp.kernels.base.thresholds import RIGID_RESISTANCE_ROUNDING


@wp.struct
class Mobility:
    """The inverse of M / dt + R, by its Schur complement."""

    sliding: mat33  # m/(N s): the inverse of m / dt + R_vv
    thrust: mat33  # m/rad: the velocity that an angular velocity takes away
    transfer: mat33  # m: the torque that a force takes away
    turning: mat33  # rad/(N m s)


@wp.func
def resisted(resistance: mat66, mass: f64, inertia: mat33, dt: f64) -> Mobility:
    body = Mobility()
    body.sliding = wp.inverse(mass / dt * identity() + block_of(resistance, 0, 0))
    body.thrust = body.sliding * block_of(resistance, 0, 3)
    body.transfer = block_of(resistance, 3, 0) * body.sliding
    damping = block_of(resistance, 3, 3) - block_of(resistance, 3, 0) * body.thrust
    body.turning = wp.inverse(inertia / dt + damping)
    return body


@wp.func
def unresisted(mass: f64, inverse_inertia: mat33, dt: f64) -> Mobility:
    body = Mobility()
    body.sliding = dt / mass * identity()
    body.turning = dt * inverse_inertia
    return body


@wp.func
def response(body: Mobility, load: vec6) -> vec6:
    """The twist that a `load` adds."""
    spin = body.turning * (angular(load) - body.transfer * linear(load))
    return joined(body.sliding * linear(load) - body.thrust * spin, spin)


@wp.func
def gives_power(resistance: mat66, twist: vec6) -> bool:
    """Whether v.Rv < 0, by more than rounding."""
    scale = f64(ZERO)
    for i in range(6):
        scale += wp.abs(resistance[i, i]) * twist[i] * twist[i]
    return wp.dot(twist, resistance * twist) < -RIGID_RESISTANCE_ROUNDING * scale
