"""Takes each contact's normal, weights and force scale from the geometry of a collision pass."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    HUGE,
    ONE,
    TINY,
    ZERO,
    angular,
    f64,
    joined,
    linear,
    vec3,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import (
    DEEP_IMPACT,
    FACE_SINE,
    FIRST_RELAXATION_FACTOR,
    HALVING_PASSES,
    IMPACT_DEPTH,
    LARGEST_BARRIER_FORCE,
    LEAST_MOLLIFIER,
    LONGEST_MOLLIFIER_DELAY,
    RELAXATION_RECOVERY,
    RELAXATION_SOLVES,
    SAME_SIDE_COSINE,
    SIMULTANEOUS_IMPACT,
    SQUEEZED_SOLVES,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.ccd import offsets_at
from mime_warp.kernels.collision.distance import Nearest, separations
from mime_warp.kernels.collision.shapes.table import (
    MESH_MESH,
    is_bounded,
    is_round,
    nearest_at,
    overhang_at,
    pair_type_of,
)
from mime_warp.kernels.collision.stencils import motion_of
from mime_warp.kernels.contact.beginning import is_round_impact, limit_impact
from mime_warp.kernels.contact.gaps import (
    face_direction,
    own_gap,
    sharpness_of,
    sine_between,
    widest_gap_after,
)
from mime_warp.kernels.contact.jacobians import island_of_pair
from mime_warp.kernels.contact.mollifiers import (
    edge_mollifier,
    face_normal,
    is_on_internal_edge,
    round_mollifier,
)
from mime_warp.kernels.contact.round_sides import radial_of_vertices
from mime_warp.kernels.contact.squeezing import is_squeezed
from mime_warp.kernels.types.clock import Clock
from mime_warp.kernels.types.contacts import (
    DEEP,
    IMPACT,
    UNMOVED,
    Candidate,
    Contact,
    ContactCache,
    ContactWorkspace,
)
from mime_warp.kernels.types.islands import Islands, relaxation_after
from mime_warp.kernels.types.particles import DEFORMABLE, FIXED, Particles, barrier_compliance_of
from mime_warp.kernels.types.surfaces import Surfaces, Tables

wp.set_module_options(OPTIONS)


@wp.func
def relaxed_toward(  # type: ignore[no-untyped-def]
    contact: Contact, radials: vec6, nearest: Nearest, mollifier: f64, sharpness: f64, most: f64
):
    """The contact and its `radials`, moved toward the next three by at `most` that fraction.

    The solve does not see how they change as the bodies move, and so could swing them to and fro for ever.
    Each reversal therefore halves how far they follow.
    """
    shift = nearest.weights - contact.weights
    slide = (nearest.radials - radials) / wp.max(wp.length(nearest.radials) + wp.length(radials), TINY)
    change = joined(
        nearest.normal - contact.normal, vec3(shift[1], shift[2], shift[3]) + linear(slide) + angular(slide)
    )
    growth = wp.where(wp.dot(change, contact.last_change) < ZERO, HALF, RELAXATION_RECOVERY)
    result = contact
    result.relaxation_factor = wp.min(contact.relaxation_factor * growth, FIRST_RELAXATION_FACTOR)
    result.last_change = change
    fraction = wp.min(result.relaxation_factor, most)
    result.weights = contact.weights + fraction * shift
    result.normal = wp.normalize(wp.lerp(contact.normal, nearest.normal, fraction))
    # A mollifier may also swing from step to step, as under a flat cap. So its own delay outlasts a step.
    result.mollifier_change = mollifier - contact.mollifier
    growth = wp.where(result.mollifier_change * contact.mollifier_change < ZERO, HALF, RELAXATION_RECOVERY)
    result.mollifier_delay = wp.clamp(contact.mollifier_delay / growth, ONE, LONGEST_MOLLIFIER_DELAY)
    result.mollifier = wp.lerp(contact.mollifier, mollifier, wp.min(fraction, ONE / result.mollifier_delay))
    result.sharpness = wp.lerp(contact.sharpness, sharpness, fraction)
    return result, radials + fraction * (nearest.radials - radials)


@wp.func
def following_of(surfaces: Surfaces, pair: wp.vec2i) -> f64:
    """The fraction by which a contact follows its nearest point in a pass.

    On a large round body, the least tilt of a small triangle sends that point across it. A cloth would rock
    on its facets, and each step would take several passes.
    """
    for side in range(2):
        if surfaces.bodies[pair[side]].motion == DEFORMABLE and is_round(
            surfaces.bodies[pair[1 - side]].shape
        ):
            radius = wp.max(
                surfaces.bodies[pair[1 - side]].surface_radius, surfaces.rounds[pair[1 - side]].rim_radius
            )
            return wp.min(surfaces.bodies[pair[side]].edge_length / radius, ONE)
    return ONE


@wp.func
def first_impact(workspace: ContactWorkspace, particles: Particles, index: int) -> f64:
    """The earliest time at which any of the contact's particles hit anything."""
    earliest = f64(ONE)
    for slot in range(workspace.slots):
        particle = workspace.jacobians[index].particles[slot]
        if particle >= 0:
            earliest = wp.min(earliest, particles.impact_time[particle])
    return earliest


@wp.kernel
def linearise_distances(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    tables: Tables,
    particles: Particles,
    islands: Islands,
    candidates: wp.array[Candidate],
    workspace: ContactWorkspace,
    cache: ContactCache,
) -> None:
    """Take each pair's normal and weights at the latest time at which it is known not to have crossed."""
    for index in grid_stride(launch, wp.tid()):
        time = candidates[index].time
        if time == UNMOVED:
            continue
        stencil = cache.items[index].stencil
        first = stencil.bodies[0]
        second = stencil.bodies[1]
        collides = time < ONE
        island = island_of_pair(surfaces, islands, stencil)
        # A collision that even the proximal term does not prevent shows that the normal is wrong.
        starts_anew = collides and islands.states[island].proximal_weight > ZERO
        frozen = cache.items[index].normal_frozen
        if (frozen == DEEP and not starts_anew) or (frozen != 0 and not collides):
            cache.items[index].distance = HUGE
            continue
        motion = motion_of(surfaces, stencil)
        pair = pair_type_of(surfaces, stencil)
        if candidates[index].earlier < 0:
            room = nearest_at(pair, motion, ZERO).distance - cache.items[index].min_distance
            dt = particles.substeps[first].dt
            cache.items[index].widest_gap = widest_gap_after(cache.items[index].full_gap, room, dt)
        nearest = nearest_at(pair, motion, time)
        if not collides and wp.dot(nearest.normal, cache.items[index].normal) < SAME_SIDE_COSINE:
            # Once something has crossed, this pair may be near from the wrong side.
            time = wp.min(time, first_impact(workspace, particles, index))
            if time < ONE:
                nearest = nearest_at(pair, motion, time)
        contact = cache.items[index]  # only now, since a GPU would spill it during those searches
        mollifier = f64(ONE)
        radials = vec6()
        if cache.radials.shape[0] > 0:
            radials = cache.radials[index]
            nearest.radials = nearest.radials + joined(
                radial_of_vertices(surfaces, stencil, 0, nearest.weights, time),
                radial_of_vertices(surfaces, stencil, 1, nearest.weights, time),
            )
            for side in range(2):
                mollifier *= round_mollifier(surfaces, contact, side, time, nearest)
        offsets = offsets_at(motion, time)
        sharpness, normal = sharpness_of(surfaces, contact, pair, offsets, time, nearest)
        sine = sine_between(nearest.normal, face_direction(pair, offsets, stencil.split))
        contact.on_face = int(sine <= FACE_SINE)
        both_move = surfaces.bodies[first].motion != FIXED and surfaces.bodies[second].motion != FIXED
        if collides and (contact.sharpness + sharpness > HALF or contact.dormant == 1):
            contact.struck = 1
        if not collides and stencil.split == 2:
            mollifier *= edge_mollifier(offsets)
        elif not collides and is_on_internal_edge(stencil, nearest):
            normal, share = face_normal(offsets, nearest, contact, contact.fit[0] < 0)
            mollifier *= share
            sharpness = ZERO
        if both_move and contact.normal_multiplier > ZERO and sharpness > ZERO:
            contact.struck = 1
        contact.clearance = nearest.distance - contact.min_distance
        if not collides:
            contact.clearance = nearest.distance * wp.dot(normal, nearest.normal) - contact.min_distance
            nearest.normal = normal
        is_blocked = islands.states[island].blocked_passes > 0
        solves = islands.states[island].solves
        is_settling = is_squeezed(surfaces, stencil.bodies) and solves > SQUEEZED_SOLVES
        lag_following = f64(ONE)
        is_familiar = candidates[index].earlier >= 0 and wp.dot(contact.normal, nearest.normal) > ZERO
        if is_familiar and not starts_anew:
            most = relaxation_after(solves) * following_of(surfaces, stencil.bodies)
            # A substep that cannot be halved is so short that any shift of a pinched contact exceeds the
            # tolerance. So its lags must die out before its passes do.
            most *= relaxation_after(RELAXATION_SOLVES + solves - HALVING_PASSES)
            most = wp.where(is_blocked, ONE, most)
            if is_settling:
                # Only what has hit something follows in full. If all did, the solve would start anew.
                has_hit = first_impact(workspace, particles, index) < ONE
                lag_following = wp.where(has_hit, ONE, relaxation_after(solves))
                most = wp.where(contact.normal_multiplier > ZERO and not has_hit, ZERO, lag_following)
            contact, radials = relaxed_toward(contact, radials, nearest, mollifier, sharpness, most)
        else:
            radials = nearest.radials
            contact.weights = nearest.weights
            contact.normal = nearest.normal
            contact.mollifier = mollifier
            contact.sharpness = sharpness
            contact.relaxation_factor = FIRST_RELAXATION_FACTOR
        lag_error = f64(ZERO)
        if pair.entry == MESH_MESH and (solves > RELAXATION_SOLVES or is_settling):
            between = vec3(contact.weights[1], contact.weights[2], contact.weights[3]) * offsets
            lag_error = wp.max(
                wp.dot(contact.normal, between) - contact.min_distance - contact.clearance, -contact.full_gap
            )
        contact.lag_error = wp.lerp(contact.lag_error, lag_error, lag_following)
        if cache.radials.shape[0] > 0:
            cache.radials[index] = radials
        contact.mollifier = wp.where(collides, ONE, contact.mollifier)
        if is_squeezed(surfaces, stencil.bodies):
            contact.fitting_gap = HUGE
        contact.gap = own_gap(contact)
        contact.dormant = int(
            contact.sharpness >= ONE and contact.struck == 0 and contact.clearance > contact.gap
        )
        contact.distance = wp.where(is_blocked, HUGE, nearest.distance - contact.min_distance)

        contact.normal_frozen = 0
        if collides and is_bounded(surfaces.bodies[second]):
            if time <= first_impact(workspace, particles, index) + SIMULTANEOUS_IMPACT:
                depth = -wp.max(separations(offsets_at(motion, ONE), stencil.split, nearest.normal))
                depth += contact.min_distance + overhang_at(pair, ONE, nearest.normal)
                half_size = wp.min(surfaces.bodies[first].half_size, surfaces.bodies[second].half_size)
                # Only a move from the step's start meets the obstacle where the body would.
                is_first_move = islands.states[island].blocked_passes >= islands.states[island].solves
                if depth > DEEP_IMPACT * half_size:
                    contact.normal_frozen = DEEP
                elif (
                    is_first_move
                    and depth > IMPACT_DEPTH * contact.full_gap
                    and is_round_impact(surfaces.bodies, stencil.bodies)
                ):
                    contact.normal_frozen = IMPACT

        row = surfaces.bodies[first].contact_row
        if tables.friction.shape[0] > tables.friction.shape[1]:  # each world has its own table
            row += surfaces.bodies[first].world * tables.friction.shape[1]
        column = surfaces.bodies[second].contact_row
        contact.friction = tables.friction[row, column]
        contact.restitution = tables.restitution[row, column]
        if contact.restitution > ZERO:
            raise_flag(workspace.any_restitution)
        if collides and islands.states[island].solves == 1:
            travel = wp.length(motion.rate[2] + motion.curve[2])
            limit_impact(clock, surfaces.bodies, stencil.bodies, contact.restitution, travel)
        scale = tables.stiffness[row, column] * contact.full_gap * contact.full_gap
        if scale == ZERO:
            compliance = barrier_compliance_of(surfaces.bodies[first])
            scale = contact.full_gap / (compliance + barrier_compliance_of(surfaces.bodies[second]))
        scale = wp.max(scale, contact.normal_multiplier / LARGEST_BARRIER_FORCE)
        contact.force_scale = scale * wp.max(contact.mollifier, LEAST_MOLLIFIER)
        cache.items[index] = contact
