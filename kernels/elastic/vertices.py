"""The vertices of deformable bodies, before and after the coupled solve."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    THREE,
    ZERO,
    angular,
    f64,
    identity,
    is_positive,
    joined,
    linear,
    mat33,
    symmetric_part,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import Runs
from mime_warp.kernels.base.thresholds import VERTEX_RESISTANCE_ROUNDING
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, is_sound, may_commit
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.particles import Body, Particles
from mime_warp.kernels.types.summaries import MASS_MOMENTS, MassMoment

wp.set_module_options(OPTIONS)


@wp.struct
class Vertices:
    """A row for each vertex of each copy in each world."""

    gravity: vec3  # m/s^2
    world: wp.array[int]
    particle: wp.array[int]
    position: wp.array[vec3]  # m
    velocity: wp.array[vec3]  # m/s
    applied: wp.array[vec3]  # N
    mass: wp.array[f64]  # kg
    resistance: wp.array[mat33]  # N s/m; empty if none is delivered to any row
    is_owner: wp.array[int]  # 1 for the one vertex whose resistance sets its body's `damping`


@wp.kernel
def predict(
    launch: LaunchRange, clock: Clock, vertices: Vertices, bodies: wp.array[Body], particles: Particles
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = vertices.particle[row]
        mass = vertices.mass[row]
        predicted = vertices.velocity[row]
        sound = bool(True)
        resistance = mat33()
        if mass > ZERO:
            predicted = predicted + clock.substeps[vertices.world[row]].inertia_dt * (
                vertices.gravity + vertices.applied[row] / mass
            )
            if vertices.resistance.shape[0] > 0:
                resistance = clock.substeps[vertices.world[row]].inertia_dt * vertices.resistance[row]
                predicted = wp.inverse(identity() + resistance / mass) * predicted
                sound = is_positive(
                    symmetric_part(
                        identity() * VERTEX_RESISTANCE_ROUNDING
                        + resistance / (mass + wp.abs(wp.trace(resistance)))
                    )
                )
        if not (sound and is_sound(joined(predicted, vertices.position[row]))):
            clock.failed[vertices.world[row]] = 1
            continue
        dt = clock.substeps[vertices.world[row]].dt
        if vertices.resistance.shape[0] > 0:
            mean = wp.trace(resistance) / THREE
            particles.mass[particle] = mass + mean
            particles.resistance[particle].sliding = symmetric_part(resistance) - mean * identity()
            particles.resistance[particle].grounded = wp.where(mean > ZERO, 1, 0)
            if vertices.is_owner[row] == 1:
                bodies[particles.body[particle]].damping = mean / (dt * dt)
        particles.position[particle] = vertices.position[row]
        particles.predicted[particle] = joined(predicted, vec3())
        particles.trial[particle] = joined(vertices.velocity[row], vec3())


@wp.kernel
def commit(
    launch: LaunchRange, clock: Clock, particles: Particles, vertices: Vertices, moments: wp.array[MassMoment]
) -> None:
    for row in grid_stride(launch, wp.tid()):
        particle = vertices.particle[row]
        if may_commit(clock, vertices.world[row]):
            mean = linear(particles.safe[particle])
            vertices.velocity[row] = mean
            vertices.position[row] = vertices.position[row] + clock.substeps[vertices.world[row]].dt * mean
        mass = vertices.mass[row]
        moments[row] = MassMoment(mass * vertices.position[row], mass)


@wp.kernel
def publish_wrenches(
    launch: LaunchRange,
    bodies: wp.array[int],
    outcome: Outcome,
    positions: wp.array[vec3],
    runs: Runs,
    moments: wp.array[MassMoment],
    wrenches: wp.array[vec6],
) -> None:
    """The solver takes a body's wrench about its first vertex. Publish it about the centre of mass."""
    for row in grid_stride(launch, wp.tid()):
        if outcome.fresh[bodies[row]] == 0:
            continue
        total = MASS_MOMENTS.total(moments, runs.spans[row])
        arm = positions[runs.spans[row].first] - total.moment / total.mass
        wrench = outcome.wrench[bodies[row]]
        wrenches[row] = joined(linear(wrench), angular(wrench) + wp.cross(arm, linear(wrench)))
