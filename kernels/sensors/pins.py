"""The forces that pinned vertices put on their links."""

import warp as wp

from mime_warp.kernels.base.algebra import linear, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.model import WorldIndex, row_in
from mime_warp.kernels.elastic.vertices import Solved, elastic_force
from mime_warp.kernels.types.clock import Clock, may_commit
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)


@wp.kernel
def find_pin_forces(
    launch: LaunchRange,
    clock: Clock,
    particles: Particles,
    solved: Solved,
    pins: wp.array[WorldIndex],
    forces: wp.array2d[vec3],
) -> None:
    """A vertex passes on its stress, its loads and its contacts, less what accelerates it."""
    for index in grid_stride(launch, wp.tid()):
        world = index // pins.shape[0]
        if not may_commit(clock, world):
            continue
        particle = row_in(pins[index % pins.shape[0]], world)
        held_back = linear(particles.predicted[particle] - particles.safe[particle])
        impulse = particles.mass[particle] * held_back
        if particles.resistance.shape[0] > 0:
            impulse += particles.resistance[particle].sliding * held_back
        force = elastic_force(particle, particles, solved) + impulse / clock.substeps[world].inertia_dt
        slots = solved.workspace.slots
        for place in range(solved.workspace.starts[particle], solved.workspace.starts[particle + 1]):
            member = solved.workspace.members[place]
            contact = solved.cache.items[member // slots]
            push = contact.normal_multiplier * contact.normal - contact.friction_multiplier
            force += solved.workspace.jacobians[member // slots].weights[member % slots] * push
        forces[world, index % pins.shape[0]] = force
