"""Carries each contact over into a new substep: its gap, and any impact that is under way."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    FOUR,
    HALF,
    ONE,
    ZERO,
    angular,
    f64,
    linear,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import (
    CONTACT_REACH,
    FIRST_RELAXATION_FACTOR,
    IMPACT_DEPTH,
    LARGEST_IMPACT_TRAVEL,
    LEAST_GAP,
    SHARP_NARROWING,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.shapes.table import (
    is_round,
)
from mime_warp.kernels.contact.gaps import (
    widest_gap_after,
)
from mime_warp.kernels.contact.restitution import normal_row
from mime_warp.kernels.types.clock import Clock, is_stepping, limit_substep
from mime_warp.kernels.types.contacts import (
    IMPACT,
    Contact,
    ContactCache,
    ContactWorkspace,
)
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED, Body, Particles
from mime_warp.kernels.types.surfaces import Surfaces

wp.set_module_options(OPTIONS)


@wp.func
def is_round_impact(bodies: wp.array[Body], pair: wp.vec2i) -> bool:
    is_rigid = bodies[pair[0]].motion != DEFORMABLE and bodies[pair[1]].motion != DEFORMABLE
    return is_rigid and (is_round(bodies[pair[0]].shape) or is_round(bodies[pair[1]].shape))


@wp.func
def limit_impact(clock: Clock, bodies: wp.array[Body], pair: wp.vec2i, restitution: f64, travel: f64) -> None:
    """An impulse acts where the step ends, and a rebound later still. So their `travel` [m] must be short."""
    if restitution > ZERO or (bodies[pair[0]].motion != FIXED and bodies[pair[1]].motion != FIXED):
        longest = LARGEST_IMPACT_TRAVEL * (bodies[pair[0]].half_size + bodies[pair[1]].half_size)
        limit_substep(
            clock, bodies[pair[0]].world, wp.where(restitution > ZERO, FOUR, ONE) * travel / longest
        )


@wp.func
def distance_at_start(workspace: ContactWorkspace, contact: Contact, index: int) -> f64:
    """In m, by the contact's normal and weights."""
    offset = workspace.jacobians[index].offset
    if workspace.round_sides.shape[0] > 0:
        offset = (
            offset + workspace.round_sides[2 * index].radial - workspace.round_sides[2 * index + 1].radial
        )
    return wp.dot(contact.normal, offset) - contact.min_distance


@wp.kernel
def begin_contacts(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    particles: Particles,
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    for index in grid_stride(launch, wp.tid()):
        world = surfaces.bodies[cache.items[index].stencil.bodies[0]].world
        if not is_stepping(clock, world):
            continue
        contact = cache.items[index]
        contact.relaxation_factor = FIRST_RELAXATION_FACTOR
        contact.last_change = vec6()
        is_lasting = contact.normal_multiplier > ZERO and contact.normal_frozen == 0
        contact.normal_frozen = 0
        if (
            not is_lasting
            and workspace.islands[index] >= 0
            and is_round_impact(surfaces.bodies, contact.stencil.bodies)
        ):
            opening = f64(ZERO)
            for slot in range(2):
                row = normal_row(workspace, particles, index, slot, contact.normal, ZERO)
                opening += wp.dot(row, particles.trial[workspace.jacobians[index].particles[slot]])
            is_closing = -opening * clock.substeps[world].dt > IMPACT_DEPTH * contact.full_gap
            if is_closing and contact.dormant == 0 and contact.mollifier > HALF:
                contact.normal_frozen = IMPACT
        width = wp.max(contact.gap, contact.distance)
        contact.widest_gap = widest_gap_after(contact.full_gap, width, clock.substeps[world].dt)
        if contact.normal_multiplier == ZERO:
            contact.struck = 0
        elif contact.struck == 1 and contact.sharpness > HALF:
            contact.gap = wp.max(SHARP_NARROWING * contact.gap, LEAST_GAP * contact.full_gap)
            contact.widest_gap = contact.gap
        if contact.impact.rebound > ZERO:
            raise_flag(workspace.any_restitution)
            contact.normal_frozen = IMPACT
            contact.normal_multiplier = contact.impact.rebound / clock.substeps[world].inertia_dt
            contact.lagged_normal_force = contact.normal_multiplier
        contact.lag_error = ZERO
        if contact.normal_frozen != 0:
            # A solve that was given up may have left a plane that the pair has never been in front of.
            distance = distance_at_start(workspace, contact, index)
            contact.lag_error = wp.where(distance < ZERO, distance - contact.gap, ZERO)
        cache.items[index] = contact


@wp.kernel
def limit_known_impacts(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    particles: Particles,
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    """A substep that was too long leaves its contacts, so no pass will report that those pairs collide."""
    for index in grid_stride(launch, wp.tid()):
        if workspace.islands[index] < 0:
            continue
        contact = cache.items[index]
        distance = distance_at_start(workspace, contact, index)
        if distance <= CONTACT_REACH * contact.full_gap:
            continue
        jacobian = workspace.jacobians[index]
        velocity = wp.cross(angular(particles.trial[jacobian.particles[0]]), jacobian.first_arm)
        velocity += wp.cross(angular(particles.trial[jacobian.particles[1]]), jacobian.second_arm)
        for slot in range(4):
            if jacobian.particles[slot] >= 0:
                velocity += jacobian.weights[slot] * linear(particles.trial[jacobian.particles[slot]])
        move = particles.substeps[contact.stencil.bodies[0]].dt * velocity
        if -wp.dot(move, contact.normal) > distance:
            limit_impact(clock, surfaces.bodies, contact.stencil.bodies, contact.restitution, wp.length(move))
