"""Confinement: a surface that a body's centre stays within. The region that each leaves is convex."""

import warp as wp

from mime_warp.kernels.base.algebra import FOUR, ONE, TINY, TWO, ZERO, f64, identity, mat33, vec3
from mime_warp.kernels.base.thresholds import (
    CONFINEMENT_ITERATIONS,
    CONFINEMENT_TOLERANCE,
    LARGEST_EXPLICIT_PUSH,
    ON_CONFINEMENT,
)

# A confinement's shape.
UNCONFINED = wp.constant(0)
FLAT = wp.constant(1)
TUBE = wp.constant(2)
SPHERE = wp.constant(3)


@wp.struct
class Confinement:
    shape: int
    origin: vec3  # m
    axis: vec3  # a unit vector: a tube's axis, a plane's normal, and zero for a sphere
    radius: f64  # m
    restitution: f64
    # Within a step
    pressed: int  # 1 while the body is held on it
    normal: vec3  # there, toward the free side
    multiplier: f64  # N: the surface's normal force
    stiffness: f64  # N s/m, of the penalty that stands for it in the solve


@wp.func
def radial(confinement: Confinement, point: vec3) -> vec3:
    """From a tube's axis, or a sphere's centre."""
    offset = point - confinement.origin
    return offset - wp.dot(offset, confinement.axis) * confinement.axis


@wp.func
def clearance(confinement: Confinement, point: vec3) -> f64:
    if confinement.shape == FLAT:
        return wp.dot(point - confinement.origin, confinement.axis)
    return confinement.radius - wp.length(radial(confinement, point))


@wp.func
def inward(confinement: Confinement, point: vec3) -> vec3:
    if confinement.shape == FLAT:
        return confinement.axis
    return -wp.normalize(radial(confinement, point))


@wp.func
def seen_from(confinement: Confinement, position: vec3, margin: f64) -> Confinement:
    """With `position` as the origin, and drawn in by `margin`, but never past the body."""
    near = confinement
    near.origin = confinement.origin - position
    inset = wp.min(margin, clearance(near, vec3()))
    if confinement.shape == FLAT:
        near.origin = near.origin + inset * confinement.axis
    else:
        near.radius = wp.max(confinement.radius - inset, TINY)
    return near


@wp.func
def return_force(confinement: Confinement, move: vec3, compliance: mat33) -> vec3:
    """The least force in N that brings `move` back to the surface, given the `compliance` in m/N."""
    if confinement.shape == FLAT:
        return (
            -clearance(confinement, move)
            / wp.dot(confinement.axis, compliance * confinement.axis)
            * confinement.axis
        )
    # The force is -penalty times the radial vector that it leads to. Newton's method on one over that
    # vector's length, as for a trust region, rises to the answer without overshooting.
    across = identity() - wp.outer(confinement.axis, confinement.axis)
    radial_compliance = across * compliance * across
    penalty = f64(ZERO)
    reached = radial(confinement, move)
    inverse = identity()
    for _ in range(CONFINEMENT_ITERATIONS):
        excess = wp.length(reached) / confinement.radius - ONE
        if excess < CONFINEMENT_TOLERANCE:
            break
        penalty += excess * wp.length_sq(reached) / wp.dot(reached, inverse * (radial_compliance * reached))
        inverse = wp.inverse(identity() + penalty * radial_compliance)
        reached = inverse * radial(confinement, move)
    return -penalty * reached


@wp.func
def confinement_matrix(confinement: Confinement, dt: f64) -> mat33:
    """In N s/m: the Hessian of an active confinement. A curved one adds geometric stiffness."""
    along = wp.outer(confinement.normal, confinement.normal)
    matrix = confinement.stiffness * along
    if confinement.shape != FLAT and confinement.multiplier > ZERO:
        matrix += (
            dt
            * confinement.multiplier
            / confinement.radius
            * (identity() - wp.outer(confinement.axis, confinement.axis) - along)
        )
    return matrix


@wp.func
def touches(confinement: Confinement) -> bool:
    """Whether the body, which is at the origin, lies on the surface."""
    return clearance(confinement, vec3()) <= ON_CONFINEMENT * confinement.radius


@wp.func
def sliding_correction(confinement: Confinement, move: vec3) -> vec3:
    """What to add to a free `move` [m] that starts on a curved surface, so that sliding loses no energy.

    The surface pushes along its normal at the move's end, which slows the body. With this, the move ends
    where a push along the normal at its start would take it, as in SHAKE. That is explicit, and so fades out
    where the push would turn the body's path by much.
    """
    if confinement.shape <= FLAT or not touches(confinement) or clearance(confinement, move) >= ZERO:
        return vec3()
    normal = inward(confinement, vec3())
    reached = radial(confinement, move)
    across = reached - wp.dot(reached, normal) * normal
    radius = confinement.radius
    depth = wp.sqrt(wp.max(radius * radius - wp.length_sq(across), ZERO))
    push = wp.abs(wp.dot(reached, normal) + depth) / radius
    wanted = wp.length(reached) * wp.normalize(across - depth * normal)
    return (wanted - reached) / (ONE + wp.pow(push / LARGEST_EXPLICIT_PUSH, FOUR))


@wp.func
def rebound_speed(confinement: Confinement, velocity: vec3, acceleration: vec3) -> f64:
    """Newton's law of restitution, for a body that began the substep at the origin, with that `velocity`."""
    normal = wp.where(touches(confinement), inward(confinement, vec3()), confinement.normal)
    approach = wp.max(-wp.dot(velocity, normal), ZERO)
    fall = -TWO * wp.dot(acceleration, normal) * clearance(confinement, vec3())
    return confinement.restitution * wp.sqrt(approach * approach + wp.max(fall, ZERO))
