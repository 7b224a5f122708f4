"""Estimates the load that each island's contacts bear, from which their penalties are set."""

import warp as wp

from mime_warp.kernels.base.algebra import TINY, ZERO, angular, f64, identity, linear, mat33
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.contacts import ContactCache, ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import ARTICULATED, ORIENTED, Body, Particles
from mime_warp.kernels.types.summaries import LOADS, Load

wp.set_module_options(OPTIONS)


@wp.kernel
def estimate_loads(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    cache: ContactCache,
    workspace: ContactWorkspace,
    load_limits: wp.array[f64],
    turns: wp.array[mat33],
    loads: wp.array[Load],
) -> None:
    """Also fills `turns` with each particle's rotation over the step, less the identity."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        particle = islands.particles[place]
        role = particles.role[particle]
        body = particles.body[particle]
        lost = particles.predicted[particle] - particles.trial[particle]
        impulse = particles.mass[particle] * wp.length(linear(lost))
        is_touched = workspace.starts[particle] < workspace.starts[particle + 1]
        if role == ARTICULATED and not is_touched:
            loads[place] = Load()
            continue
        if role == ORIENTED or role == ARTICULATED:
            turn = turn_by(particles.substeps[body].dt * angular(particles.trial[particle]))
            turns[particle] = wp.quat_to_matrix(turn) - identity()
            impulse += wp.length(particles.inertia[particle] * angular(lost)) / bodies[body].bounding_radius
        force = impulse / particles.substeps[body].inertia_dt
        if role == ARTICULATED:
            # A drive may push with far more than a link weighs, so its load is what its contacts bear.
            force = ZERO
            for member in range(workspace.starts[particle], workspace.starts[particle + 1]):
                force += cache.items[workspace.members[member] // workspace.slots].normal_multiplier
            force = wp.min(force, load_limits[body])
        # Nothing carries the mass of a kinematic link.
        loads[place] = Load(force, f64(1 - bodies[body].driven) * particles.mass[particle] * force)


@wp.kernel
def total_loads(launch: LaunchRange, loads: wp.array[Load], islands: Islands) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        if islands.states[index].iterating == 1:
            total = LOADS.total(loads, islands.runs.spans[index])
            islands.states[index].load = total.force
            islands.states[index].mass = total.weighted_mass / wp.max(total.force, TINY)
