"""The contact term in a Newton iteration: its force and Hessian, its slope, and its multipliers' update."""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    ONE,
    TINY,
    ZERO,
    angular,
    f64,
    identity,
    linear,
    mat33,
    vec3,
    vec6,
)
from mime_warp.kernels.base.barrier import STEEP, barrier_response
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at
from mime_warp.kernels.base.thresholds import (
    CARRIED_STIFFNESS,
    FRICTION_PENALTY,
    LEAST_CURVING,
    LEAST_LOAD_FRACTION,
    LEAST_LOAD_RELAXATION,
    LOAD_STIFFNESS,
    NEGLIGIBLE_NORMAL_FORCE,
    NORMAL_PENALTY,
    RESTING_PENALTY,
    STIFF_RATIO,
    WIDE_OPEN,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.contact.augmented_lagrangian import respond
from mime_warp.kernels.contact.restitution import with_rebound
from mime_warp.kernels.contact.round_sides import extend_arms
from mime_warp.kernels.types.contacts import LEFT_OUT, ContactCache, ContactParameters, ContactWorkspace
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import ARTICULATED, DEPENDENT, IMMOVABLE, Body, Particles
from mime_warp.kernels.types.summaries import ModelError, StepSummary

wp.set_module_options(OPTIONS)


@wp.func
def relative_velocity(workspace: ContactWorkspace, index: int, velocities: wp.array[vec6]) -> vec3:
    """Of the contact's first side against its second, in m/s, for these `velocities` of the particles."""
    particles = workspace.jacobians[index].particles
    weights = workspace.jacobians[index].weights
    first = velocities[particles[0]]
    second = velocities[particles[1]]
    velocity = weights[0] * linear(first) + wp.cross(angular(first), workspace.linearised[index].first_arm)
    velocity += weights[1] * linear(second) + wp.cross(
        angular(second), workspace.linearised[index].second_arm
    )
    if particles[2] >= 0:
        velocity += weights[2] * linear(velocities[particles[2]])
    if particles[3] >= 0:
        velocity += weights[3] * linear(velocities[particles[3]])
    return velocity


@wp.func
def lag_arms(
    workspace: ContactWorkspace,
    cache: ContactCache,
    index: int,
    particles: Particles,
    relaxation: f64,
    tolerance: f64,
) -> None:
    """While a contact is opening, take its lever arms from up to half a step before the step's end.

    At the end of a step a rolling body's lowest corner may be rising already. A force there would do work,
    and a body that passed a whole facet in each step would drive itself for ever.
    """
    pair = workspace.jacobians[index].particles
    normal = cache.items[index].normal
    first_spin = angular(particles.trial[pair[0]])
    second_spin = angular(particles.trial[pair[1]])
    dt = particles.substeps[particles.body[pair[0]]].dt
    first = HALF * dt * wp.cross(first_spin, workspace.linearised[index].first_arm)
    second = HALF * dt * wp.cross(second_spin, workspace.linearised[index].second_arm)
    curving = wp.dot(normal, wp.cross(first_spin, first) + wp.cross(second_spin, second))
    opening = wp.dot(normal, relative_velocity(workspace, index, particles.trial))
    lag = f64(ZERO)
    if curving > ZERO and opening > ZERO:
        lag = wp.min(opening / curving, ONE)
        if tolerance < workspace.jacobians[index].stick_speed:
            turning = wp.length(first_spin) * wp.length(first) + wp.length(second_spin) * wp.length(second)
            lag = wp.min(opening, curving) / wp.max(curving, LEAST_CURVING * turning)
    lag = wp.lerp(cache.items[index].arm_lag, lag, relaxation)
    cache.items[index].arm_lag = lag
    workspace.linearised[index].first_arm = workspace.linearised[index].first_arm - lag * first
    workspace.linearised[index].second_arm = workspace.linearised[index].second_arm - lag * second


@wp.func
def place_contact(  # type: ignore[no-untyped-def]
    workspace: ContactWorkspace,
    cache: ContactCache,
    index: int,
    particles: Particles,
    turns: wp.array[mat33],
    relaxation: f64,
    tolerance: f64,
):
    """Set its lever arms at the trial velocities. The last two arguments are for `lag_arms`.

    Returns its separation in gaps, and the relative velocity of its particles in m/s.
    """
    jacobian = workspace.jacobians[index]
    contact = cache.items[index]
    first_shift = turns[jacobian.particles[0]] * jacobian.first_arm
    second_shift = turns[jacobian.particles[1]] * jacobian.second_arm
    workspace.linearised[index].first_arm = jacobian.first_arm + first_shift
    workspace.linearised[index].second_arm = jacobian.second_arm + second_shift
    velocity = vec3()
    for slot in range(4):
        if jacobian.particles[slot] >= 0:
            velocity += jacobian.weights[slot] * linear(particles.trial[jacobian.particles[slot]])
    lag_arms(workspace, cache, index, particles, relaxation, tolerance)
    dt = particles.substeps[workspace.islands[index]].dt
    distance = wp.dot(contact.normal, jacobian.offset + first_shift + second_shift + dt * velocity)
    if workspace.round_sides.shape[0] > 0:
        distance += extend_arms(workspace, index, turns, contact.normal)
    return (distance - contact.lag_error - contact.min_distance) / contact.gap, velocity


@wp.func
def slip_correction(
    workspace: ContactWorkspace, index: int, particles: Particles, lag: f64, velocity: vec3
) -> vec3:
    """Removes the false slip of a body that rides on a turning link.

    `velocity` is the relative one of their particles. Velocities are those of the step's middle, but lever
    arms are those of its end, and the mismatch looks like slip. This corrects the longer arm for how far its
    particle has moved against the other side in that half step.
    """
    jacobian = workspace.jacobians[index]
    roles = wp.vec2i(particles.role[jacobian.particles[0]], particles.role[jacobian.particles[1]])
    if wp.max(roles) != ARTICULATED or wp.min(roles) == IMMOVABLE:
        return vec3()
    is_first = wp.length_sq(jacobian.first_arm) > wp.length_sq(jacobian.second_arm)
    spin = angular(particles.trial[wp.where(is_first, jacobian.particles[0], jacobian.particles[1])])
    dt = particles.substeps[particles.body[jacobian.particles[0]]].dt
    return HALF * dt * (ONE - lag) * wp.cross(spin, velocity)


@wp.func
def is_idle(particles: wp.vec4i, idle: wp.array[int]) -> bool:
    for slot in range(4):  # noqa: SIM110
        if particles[slot] >= 0 and idle[particles[slot]] == 0:
            return False
    return True


@wp.kernel
def linearise_forces(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    turns: wp.array[mat33],
    idle: wp.array[int],
    islands: Islands,
    cache: ContactCache,
    workspace: ContactWorkspace,
) -> None:
    """`turns` holds each particle's rotation over the step, less the identity."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        workspace.acting[index] = -1
        island = workspace.islands[index]
        if island < 0 or islands.states[island].iterating == 0:
            continue
        if cache.items[index].dormant == 1 or is_idle(workspace.jacobians[index].particles, idle):
            workspace.acting[index] = LEFT_OUT
            continue
        jacobian = workspace.jacobians[index]
        contact = cache.items[index]
        normal = contact.normal
        relaxation = islands.states[island].relaxation
        separation, velocity = place_contact(
            workspace, cache, index, particles, turns, relaxation, bodies[island].tolerance
        )
        # The island's own load bounds this, or contacts that cannot all be met would stiffen without end.
        island_load = islands.states[island].load
        load = wp.min(wp.max(contact.normal_multiplier, LEAST_LOAD_FRACTION * island_load), island_load)
        stiffness = wp.max(
            particles.substeps[island].stiffening * jacobian.effective_stiffness,
            LOAD_STIFFNESS * load / contact.gap,
        )
        carried = islands.states[island].mass * load / wp.max(island_load, TINY)
        dt = particles.substeps[island].dt
        stiffness = wp.max(
            stiffness, CARRIED_STIFFNESS * carried / (dt * particles.substeps[island].inertia_dt)
        )
        parameters = ContactParameters()
        parameters.normal = normal
        parameters.force_scale = contact.force_scale
        parameters.separation = separation
        parameters.rate = dt / contact.gap
        parameters.multiplier = contact.normal_multiplier / contact.force_scale
        parameters.penalty = NORMAL_PENALTY * stiffness * contact.gap / contact.force_scale
        if (
            islands.states[island].solves == 1
            and contact.normal_multiplier > ZERO
            and contact.distance < contact.gap
        ):
            # Not where the barrier is steep: one Newton iteration a step would overshoot to and fro.
            s = wp.max(contact.distance / contact.gap, STEEP)
            _, own_stiffness = barrier_response(s)
            factor = RESTING_PENALTY * wp.min((s - STEEP) / (HALF * STEEP), ONE)
            parameters.penalty = wp.max(parameters.penalty, factor * own_stiffness)
        parameters.friction_limit = contact.friction * contact.lagged_normal_force
        parameters.stick_speed = jacobian.stick_speed
        parameters.friction_penalty = FRICTION_PENALTY * stiffness * dt
        slip = relative_velocity(workspace, index, particles.trial)
        if contact.impact.rebound > ZERO:
            inertia_dt = particles.substeps[island].inertia_dt
            parameters = with_rebound(parameters, contact.impact, wp.dot(normal, slip), inertia_dt)
        if particles.arcs.shape[0] > 0:
            slip += slip_correction(workspace, index, particles, cache.items[index].arm_lag, velocity)
        trial = contact.friction_multiplier + parameters.friction_penalty * slip
        parameters.trial_friction = trial - wp.dot(trial, normal) * normal
        workspace.parameters[index] = parameters
        response = respond(parameters, vec3())
        if response.normal_force == ZERO and parameters.friction_limit == ZERO:
            continue

        matrix = response.normal_stiffness * wp.outer(normal, normal)
        if parameters.friction_limit > ZERO:
            # Sliding friction has no tangent stiffness, and so would overshoot a reversal. The worse the last
            # linear model predicted it, the more of the secant stiffness stands in for the tangent.
            difference = response.secant_stiffness - response.tangent_stiffness
            difference *= wp.clamp(contact.tangent_weight, ZERO, ONE)
            matrix += response.secant_stiffness * (identity() - wp.outer(normal, normal))
            matrix -= difference * wp.outer(response.heading, response.heading)
        workspace.linearised[index].matrix = matrix
        workspace.linearised[index].force = response.normal_force * normal - response.friction_force
        workspace.linearised[index].last_force = (
            contact.normal_multiplier * normal - contact.friction_multiplier
        )
        workspace.acting[index] = island


@wp.kernel
def multiply_contacts(
    launch: LaunchRange, islands: Islands, direction: wp.array[vec6], workspace: ContactWorkspace
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        island = workspace.acting[index]
        if island >= 0 and islands.states[island].solving == 1:
            change = relative_velocity(workspace, index, direction)
            workspace.products[index] = workspace.linearised[index].matrix * change


@wp.kernel
def summarise_force_changes(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    step: wp.array[vec6],
    workspace: ContactWorkspace,
    summaries: wp.array[StepSummary],
) -> None:
    """A stiff body's barriers are stiff too. A tiny `step` may then hide a force that would lift it off."""
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        particle = islands.particles[place]
        body = particles.body[particle]
        if islands.states[islands.runs.of[place]].iterating == 0 or bodies[body].pinned == 1:
            continue
        if particles.role[particle] == DEPENDENT or summaries[place].stiffness_ratio > STIFF_RATIO:
            change = vec3()
            for member in range(workspace.starts[particle], workspace.ends[particle]):
                entry = workspace.entries[member]
                velocity = relative_velocity(workspace, entry.contact, step)
                change += entry.weight * (workspace.linearised[entry.contact].matrix * velocity)
            summaries[place].contact_change = (
                particles.substeps[body].inertia_dt / bodies[body].tolerance * change
            )


@wp.kernel
def evaluate_contacts(
    launch: LaunchRange, islands: Islands, step: wp.array[vec6], workspace: ContactWorkspace
) -> None:
    """At the step length that each contact's island is trying."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        island = workspace.islands[index]
        if island < 0 or workspace.acting[index] == LEFT_OUT or islands.states[island].line_search_trial == 0:
            continue
        step_length = islands.states[island].step_length
        change = relative_velocity(workspace, index, step)
        parameters = workspace.parameters[index]
        response = respond(parameters, step_length * change)
        friction = response.friction_force
        approach = wp.dot(change, parameters.normal)
        slide = wp.dot(change, response.heading)
        slope = wp.dot(friction, change) - response.normal_force * approach
        along = response.tangent_stiffness - response.secant_stiffness
        curvature = response.normal_stiffness * approach * approach + along * slide * slide
        curvature += response.secant_stiffness * (wp.length_sq(change) - approach * approach)
        modelled_normal_force = f64(ZERO)
        tangent_weight = f64(ZERO)
        if workspace.acting[index] >= 0:
            force = workspace.linearised[index].force
            resisted = workspace.linearised[index].matrix * change
            slope += wp.dot(force - step_length * resisted, change)
            curvature -= wp.dot(resisted, change)
            modelled_normal_force = wp.max(wp.dot(force - resisted, parameters.normal), ZERO)
            tangent_weight = wp.dot(step_length * resisted - force, friction) / wp.max(
                wp.length_sq(friction), TINY
            )
        workspace.trials[index].model_error = ModelError(slope, curvature)
        # Until the step is solved, the penalty overstates the normal force, and the linear model does not.
        workspace.trials[index].normal_multiplier = wp.min(response.normal_force, modelled_normal_force)
        if islands.states[island].line_search_trial > 1:
            # A slip that would have reversed further on may be what cut the step short.
            tangent_weight = wp.min(tangent_weight, workspace.trials[index].tangent_weight)
        workspace.trials[index].tangent_weight = tangent_weight
        workspace.trials[index].friction_multiplier = friction


@wp.func
def aitken_factor(factor: f64, last: f64, change: f64) -> f64:
    """How far a lagged load follows a `change`, if it followed the `last` one by `factor`.

    Sliding friction presses a leg down or lifts it, so its load swings to and fro. This is Aitken's
    relaxation, which finds the middle of a linear swing at once.
    """
    if last * (last - change) <= ZERO:
        return ONE
    return wp.clamp(factor * last / (last - change), LEAST_LOAD_RELAXATION, ONE)


@wp.kernel
def update_multipliers(
    launch: LaunchRange, islands: Islands, workspace: ContactWorkspace, cache: ContactCache
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        island = workspace.islands[index]
        if island < 0 or workspace.acting[index] == LEFT_OUT or islands.states[island].step_length == ZERO:
            continue
        multiplier = workspace.trials[index].normal_multiplier
        change = multiplier - cache.items[index].lagged_normal_force
        factor = f64(ONE)
        if islands.states[island].solves > 1 and multiplier > ZERO:
            factor = aitken_factor(cache.items[index].load_relaxation, cache.items[index].load_change, change)
        cache.items[index].load_change = change
        cache.items[index].load_relaxation = factor
        relaxation = wp.min(islands.states[island].relaxation, factor)
        if workspace.parameters[index].separation > WIDE_OPEN:
            relaxation = ONE
        lagged = wp.lerp(cache.items[index].lagged_normal_force, multiplier, relaxation)
        least = (
            NEGLIGIBLE_NORMAL_FORCE * workspace.jacobians[index].effective_stiffness * cache.items[index].gap
        )
        cache.items[index].normal_multiplier = multiplier
        cache.items[index].lagged_normal_force = wp.where(lagged > least, lagged, ZERO)
        cache.items[index].tangent_weight = workspace.trials[index].tangent_weight
        cache.items[index].friction_multiplier = workspace.trials[index].friction_multiplier
