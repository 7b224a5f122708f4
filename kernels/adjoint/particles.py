"""The forces on the particles of a solved substep, which balance. The kernels that find them are traced."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, angular, identity, joined, linear, mat33, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.tracing import revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.linear.assembly import incident_contact
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.contacts import ContactWorkspace
from mime_warp.kernels.types.islands import AWAKE, Island, Islands
from mime_warp.kernels.types.linear_system import LinearSystem, TermSums
from mime_warp.kernels.types.particles import (
    ARTICULATED,
    FIXED,
    IMMOVABLE,
    ORIENTED,
    Body,
    Particles,
)

wp.set_module_options(OPTIONS)


@wp.kernel
def find_sleepers(
    launch: LaunchRange, clock: Clock, bodies: wp.array[Body], islands: Islands, any_asleep: wp.array[int]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        if islands.sleep[index] != AWAKE and may_commit(clock, bodies[index].world):
            raise_flag(any_asleep)


@wp.kernel
def reopen(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    system: LinearSystem,
) -> None:
    """Make every island that has been solved iterate again, at its solution."""
    for particle in grid_stride(launch, wp.tid()):
        body = particles.body[particle]
        particles.trial[particle] = particles.safe[particle]
        particles.proximal_center[particle] = particles.safe[particle]
        system.idle[particle] = int(particles.role[particle] == IMMOVABLE)
        if particle == bodies[body].first_particle:
            island = Island()
            if islands.label[body] == body and bodies[body].motion != FIXED:
                island.active = int(may_commit(clock, bodies[body].world))
            island.iterating = island.active
            island.collision_free = 1
            island.solves = 2
            island.relaxation = ONE
            island.stiffness_ratio = islands.states[body].stiffness_ratio
            islands.states[body] = island


@wp.kernel
def note_approaches(launch: LaunchRange, particles: Particles) -> None:
    """While `trial` holds the last substep's velocity, as in `passes.begin_particles`."""
    for particle in grid_stride(launch, wp.tid()):
        if particles.role[particle] != IMMOVABLE:
            approach = particles.approaches[particle]
            approach.initial = revalued(particles.trial[particle], approach.initial)
            approach.free = revalued(particles.predicted[particle], approach.free)
            particles.approaches[particle] = approach


@wp.kernel
def take_solution(
    launch: LaunchRange, workspace: ContactWorkspace, particles: Particles, turns: wp.array[mat33]
) -> None:
    """`turns` is as in `linearise_forces`."""
    for particle in grid_stride(launch, wp.tid()):
        velocity = particles.safe[particle]
        particles.trial[particle] = velocity
        role = particles.role[particle]
        is_touched = workspace.starts[particle] < workspace.starts[particle + 1]
        if is_touched and (role == ORIENTED or role == ARTICULATED):
            turn = turn_by(particles.substeps[particles.body[particle]].dt * angular(velocity))
            turns[particle] = wp.quat_to_matrix(turn) - identity()


@wp.func
def inertial_force(particles: Particles, particle: int) -> vec6:
    """With the implicit drag, as in `assemble`."""
    dt = particles.substeps[particles.body[particle]].inertia_dt
    deceleration = (particles.predicted[particle] - particles.trial[particle]) / dt
    force = particles.mass[particle] * linear(deceleration)
    torque = particles.inertia[particle] * angular(deceleration)
    if particles.resistance.shape[0] > 0:
        resistance = particles.resistance[particle]
        force += resistance.sliding * linear(deceleration) + angular(deceleration) * resistance.coupling
        torque += resistance.coupling * linear(deceleration)
    return joined(force, torque)


@wp.kernel
def sum_forces(
    launch: LaunchRange,
    particles: Particles,
    sums: TermSums,
    workspace: ContactWorkspace,
    system: LinearSystem,
) -> None:
    """Into `system.residual`, where reduced coordinates take those of their particles."""
    for particle in grid_stride(launch, wp.tid()):
        role = particles.role[particle]
        force = vec3()
        if sums.force.shape[0] > 0:
            force = sums.force[particle]
        if particles.memories.shape[0] > 0:
            force = particles.memories[particle].weight * force + particles.memories[particle].force
            particles.memories[particle].total = revalued(force, particles.memories[particle].total)
        if role == IMMOVABLE:
            continue
        total = vec6()
        if role != ARTICULATED:  # whose mechanism has its inertia and its drag
            total = joined(force, vec3()) + inertial_force(particles, particle)
        for place in range(workspace.starts[particle], workspace.starts[particle + 1]):
            contact = workspace.members[place] // workspace.slots
            if workspace.acting[contact] >= 0:
                entry = incident_contact(workspace, contact, workspace.members[place] % workspace.slots)
                pushing = workspace.linearised[contact].force
                total += joined(entry.weight * pushing, wp.cross(entry.arm, pushing))
        system.residual[particle] = total
