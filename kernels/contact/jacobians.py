"""Ties contacts to their particles: each contact's Jacobian, and each particle's list of contacts."""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, f64, mat33, vec4
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.reductions import lower_bound
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.table import material_point
from mime_warp.kernels.contact.round_sides import round_side
from mime_warp.kernels.types.contacts import (
    UNMOVED,
    Candidate,
    ContactCache,
    ContactJacobian,
    ContactWorkspace,
    Stencil,
)
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED, IMMOVABLE, Particles, compliance_of
from mime_warp.kernels.types.surfaces import Surfaces, particle_of

wp.set_module_options(OPTIONS)


@wp.func
def slot_of(stencil: Stencil, corner: int) -> int:
    """A corner's slot in the Jacobian. The first corners of the two sides take slots 0 and 1."""
    if corner == stencil.split:
        return 1
    return wp.where(corner == 1, 2, corner)


@wp.func
def island_of_pair(surfaces: Surfaces, islands: Islands, stencil: Stencil) -> int:
    moving = surfaces.bodies[stencil.bodies[0]].motion != FIXED
    return islands.label[stencil.bodies[wp.where(moving, 0, 1)]]


@wp.func
def particles_of(surfaces: Surfaces, stencil: Stencil) -> wp.vec4i:
    particles = wp.vec4i(-1)
    for corner in range(4):
        body = stencil.bodies[wp.where(corner < stencil.split, 0, 1)]
        slot = slot_of(stencil, corner)
        if slot < 2 or surfaces.bodies[body].motion == DEFORMABLE:
            particles[slot] = particle_of(surfaces, body, stencil.vertices[corner])
    return particles


@wp.kernel
def key_members(
    launch: LaunchRange,
    surfaces: Surfaces,
    cache: ContactCache,
    workspace: ContactWorkspace,
    keys: wp.array[int],
) -> None:
    """Over as many as are sorted. Sorting by `keys` lists each particle's contacts, and unused slots last."""
    for index in grid_stride(launch, wp.tid()):
        particles = wp.vec4i(-1)
        if index < cache.starts[cache.starts.shape[0] - 1]:
            if cache.keys[index].body >= 0:
                particles = particles_of(surfaces, cache.items[index].stencil)
            workspace.jacobians[index].particles = particles
        for slot in range(workspace.slots):
            member = index * workspace.slots + slot
            keys[member] = wp.where(particles[slot] < 0, workspace.ends.shape[0], particles[slot])
            workspace.members[member] = member


@wp.kernel
def find_member_starts(
    launch: LaunchRange, keys: wp.array[int], count: wp.array[int], workspace: ContactWorkspace
) -> None:
    for particle in grid_stride(launch, wp.tid()):
        workspace.starts[particle] = lower_bound(keys, count[0] * workspace.slots, particle)


@wp.kernel
def choose_tier(
    launch: LaunchRange,
    count: wp.array[int],
    tiers: wp.array[int],
    chosen: wp.array[int],
    size: wp.array[int],
) -> None:
    """A captured sort has a fixed size. So mark the least of the sizes in `tiers` that holds `count`.

    The sizes are in falling order, and end with 0.
    """
    for tier in grid_stride(launch, wp.tid()):
        chosen[tier] = wp.where(count[0] <= tiers[tier] and wp.max(count[0], 1) > tiers[tier + 1], 1, 0)
        if chosen[tier] == 1:
            size[0] = tiers[tier]


@wp.kernel
def find_impact_times(
    launch: LaunchRange, candidates: wp.array[Candidate], workspace: ContactWorkspace, particles: Particles
) -> None:
    for particle in grid_stride(launch, wp.tid()):
        earliest = f64(ONE)
        if particles.role[particle] != IMMOVABLE:
            for place in range(workspace.starts[particle], workspace.starts[particle + 1]):
                time = candidates[workspace.members[place] // workspace.slots].time
                earliest = wp.min(earliest, wp.where(time == UNMOVED, ONE, time))
        particles.impact_time[particle] = earliest


@wp.kernel
def find_jacobians(
    launch: LaunchRange,
    of_all: int,
    surfaces: Surfaces,
    particles: Particles,
    islands: Islands,
    cache: ContactCache,
    workspace: ContactWorkspace,
) -> None:
    """Measure contacts from the step's first poses: those of active islands, or all if `of_all`."""
    for index in grid_stride(launch, wp.tid()):
        workspace.acting[index] = -1
        workspace.islands[index] = -1
        if cache.keys[index].body < 0:
            continue
        stencil = cache.items[index].stencil
        island = island_of_pair(surfaces, islands, stencil)
        if islands.states[island].active == 0 and of_all == 0:
            continue
        workspace.islands[index] = island
        jacobian = ContactJacobian()
        jacobian.particles = workspace.jacobians[index].particles
        origin = particles.position[jacobian.particles[0]]
        weights = vec4()
        arms = mat33()
        places = mat33()
        for corner in range(4):
            side = wp.where(corner < stencil.split, 0, 1)
            weight = cache.items[index].weights[corner]
            slot = slot_of(stencil, corner)
            if surfaces.bodies[stencil.bodies[side]].motion != DEFORMABLE:
                slot = side
                arms[side] = arms[side] + weight * material_point(
                    surfaces, stencil.bodies[side], stencil.vertices[corner]
                )
            weights[slot] = weights[slot] + weight
            places[side] = places[side] + weight * (particles.position[jacobian.particles[slot]] - origin)
        jacobian.weights = weights
        jacobian.first_arm = wp.quat_rotate(particles.orientation[jacobian.particles[0]], arms[0])
        jacobian.second_arm = wp.quat_rotate(particles.orientation[jacobian.particles[1]], arms[1])
        jacobian.point = origin + places[0] + jacobian.first_arm
        jacobian.offset = places[0] + jacobian.first_arm + places[1] + jacobian.second_arm
        first = stencil.bodies[0]
        second = stencil.bodies[1]
        jacobian.effective_stiffness = ONE / (
            compliance_of(surfaces.bodies[first]) + compliance_of(surfaces.bodies[second])
        )
        jacobian.stick_speed = wp.min(surfaces.bodies[first].stick_speed, surfaces.bodies[second].stick_speed)
        jacobian.owner = wp.where(surfaces.bodies[first].motion != FIXED, 0, 1)
        workspace.jacobians[index] = jacobian
        if workspace.round_sides.shape[0] > 0:
            for side in range(2):
                orientation = particles.orientation[jacobian.particles[side]]
                workspace.round_sides[2 * index + side] = round_side(
                    surfaces, stencil.bodies[side], orientation, cache.radials[index], side
                )
