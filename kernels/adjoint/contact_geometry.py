"""How a solved contact's normal, weights, gap and force scale follow from the poses. It is all traced.

Each keeps the value that the solve had, which may lag, and takes its derivatives from the geometry.
"""

import warp as wp

from mime_warp.kernels.adjoint.contact_history import ContactHistory, matters, place_among
from mime_warp.kernels.adjoint.rims import smooth_nearest
from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    ZERO,
    angular,
    f64,
    joined,
    linear,
    mat33,
    vec3,
    vec4,
    vec6,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.rotation import turn_by
from mime_warp.kernels.base.thresholds import CCD_CLEARANCE, LARGEST_BARRIER_FORCE, LEAST_MOLLIFIER
from mime_warp.kernels.base.tracing import frozen, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.ccd import Motion
from mime_warp.kernels.collision.distance import Nearest
from mime_warp.kernels.collision.shapes import plane
from mime_warp.kernels.collision.shapes.round import hull_orientation
from mime_warp.kernels.collision.shapes.table import (
    PLANE,
    POINT_PLANE,
    WITH_DISCS,
    PairType,
    has_disc,
    is_round,
    material_point,
)
from mime_warp.kernels.collision.stencils import axis_at, gap_of
from mime_warp.kernels.contact.gaps import own_gap, sharpness_of, widest_gap_after
from mime_warp.kernels.contact.mollifiers import (
    edge_mollifier,
    face_normal,
    is_on_internal_edge,
    round_mollifier,
)
from mime_warp.kernels.contact.round_sides import radial_of_vertices
from mime_warp.kernels.types.clock import Clock, waits
from mime_warp.kernels.types.contacts import Contact, ContactCache, ContactWorkspace, Stencil
from mime_warp.kernels.types.particles import (
    DEFORMABLE,
    ORIENTED,
    RIGID,
    Particles,
    barrier_compliance_of,
)
from mime_warp.kernels.types.surfaces import FrameMotion, Surfaces, Tables, particle_of

wp.set_module_options(OPTIONS)

MOST_IMPACT_ITERATIONS = wp.constant(20)  # Newton's method on a convex distance, for the time of impact
AGREEMENT = f64(1e-3)  # a number that differs more from what a rule gives was set by another rule


@wp.kernel
def place_frames(
    launch: LaunchRange, particles: Particles, workspace: ContactWorkspace, surfaces: Surfaces
) -> None:
    """Of the rigid bodies that have contacts: over the whole substep."""
    for index in grid_stride(launch, wp.tid()):
        particle = surfaces.bodies[index].first_particle
        if (
            surfaces.bodies[index].motion != RIGID
            or workspace.starts[particle] == workspace.starts[particle + 1]
        ):
            continue
        move = particles.substeps[index].dt * particles.safe[particle]
        start = particles.orientation[particle]
        first = start
        last = turn_by(angular(move)) * start
        frame = FrameMotion()
        frame.first_origin = particles.position[particle]
        frame.last_origin = particles.position[particle] + linear(move)
        if is_round(surfaces.bodies[index].shape):
            shape = surfaces.rounds[index]
            frame.first_origin = frame.first_origin + wp.quat_rotate(first, shape.centre)
            frame.last_origin = frame.last_origin + wp.quat_rotate(last, shape.centre)
            if wp.length_sq(shape.axis) == ZERO:  # a sphere's hull is its centre
                surfaces.frame_motions[index] = frame
                continue
            first = hull_orientation(shape, surfaces.spokes[index], start, first)
            last = hull_orientation(shape, surfaces.spokes[index], start, last)
        frame.first_axes = wp.quat_to_matrix(first)
        frame.last_axes = wp.quat_to_matrix(last)
        surfaces.frame_motions[index] = frame


@wp.func
def vertex_at(surfaces: Surfaces, particles: Particles, body: int, vertex: int, time: f64) -> vec3:
    """`time` is 0 for the substep's start, or 1 for its end."""
    if surfaces.bodies[body].motion == DEFORMABLE:
        particle = particle_of(surfaces, body, vertex)
        return particles.position[particle] + time * particles.substeps[body].dt * linear(
            particles.safe[particle]
        )
    frame = surfaces.frame_motions[body]
    if time == ZERO:
        return frame.first_origin + frame.first_axes * surfaces.rest[vertex]
    return frame.last_origin + frame.last_axes * surfaces.rest[vertex]


@wp.func
def body_at(stencil: Stencil, corner: int) -> int:
    return stencil.bodies[wp.where(corner < stencil.split, 0, 1)]


@wp.func
def motion_at(surfaces: Surfaces, particles: Particles, stencil: Stencil, time: f64) -> Motion:
    """One that stays where the stencil then is."""
    origin = vertex_at(surfaces, particles, stencil.bodies[0], stencil.vertices[0], time)
    offsets = mat33()
    for k in range(3):
        offsets[k] = (
            vertex_at(surfaces, particles, body_at(stencil, k + 1), stencil.vertices[k + 1], time) - origin
        )
    return Motion(offsets, mat33(), mat33(), stencil.split)


@wp.func
def pair_at(surfaces: Surfaces, stencil: Stencil, time: f64) -> PairType:
    """Likewise."""
    pair = PairType()
    if surfaces.bodies[stencil.bodies[1]].shape == PLANE:
        pair.entry = POINT_PLANE
        pair.plane = plane.normal_of(surfaces, stencil.bodies[1])
    poles = mat33()
    for side in range(2):
        if has_disc(surfaces, stencil, side):
            pair.entry = WITH_DISCS
            body = stencil.bodies[side]
            poles[side] = surfaces.rounds[body].rim_radius * axis_at(surfaces, body, time)
    pair.first_pole = wp.matrix_from_rows(poles[0], vec3(), vec3())
    pair.second_pole = wp.matrix_from_rows(poles[1], vec3(), vec3())
    return pair


@wp.func
def unhindered_move(particles: Particles, particle: int) -> vec6:
    """In m and rad: about the first move that the collision passes checked."""
    approach = particles.approaches[particle]
    is_free = particles.role[particle] == ORIENTED and approach.supported == 0
    return particles.substeps[particles.body[particle]].dt * wp.where(
        is_free, approach.free, approach.initial
    )


@wp.func
def swing_of(surfaces: Surfaces, particles: Particles, body: int) -> vec3:
    """In rad: how that move turns a round body's hull, which does not follow the spin about its axis."""
    if not is_round(surfaces.bodies[body].shape):
        return vec3()
    particle = surfaces.bodies[body].first_particle
    axis = wp.quat_rotate(particles.orientation[particle], surfaces.rounds[body].axis)
    return wp.cross(axis, wp.cross(angular(unhindered_move(particles, particle)), axis))


@wp.func
def travel_of(surfaces: Surfaces, particles: Particles, body: int, vertex: int) -> vec3:
    particle = particle_of(surfaces, body, vertex)
    move = unhindered_move(particles, particle)
    if surfaces.bodies[body].motion != RIGID:
        return linear(move)
    arm = wp.quat_rotate(particles.orientation[particle], material_point(surfaces, body, vertex))
    radial = vertex_at(surfaces, particles, body, vertex, ZERO) - particles.position[particle] - arm
    return linear(move) + wp.cross(angular(move), arm) + wp.cross(swing_of(surfaces, particles, body), radial)


@wp.func
def radials_of(surfaces: Surfaces, stencil: Stencil, weights: vec4, time: f64) -> vec6:
    first = radial_of_vertices(surfaces, stencil, 0, weights, time)
    return joined(first, radial_of_vertices(surfaces, stencil, 1, weights, time))


@wp.func
def nearest_at_impact(
    surfaces: Surfaces, particles: Particles, contact: Contact, start: Motion, given: PairType
) -> Nearest:
    """Where the pair would have met, had it gone on from the `start`. The time of that is traced too.

    It may be after this substep, if a longer one has been given up.
    """
    stencil = contact.stencil
    own = travel_of(surfaces, particles, stencil.bodies[0], stencil.vertices[0])
    rate = mat33()
    for k in range(3):
        rate[k] = travel_of(surfaces, particles, body_at(stencil, k + 1), stencil.vertices[k + 1]) - own
    motion = Motion(start.start, rate, mat33(), start.split)
    first = swing_of(surfaces, particles, stencil.bodies[0])
    second = swing_of(surfaces, particles, stencil.bodies[1])
    pair = given
    pair.first_pole = wp.matrix_from_rows(given.first_pole[0], wp.cross(first, given.first_pole[0]), vec3())
    pair.second_pole = wp.matrix_from_rows(
        given.second_pole[0], wp.cross(second, given.second_pole[0]), vec3()
    )
    meeting = contact.min_distance + HALF * CCD_CLEARANCE * contact.full_gap
    time = f64(ZERO)
    nearest = Nearest()
    for _ in range(MOST_IMPACT_ITERATIONS):
        time = frozen(time)
        nearest = smooth_nearest(pair, motion, time)
        opening = vec3(nearest.weights[1], nearest.weights[2], nearest.weights[3]) * rate
        opening += wp.cross(first, linear(nearest.radials)) - wp.cross(second, angular(nearest.radials))
        closing = -frozen(wp.dot(nearest.normal, opening))
        if closing <= ZERO:
            break
        time = wp.max(time + (nearest.distance - meeting) / closing, ZERO)
        if wp.abs(nearest.distance - meeting) < AGREEMENT * contact.full_gap:
            break
    nearest = smooth_nearest(pair, motion, time)
    radials = radials_of(surfaces, stencil, nearest.weights, ZERO)
    radials += time * joined(wp.cross(first, linear(radials)), wp.cross(second, angular(radials)))
    nearest.radials = nearest.radials + radials
    return nearest


@wp.func
def is_fading(fraction: f64) -> bool:
    return fraction > ZERO and fraction < ONE


@wp.func
def agreed(number: f64, value: f64) -> f64:
    """As `revalued`, if the two agree; or else just the `value`."""
    return wp.where(wp.abs(number - value) <= AGREEMENT * value, revalued(number, value), value)


@wp.func
def with_geometry(
    surfaces: Surfaces, solved: Contact, pair: PairType, offsets: mat33, nearest: Nearest
) -> Contact:
    """For the `nearest` points at the substep's end. It follows `linearise_distances`."""
    contact = solved
    mollifier = f64(ONE)
    sharpness, normal = sharpness_of(surfaces, contact, pair, offsets, ONE, nearest)
    if contact.stencil.split == 2:
        mollifier = edge_mollifier(offsets)
    elif is_on_internal_edge(contact.stencil, nearest):
        normal, share = face_normal(offsets, nearest, contact, contact.fit[0] < 0)
        mollifier = share
    if is_fading(contact.mollifier):
        for side in range(2):
            mollifier *= round_mollifier(surfaces, contact, side, ONE, nearest)
        if is_fading(mollifier):
            contact.mollifier = contact.mollifier * (mollifier / frozen(mollifier))
    if is_fading(contact.sharpness) and is_fading(sharpness):
        contact.sharpness = revalued(sharpness, contact.sharpness)
    contact.normal = revalued(normal, contact.normal)
    contact.distance = agreed(nearest.distance - contact.min_distance, contact.distance)
    return contact


@wp.func
def has_left_triangle(contact: Contact, nearest: Nearest) -> bool:
    """Whether the last collision pass found a loaded vertex beyond an internal edge, and faded its contact.

    No solve has followed, so the load is still the one that the face bore, and not one from that edge.
    """
    is_faded = contact.stencil.split == 1 and contact.fit[0] >= 0 and contact.mollifier <= LEAST_MOLLIFIER
    return is_faded and is_on_internal_edge(contact.stencil, nearest)


@wp.func
def with_face(solved: Contact, offsets: mat33) -> Contact:
    contact = solved
    normal = wp.normalize(wp.cross(offsets[1] - offsets[0], offsets[2] - offsets[0]))
    contact.normal = wp.sign(wp.dot(frozen(normal), solved.normal)) * normal
    contact.mollifier = ONE
    return contact


@wp.func
def with_model(surfaces: Surfaces, tables: Tables, solved: Contact, is_revived: bool) -> Contact:
    """With its friction, its restitution and its force scale, which is no longer faded if it `is_revived`."""
    contact = solved
    first = surfaces.bodies[contact.stencil.bodies[0]]
    second = surfaces.bodies[contact.stencil.bodies[1]]
    row = first.contact_row
    if tables.friction.shape[0] > tables.friction.shape[1]:  # each world has its own table
        row += first.world * tables.friction.shape[1]
    contact.friction = tables.friction[row, second.contact_row]
    contact.restitution = tables.restitution[row, second.contact_row]
    scale = tables.stiffness[row, second.contact_row] * contact.full_gap * contact.full_gap
    if scale == ZERO:
        scale = contact.full_gap / (barrier_compliance_of(first) + barrier_compliance_of(second))
    if is_revived:
        contact.force_scale = scale
    elif scale * LARGEST_BARRIER_FORCE > contact.normal_multiplier:
        scale *= wp.max(contact.mollifier, LEAST_MOLLIFIER)
        contact.force_scale = contact.force_scale * (scale / frozen(scale))
    return contact


@wp.kernel
def follow_geometry(
    launch: LaunchRange,
    clock: Clock,
    surfaces: Surfaces,
    tables: Tables,
    particles: Particles,
    committed: ContactCache,
    histories: wp.array[ContactHistory],
    cache: ContactCache,
) -> None:
    """`histories` are those of the `committed` contacts, which the substep began with."""
    for index in grid_stride(launch, wp.tid()):
        contact = cache.items[index]
        if cache.keys[index].body < 0 or not matters(contact):
            continue
        stencil = contact.stencil
        place = place_among(committed.starts, committed.keys, cache, index)
        history = ContactHistory()
        is_kept = waits(clock, surfaces.bodies[stencil.bodies[0]].world)
        if place >= 0:
            history = histories[place]
            contact.impact = history.impact
        is_old = contact.normal_frozen != 0 and history.normal == contact.normal
        if is_old:  # if the last substep has not frozen it, this one has, as it began
            is_kept = is_kept or committed.items[place].normal_frozen != 0
        full_gap, min_distance = gap_of(surfaces, stencil)
        contact.full_gap = agreed(full_gap, contact.full_gap)
        contact.min_distance = agreed(min_distance, contact.min_distance)
        radials = history.radials
        weights = history.weights
        is_revived = False
        if is_kept:
            contact.normal = revalued(history.normal, contact.normal)
            contact.distance = agreed(history.distance, contact.distance)
        else:
            time = wp.where(contact.normal_frozen == 0, ONE, ZERO)
            motion = motion_at(surfaces, particles, stencil, time)
            pair = pair_at(surfaces, stencil, time)
            nearest = smooth_nearest(pair, motion, ZERO)
            if cache.radials.shape[0] > 0:
                nearest.radials = nearest.radials + radials_of(surfaces, stencil, nearest.weights, time)
            is_of_start = is_old and wp.length(nearest.normal - contact.normal) < AGREEMENT
            if contact.normal_frozen != 0 and not is_of_start:
                nearest = nearest_at_impact(surfaces, particles, contact, motion, pair)
            radials = nearest.radials
            weights = nearest.weights
            if contact.normal_frozen == 0 and has_left_triangle(contact, nearest):
                contact = with_face(contact, motion.start)
                is_revived = True
            elif contact.normal_frozen == 0:
                contact = with_geometry(surfaces, contact, pair, motion.start, nearest)
            else:
                contact.normal = revalued(nearest.normal, contact.normal)
        # A normal that lags must still turn square to itself. Friction that sticks would magnify any error.
        contact.normal = revalued(wp.normalize(contact.normal), contact.normal)
        contact.weights = revalued(weights, contact.weights)
        if cache.radials.shape[0] > 0:
            cache.radials[index] = revalued(radials, cache.radials[index])

        widest = contact.full_gap
        if contact.widest_gap < contact.full_gap:
            width = wp.max(history.gap, history.distance)
            if place < 0 or width > history.gap:
                start = motion_at(surfaces, particles, stencil, ZERO)
                width = (
                    smooth_nearest(pair_at(surfaces, stencil, ZERO), start, ZERO).distance
                    - contact.min_distance
                )
            widest = widest_gap_after(contact.full_gap, width, particles.substeps[stencil.bodies[0]].dt)
        contact.widest_gap = agreed(widest, contact.widest_gap)
        contact.gap = agreed(wp.where(is_kept or is_old, history.gap, own_gap(contact)), contact.gap)
        cache.items[index] = with_model(surfaces, tables, contact, is_revived)
