"""Confinement as a constraint on Newton's method, by an active set.

Every iterate is projected into the free region. That region is convex, so all states between two are in it.
"""

import warp as wp

from mime_warp.kernels.base.algebra import TINY, ZERO, joined, linear, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import CONFINEMENT_SLACK
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.confinements import UNCONFINED, clearance, inward
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import Body, Particles
from mime_warp.kernels.types.summaries import StepSummary

wp.set_module_options(OPTIONS)


@wp.kernel
def project_trials(
    launch: LaunchRange, after_step: int, bodies: wp.array[Body], islands: Islands, particles: Particles
) -> None:
    """A particle that has crossed its surface is put back on it, and held there until that would pull."""
    for particle in grid_stride(launch, wp.tid()):
        body = particles.body[particle]
        island = islands.label[body]
        if particles.confinements[particle].shape == UNCONFINED or islands.states[island].active == 0:
            continue
        if after_step == 1 and islands.states[island].step_length == ZERO:
            continue  # it waits for other islands, whose number of iterations must not matter
        confinement = particles.confinements[particle]
        dt = particles.substeps[particles.body[particle]].dt
        move = dt * linear(particles.trial[particle])
        distance = clearance(confinement, move)
        is_near = confinement.pressed == 1 and distance < CONFINEMENT_SLACK * dt * bodies[body].tolerance
        confinement.pressed = wp.where((distance < ZERO or is_near) and confinement.multiplier >= ZERO, 1, 0)
        confinement.normal = inward(confinement, move)
        if confinement.pressed == 0:
            confinement.multiplier = ZERO
        particles.confinements[particle] = confinement
        if distance < ZERO:
            correction = joined(distance / dt * confinement.normal, vec3())
            particles.trial[particle] = particles.trial[particle] - correction


@wp.kernel
def estimate_multipliers(
    launch: LaunchRange,
    bodies: wp.array[Body],
    islands: Islands,
    system: LinearSystem,
    particles: Particles,
    summaries: wp.array[StepSummary],
) -> None:
    """After a linear solve. A surface that pulls has yet to let go, so its pull counts as an error."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        particle = islands.particles[place]
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        confinement = particles.confinements[particle]
        multiplier = confinement.multiplier
        if confinement.pressed == 1 and system.idle[particle] == 0:
            # The surface would also bear what the inexact solve left unbalanced.
            force = confinement.stiffness * system.solution[particle] + system.residual[particle]
            multiplier = -wp.dot(confinement.normal, linear(force))
            particles.confinements[particle].multiplier = multiplier
        momentum = particles.mass[particle] * bodies[particles.body[particle]].tolerance
        error = wp.max(
            summaries[place].error,
            -multiplier * particles.substeps[particles.body[particle]].inertia_dt / (momentum + TINY),
        )
        summaries[place].error = error
        system.errors[particle] = error
