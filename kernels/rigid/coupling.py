"""Hands rigid bodies to the coupled solve, and takes its result."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    THREE,
    ZERO,
    block_of,
    f64,
    identity,
    mat66,
    orientation_of,
    position_of,
    symmetric_part,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.rigid.free_motion import RigidBodies, inertia_of
from mime_warp.kernels.types.clock import Clock
from mime_warp.kernels.types.confinements import seen_from
from mime_warp.kernels.types.particles import Body, Particles, Resistance

wp.set_module_options(OPTIONS)


@wp.func
def add_resistance(
    resistance: mat66, mass: f64, particle: int, bodies: wp.array[Body], particles: Particles
) -> None:
    """Add implicit drag to a particle.

    Only its symmetric part is used, as conjugate gradients require. As much as possible goes into the mass
    and the inertia, since the solver scales its tolerances and penalties by those.
    """
    dt = particles.substeps[particles.body[particle]].inertia_dt
    sliding = dt * symmetric_part(block_of(resistance, 0, 0))
    turning = dt * symmetric_part(block_of(resistance, 3, 3))
    mean = wp.trace(sliding) / THREE
    rest = Resistance()
    rest.sliding = sliding - mean * identity()
    rest.coupling = HALF * dt * (block_of(resistance, 3, 0) + wp.transpose(block_of(resistance, 0, 3)))
    rest.grounded = wp.where(mean > ZERO, 1, 0)
    particles.resistance[particle] = rest
    particles.mass[particle] = mass + mean
    particles.inertia[particle] = particles.inertia[particle] + turning
    bodies[particles.body[particle]].damping = mean / (
        particles.substeps[particles.body[particle]].dt * particles.substeps[particles.body[particle]].dt
    )


@wp.kernel
def enter(
    launch: LaunchRange, clock: Clock, rigid: RigidBodies, bodies: wp.array[Body], particles: Particles
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = rigid.particle[row]
        if particle < 0 or clock.failed[rigid.world[row]] == 1:
            continue
        particles.position[particle] = position_of(rigid.pose[row])
        particles.orientation[particle] = orientation_of(rigid.pose[row])
        particles.inertia[particle] = inertia_of(rigid, row)
        particles.predicted[particle] = rigid.solved[row]
        particles.trial[particle] = rigid.twist[row]
        if rigid.resistance.shape[0] > 0:
            add_resistance(rigid.resistance[row], rigid.mass[row], particle, bodies, particles)
        if rigid.confinements.shape[0] > 0:
            confinement = seen_from(rigid.confinements[row], particles.position[particle], rigid.margin[row])
            confinement.pressed = 0
            particles.confinements[particle] = confinement


@wp.kernel
def leave(launch: LaunchRange, particles: Particles, rigid: RigidBodies) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = rigid.particle[row]
        if particle >= 0:
            rigid.solved[row] = particles.safe[particle]
            if rigid.confinements.shape[0] > 0:
                rigid.confinements[row].pressed = particles.confinements[particle].pressed
                rigid.confinements[row].normal = particles.confinements[particle].normal
