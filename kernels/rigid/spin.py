"""How a rigid body turns over a substep, under no torque."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TINY, TWO, ZERO, f64, mat33, quat, vec3
from mime_warp.kernels.base.rotation import nearest_vector, rotation_vector, turn_by
from mime_warp.kernels.base.thresholds import (
    LARGEST_SPIN_PIECE,
    MIDPOINT_ITERATIONS,
    MIDPOINT_TOLERANCE,
    MOST_SPIN_PIECES,
    STEADY_SPIN,
)
from mime_warp.kernels.base.tracing import frozen, is_traced, revalued


@wp.func
def midpoint_residual(inertia: mat33, spin: vec3, middle: vec3, dt: f64) -> vec3:
    return inertia * (spin - middle) - HALF * dt * wp.cross(middle, inertia * middle)


@wp.func
def midpoint_spin(inertia: mat33, spin: vec3, dt: f64) -> vec3:
    """The angular velocity halfway through `dt`, by the implicit midpoint rule on Euler's equations.

    All is in the body's axes. That keeps both the energy and the size of the angular momentum.
    """
    own = frozen(inertia)
    middle = frozen(spin)
    inverse = mat33()
    for _ in range(MIDPOINT_ITERATIONS):
        gyroscopic = wp.skew(middle) * own - wp.skew(own * middle)
        inverse = wp.inverse(own + HALF * frozen(dt) * gyroscopic)
        correction = inverse * midpoint_residual(own, frozen(spin), middle, frozen(dt))
        middle += correction
        if wp.length_sq(correction) <= MIDPOINT_TOLERANCE * wp.length_sq(middle):
            break
    if is_traced():
        middle = revalued(inverse * midpoint_residual(inertia, spin, middle, dt), middle)
    return middle


@wp.func
def mean_spin(inertia: mat33, spin: vec3, dt: f64) -> vec3:
    """The body's rotation over `dt` as a vector, divided by `dt`. It starts with that `inertia` and `spin`.

    The rotation keeps the energy and the angular momentum exactly, as in Simo and Wong (1991). Their Cayley
    map falls short of the angle, which a further rotation about the angular momentum makes up.
    """
    momentum = inertia * spin
    squares = wp.length_sq(spin) * wp.length_sq(momentum)
    is_steady = not wp.length_sq(wp.cross(spin, momentum)) > STEADY_SPIN * squares
    if is_steady and not (is_traced() and squares > ZERO):
        return spin
    angle = dt * wp.length(spin)
    pieces = int(wp.min(angle / LARGEST_SPIN_PIECE + ONE, MOST_SPIN_PIECES))
    piece = wp.min(dt / f64(pieces), dt * LARGEST_SPIN_PIECE / angle)
    turn = quat(ZERO, ZERO, ZERO, ONE)
    phase = f64(ZERO)
    own = vec3(spin)
    for _ in range(pieces):
        middle = midpoint_spin(inertia, own, piece)
        half = HALF * piece * middle
        turn = wp.normalize(turn * quat(half[0], half[1], half[2], ONE))
        along = wp.dot(wp.normalize(middle), wp.normalize(inertia * middle))
        phase += along * (dt / f64(pieces) * wp.length(middle) - TWO * wp.atan(wp.length(half)))
        own = TWO * middle - own
    turn = turn_by(phase / wp.max(wp.length(momentum), TINY) * momentum) * turn
    return nearest_vector(rotation_vector(turn), dt * spin) / dt
