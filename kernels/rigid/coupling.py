"""Hands rigid bodies to the coupled solve, and takes its result."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    THREE,
    ZERO,
    angular,
    block_of,
    f64,
    identity,
    joined,
    linear,
    mat66,
    orientation_of,
    position_of,
    symmetric_part,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LARGEST_WOBBLE
from mime_warp.kernels.base.tracing import is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.rigid.free_motion import Coasting, RigidBodies, Stride, is_jointed
from mime_warp.kernels.types.clock import Clock, limit_substep
from mime_warp.kernels.types.confinements import seen_from
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.particles import Body, Particles, Resistance, kick_of

wp.set_module_options(OPTIONS)


@wp.func
def add_resistance(resistance: mat66, mass: f64, particle: int, particles: Particles) -> None:
    """Add to a particle its added mass, and its implicit drag times the time for which that acts.

    Only the symmetric part is used, as conjugate gradients require. As much as possible goes into the mass
    and the inertia, since the solver scales its tolerances and penalties by those.
    """
    sliding = symmetric_part(block_of(resistance, 0, 0))
    turning = symmetric_part(block_of(resistance, 3, 3))
    mean = wp.trace(sliding) / THREE
    rest = Resistance()
    rest.sliding = sliding - mean * identity()
    rest.coupling = HALF * (block_of(resistance, 3, 0) + wp.transpose(block_of(resistance, 0, 3)))
    rest.grounded = wp.where(mean > ZERO, 1, 0)
    particles.resistance[particle] = rest
    particles.mass[particle] = mass + mean
    particles.inertia[particle] = particles.inertia[particle] + turning


@wp.func
def wobble_of(coasting: Coasting, dt: f64) -> f64:
    """In rad. The solve takes the body's inertia as fixed, which errs by about this fraction."""
    mean = wp.trace(coasting.inertia) / THREE
    uneven = coasting.inertia - mean * identity()
    return dt * wp.length(angular(coasting.twist)) * wp.sqrt(HALF * wp.ddot(uneven, uneven)) / mean


@wp.kernel
def enter(
    launch: LaunchRange,
    clock: Clock,
    rigid: RigidBodies,
    supported: wp.array[int],
    bodies: wp.array[Body],
    particles: Particles,
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = rigid.particle[row]
        if particle < 0 or clock.failed[rigid.world[row]] == 1:
            continue
        particles.position[particle] = position_of(rigid.pose[row])
        particles.orientation[particle] = orientation_of(rigid.pose[row])
        body = particles.body[particle]
        substep = clock.substeps[rigid.world[row]]
        coasting = rigid.coasting[row]
        particles.inertia[particle] = coasting.inertia
        particles.predicted[particle] = rigid.strides[row].twist
        particles.trial[particle] = coasting.twist
        if supported[body] == 1 and not is_jointed(rigid, row):
            limit_substep(clock, rigid.world[row], wobble_of(coasting, substep.dt) / LARGEST_WOBBLE)
        if rigid.resistance.shape[0] > 0:
            resistance = rigid.resistance[row]
            implicit = coasting.implicit_fraction * substep.inertia_dt * resistance
            if rigid.added_mass.shape[0] > 0:
                implicit += rigid.added_mass[row]
            add_resistance(implicit, rigid.mass[row], particle, particles)
            bodies[body].damping = wp.trace(block_of(resistance, 0, 0)) / (THREE * clock.dt)
        if rigid.confinements.shape[0] > 0:
            confinement = seen_from(rigid.confinements[row], particles.position[particle], rigid.margin[row])
            confinement.pressed = 0
            particles.confinements[particle] = confinement


@wp.kernel
def leave(launch: LaunchRange, particles: Particles, outcome: Outcome, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = rigid.particle[row]
        if particle >= 0:
            body = particles.body[particle]
            coasting = rigid.coasting[row]
            twist = particles.safe[particle]
            stride = rigid.strides[row]
            stride.momentum = stride.momentum + coasting.inertia * angular(twist - stride.twist)
            stride.twist = twist
            if twist == vec6() and not is_traced():  # it sleeps
                stride = Stride()
            elif outcome.supported[body] == 1:
                trend = particles.extrapolations[body]
                substep = particles.substeps[body]
                change = twist - coasting.twist
                turning = kick_of(trend, substep, coasting.inertia * angular(change), vec3())
                if outcome.rebounded[body] == 1:  # it flies again, so its laws' torque lasts
                    turning = angular(stride.kick)
                stride.kick = joined(kick_of(trend, substep, linear(change), rigid.gravity), turning)
            rigid.strides[row] = stride
            if rigid.confinements.shape[0] > 0:
                rigid.confinements[row].pressed = particles.confinements[particle].pressed
                rigid.confinements[row].normal = particles.confinements[particle].normal
