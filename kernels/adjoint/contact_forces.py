"""The force of a solved contact: the barrier, friction and any rebound, with no penalty in series.

Each is taken about the point at which it gives the force that the solve found. They are so stiff that the
point at which the solve stopped, within its tolerance, might give quite another.
"""

import warp as wp

from mime_warp.kernels.base.algebra import ONE, THREE, TINY, ZERO, f64, identity, mat33, vec3
from mime_warp.kernels.base.barrier import FORCE_AT_STEEP, POWER, STEEP, barrier_response
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import FRICTION_PENALTY, MOST_BARRIER_ITERATIONS
from mime_warp.kernels.base.tracing import frozen, revalued
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.forces import place_contact, relative_velocity, slip_correction
from mime_warp.kernels.contact.friction import friction_point, friction_response
from mime_warp.kernels.contact.restitution import with_rebound
from mime_warp.kernels.types.contacts import Contact, ContactCache, ContactParameters, ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import Particles

wp.set_module_options(OPTIONS)

POINT_TOLERANCE = f64(1e-8)  # of the depth in the barrier. The solve's own would leave its stiffness 2% off


@wp.func
def barrier_stiffness_at(force: f64) -> f64:
    """Where the barrier gives that `force`, as in `barrier_response`."""
    if force >= FORCE_AT_STEEP:
        return POWER * force / (STEEP * wp.pow(FORCE_AT_STEEP / force, ONE / POWER))
    point = wp.max(ONE - wp.sqrt(force / THREE), STEEP)  # from the left, Newton's method cannot overshoot
    stiffness = f64(ZERO)
    for _ in range(MOST_BARRIER_ITERATIONS):
        response, stiffness = barrier_response(point)
        change = (response - force) / wp.max(stiffness, TINY)
        if change <= POINT_TOLERANCE * (ONE - point):
            break
        point += change
    return stiffness


@wp.func
def normal_force_of(contact: Contact, separation: f64, opening: f64, dt: f64, inertia_dt: f64):  # type: ignore[no-untyped-def]
    """In N, and its stiffness in N s/m. `separation` is in gaps, and `opening` in m/s."""
    scale = frozen(contact.force_scale)
    borne = contact.normal_multiplier
    force = f64(ZERO)
    stiffness = f64(ZERO)
    if contact.impact.rebound > ZERO:
        response, _ = barrier_response(wp.max(frozen(separation), TINY))
        borne = wp.min(scale * response, borne)
        given = ContactParameters()
        given.force_scale = scale
        rebound = with_rebound(given, contact.impact, opening, inertia_dt)
        force = wp.clamp(rebound.rebound_force, ZERO, rebound.rebound_limit)
        if rebound.rebound_force > ZERO and rebound.rebound_force < rebound.rebound_limit:
            stiffness = frozen(rebound.rebound_stiffness)
    slope = scale * barrier_stiffness_at(borne / scale)
    force += borne / scale * contact.force_scale - slope * separation
    return revalued(force, contact.normal_multiplier), stiffness + slope * dt / frozen(contact.gap)


@wp.func
def friction_of(contact: Contact, load: f64, slip: vec3, stick_speed: f64, penalty: f64):  # type: ignore[no-untyped-def]
    """In N on the second side, and its matrix in N s/m. `penalty` weighs `slip` against the force."""
    normal = frozen(contact.normal)
    limit = contact.friction * load
    trial = contact.friction_multiplier + penalty * frozen(slip)
    trial -= wp.dot(trial, normal) * normal
    heading = wp.normalize(trial)
    speed = friction_point(wp.length(trial), penalty, frozen(limit), frozen(stick_speed))
    sliding = revalued(slip, wp.where(limit > ZERO, speed * heading, frozen(slip)))
    secant, tangent = friction_response(wp.length(sliding), limit, stick_speed)
    across = identity() - wp.outer(normal, normal)
    matrix = frozen(secant) * across + (frozen(tangent) - frozen(secant)) * wp.outer(heading, heading)
    force = secant * (sliding - wp.dot(sliding, contact.normal) * contact.normal)
    return revalued(force, contact.friction_multiplier), matrix


@wp.kernel
def find_forces(
    launch: LaunchRange,
    particles: Particles,
    turns: wp.array[mat33],
    islands: Islands,
    cache: ContactCache,
    workspace: ContactWorkspace,
    matrices: wp.array[mat33],
) -> None:
    """It is traced, and follows `linearise_forces`. `matrices` gets the symmetric part of each derivative."""
    for index in grid_stride(launch, wp.tid()):
        island = workspace.islands[index]
        if (
            island < 0
            or islands.states[island].iterating == 0
            or cache.items[index].normal_multiplier == ZERO
        ):
            continue
        jacobian = workspace.jacobians[index]
        contact = cache.items[index]
        normal = contact.normal
        substep = particles.substeps[island]
        # With no tolerance, the derivative of the arms' lag is no ratio of errors.
        separation, velocity = place_contact(workspace, cache, index, particles, turns, ONE, ZERO)
        slip = relative_velocity(workspace, index, particles.trial)
        load, stiffness = normal_force_of(
            contact, separation, wp.dot(normal, slip), substep.dt, substep.inertia_dt
        )
        if particles.arcs.shape[0] > 0:
            slip += slip_correction(workspace, index, particles, cache.items[index].arm_lag, velocity)
        penalty = FRICTION_PENALTY * substep.stiffening * frozen(jacobian.effective_stiffness) * substep.dt
        friction, matrix = friction_of(
            contact, load, slip - wp.dot(slip, normal) * normal, jacobian.stick_speed, penalty
        )
        cache.items[index].normal_multiplier = load
        cache.items[index].friction_multiplier = friction
        workspace.linearised[index].force = load * normal - friction
        workspace.acting[index] = island
        matrices[index] = matrix + stiffness * wp.outer(frozen(normal), frozen(normal))


@wp.kernel
def take_matrices(
    launch: LaunchRange,
    islands: Islands,
    cache: ContactCache,
    matrices: wp.array[mat33],
    workspace: ContactWorkspace,
) -> None:
    """In place of those that `linearise_forces` has just found, whose penalties make them too soft."""
    for index in grid_stride(launch, wp.tid()):
        island = workspace.islands[index]
        workspace.acting[index] = -1
        contact = cache.items[index]
        if island >= 0 and islands.states[island].iterating == 1 and contact.normal_multiplier > ZERO:
            workspace.acting[index] = island
            workspace.linearised[index].matrix = matrices[index]
            force = contact.normal_multiplier * contact.normal - contact.friction_multiplier
            workspace.linearised[index].force = force
            workspace.linearised[index].last_force = force
