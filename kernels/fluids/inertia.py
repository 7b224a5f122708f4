"""What the fluid's inertia adds to Stokes's drag: added mass, and a drag that grows faster than the speed."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TAU,
    THREE,
    TINY,
    TWO,
    ZERO,
    angular,
    block_of,
    f64,
    identity,
    joined,
    linear,
    mat33,
    mat66,
    symmetric_block,
    vec2,
    vec3,
    vec6,
)
from mime_warp.kernels.fluids.types import Loads, Shape, Swimmer

PLATE_TORQUE = f64(0.27)  # of an elliptic plate that turns about its short axis, at a drag coefficient of 1


@wp.func
def excess_drag(reynolds: f64) -> vec2:
    """A sphere's drag beyond Stokes's, as a fraction of that; and the power of `reynolds` that this goes by.

    It is Oseen's below 0.5, then Schiller and Naumann's, and past 1,000 that of a drag coefficient of 0.44.
    """
    fitted = f64(0.15) * wp.pow(reynolds, f64(0.687))
    if f64(3.0 / 16.0) * reynolds <= fitted:
        return vec2(f64(3.0 / 16.0) * reynolds, ONE)
    constant = f64(0.44 / 24.0) * reynolds - ONE
    return wp.where(constant > fitted, vec2(constant, ONE), vec2(fitted, f64(0.687)))


@wp.func
def with_inertia(given: Loads, swimmer: Swimmer, shape: Shape, axes: mat33, twist: vec6, flow: vec6) -> Loads:
    """For a rigid body with that `twist`, in a `flow` that is given as a twist too.

    Each drag is linearised about the present speed, so any step is stable.
    """
    loads = given
    slip = twist - flow
    principal = axes * shape.axes
    heading = wp.normalize(linear(slip))
    radii = shape.radii
    faces = vec3(radii[1] * radii[2], radii[2] * radii[0], radii[0] * radii[1])
    width = TWO * wp.sqrt(wp.length(wp.cw_mul(heading * principal, faces)))  # of a ball with its outline
    excess = excess_drag(swimmer.density * wp.length(linear(slip)) * width / swimmer.viscosity)
    secant = HALF * THREE * TAU * swimmer.viscosity * width * excess[0]
    sliding = secant * (identity() + excess[1] * wp.outer(heading, heading))
    force = secant * linear(slip)
    spin = angular(slip) * principal
    secants = vec3()
    tangents = vec3()
    for k in range(3):
        long = wp.max(radii[(k + 1) % 3], radii[(k + 2) % 3])
        short = wp.min(radii[(k + 1) % 3], radii[(k + 2) % 3])
        own = vec3(shape.axes[0, k], shape.axes[1, k], shape.axes[2, k])
        stokes = swimmer.viscosity * wp.dot(own, block_of(shape.resistance, 3, 3) * own)
        # A spinning sphere's boundary layer (Dennis, Singh and Ingham 1980), and a blade's form drag
        layer = f64(0.128) * long * wp.sqrt(swimmer.density * wp.abs(spin[k]) / swimmer.viscosity)
        skin = stokes * wp.max(layer - f64(0.361), ZERO)
        form = (
            PLATE_TORQUE
            * swimmer.density
            * wp.abs(spin[k])
            * radii[k]
            * (wp.pow(long, f64(4.0)) - wp.pow(short, f64(4.0)))
        )
        secants[k] = skin + form
        tangents[k] = skin + wp.where(skin > TINY, HALF * stokes * layer, ZERO) + TWO * form
    tangent = symmetric_block(sliding, mat33(), principal * wp.diag(tangents) * wp.transpose(principal))
    loads.resistance = loads.resistance + tangent
    drag = joined(force, principal * wp.cw_mul(secants, spin))
    # The pressure that accelerates the fluid acts on what it displaces, and on its added mass.
    push = swimmer.density * swimmer.volume * loads.acceleration
    loads.reactive = (
        joined(push, wp.cross(axes * shape.centroid, push))
        + loads.added_mass * joined(loads.acceleration, vec3())
        + kirchhoff_load(loads.added_mass, joined(linear(slip), angular(twist)))
    )
    loads.background = loads.background + tangent * twist - drag + loads.reactive
    return loads


@wp.func
def kirchhoff_load(added_mass: mat66, twist: vec6) -> vec6:
    """What it takes to turn the fluid's momentum with the body, with Munk's moment. It does no work."""
    momentum = added_mass * twist
    spin = angular(twist)
    turning = wp.cross(spin, angular(momentum)) + wp.cross(linear(twist), linear(momentum))
    return added_mass * joined(wp.cross(spin, linear(twist)), vec3()) - joined(
        wp.cross(spin, linear(momentum)), turning
    )
