"""Newton's method, island by island: when it has converged, and where its line search begins."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, ONE, TINY, ZERO, angular, f64, joined, linear, vec3, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, item_at, raise_flag
from mime_warp.kernels.base.spans import Span
from mime_warp.kernels.base.thresholds import (
    DAMPED_STEP_LENGTH,
    DAMPING_PROXIMAL_WEIGHT,
    FIRST_NEWTON_ITERATIONS,
    GLOBAL_SOLVES,
    HALVING_PASSES,
    LARGE_ISLAND,
    LARGEST_CONTACT_WORK,
    LARGEST_NEWTON_ROTATION,
    LEAST_VERTEX_MASS,
    LOCAL_ITERATIONS,
    MOMENTUM_TOLERANCE,
    MOST_NEWTON_ITERATIONS,
    NEARLY_RIGID_RATIO,
    RUNAWAY_TRAVEL,
    SNAP_ERROR,
    SNAP_STEP_LENGTH,
    SQUEEZED_SOLVES,
    STIFF_NEWTON_ITERATIONS,
    STIFF_RATIO,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.types.clock import Clock, give_up, is_sound, may_retry
from mime_warp.kernels.types.contacts import ContactWorkspace
from mime_warp.kernels.types.islands import Island, Islands, drags_on, momentum_correction, relaxation_after
from mime_warp.kernels.types.linear_system import LinearSystem
from mime_warp.kernels.types.particles import (
    ARTICULATED,
    ORIENTED,
    POINT_MASS,
    Body,
    Particles,
    stiffness_ratio,
)
from mime_warp.kernels.types.summaries import STEP_SUMMARIES, StepSummary

wp.set_module_options(OPTIONS)


@wp.kernel
def begin_iterating(
    launch: LaunchRange, islands: Islands, any_iterating: wp.array[int], stale: wp.array[int]
) -> None:
    """`stale` says that the active lists must be made again."""
    for index in grid_stride(launch, wp.tid()):
        active = islands.states[index].active * (1 - islands.states[index].awaits_contacts)
        if islands.states[index].in_substep == 1 and islands.states[index].blocked_passes == 0:
            active = 0  # this piece of a rotation met nothing that would change the solution
        islands.states[index].iterating = active
        islands.states[index].iterations = 0
        islands.states[index].is_local = 0
        if active == 1:
            solves = islands.states[index].solves
            islands.states[index].relaxation = relaxation_after(solves) * relaxation_after(solves)
            islands.states[index].solves = solves + 1
            raise_flag(any_iterating)
            raise_flag(stale)


@wp.kernel
def clear_step_lengths(launch: LaunchRange, islands: Islands) -> None:
    """Before islands leave the active list."""
    for rank in grid_stride(launch, wp.tid()):
        islands.states[item_at(launch, rank)].step_length = ZERO


@wp.func
def excess_work(particles: Particles, workspace: ContactWorkspace, particle: int, body: Body) -> f64:
    """In J: the work of the normal forces on a particle, less a fraction of its kinetic energy.

    A barrier's push over its own gap does not count, and nor does a rebound.
    """
    substep = particles.substeps[particles.body[particle]]
    velocity = linear(particles.trial[particle])
    spin = angular(particles.trial[particle])
    power = f64(ZERO)
    for place in range(workspace.starts[particle], workspace.ends[particle]):
        entry = workspace.entries[place]
        normal = workspace.parameters[entry.contact].normal
        opening = wp.dot(normal, entry.weight * velocity + wp.cross(spin, entry.arm))
        opening -= wp.abs(entry.weight) * body.gap / substep.dt
        force = wp.dot(normal, workspace.linearised[entry.contact].last_force)
        power += wp.max(force - workspace.parameters[entry.contact].rebound_limit, ZERO) * opening
    kinetic = particles.mass[particle] * wp.length_sq(velocity)
    if particles.role[particle] == ORIENTED:
        kinetic += wp.dot(spin, particles.inertia[particle] * spin)
    return substep.inertia_dt * power - LARGEST_CONTACT_WORK * HALF * kinetic


@wp.kernel
def summarise_steps(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    system: LinearSystem,
    workspace: ContactWorkspace,
    islands: Islands,
    summaries: wp.array[StepSummary],
) -> None:
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        if islands.states[islands.runs.of[place]].iterating == 0:
            continue
        particle = islands.particles[place]
        body = particles.body[particle]
        mass = particles.mass[particle]
        step = system.solution[particle]
        spin = wp.length(angular(step))
        dt = particles.substeps[body].dt
        rotation_limit = LARGEST_NEWTON_ROTATION / wp.max(dt * spin, LARGEST_NEWTON_ROTATION)
        summary = StepSummary()
        if particles.role[particle] != ARTICULATED:  # its mechanism has its mass
            summary.missing_momentum = mass * linear(
                particles.predicted[particle] - particles.trial[particle]
            )
            summary.step_momentum = mass * linear(step)
            summary.mass = mass
        summary.error = (wp.length(linear(step)) + spin * bodies[body].bounding_radius) / bodies[
            body
        ].tolerance
        summary.travel = dt * wp.length(linear(step)) / bodies[body].half_size
        summary.step_limit = wp.min(particles.step_limit[particle], rotation_limit)
        summary.step_limited = int(particles.step_limit[particle] < ONE)
        summary.grounded = system.grounded[particle]
        summary.diverged = int(not is_sound(step))
        if particles.role[particle] == POINT_MASS:
            counted = wp.max(mass, LEAST_VERTEX_MASS * bodies[body].vertex_mass)
            summary.stiffness_ratio = stiffness_ratio(bodies[body], particles.substeps[body], counted)
        if islands.states[islands.runs.of[place]].collision_free == 1 and system.idle[particle] == 0:
            summary.excess_work = excess_work(particles, workspace, particle, bodies[body])
        system.errors[particle] = summary.error
        summaries[place] = summary


@wp.func
def suits_local_solves(span: Span, total: StepSummary) -> bool:
    """Large, rigid and grounded. A free island must be solved whole, to keep its momentum."""
    return span.end - span.first >= LARGE_ISLAND and total.stiffness_ratio == ZERO and total.grounded == 1


@wp.func
def follows_contacts(island: Island, total: StepSummary) -> bool:
    """Whether a pass follows this iteration, since a squeezed body's contacts are stale after it."""
    moves = island.proximal_weight == ZERO and total.step_limit > SNAP_STEP_LENGTH
    is_stale = total.error > SNAP_ERROR or island.solves <= SQUEEZED_SOLVES
    return island.is_squeezed == 1 and moves and is_stale


@wp.func
def may_cycle(island: Island, error: f64) -> bool:
    """Whether full steps may go to and fro. Under a squeezed body's pressure they soon do, but for a snap."""
    if island.is_squeezed == 0:
        return drags_on(island)
    is_late = drags_on(island) or (island.solves > SQUEEZED_SOLVES and island.iterations > 1)
    return is_late and error < SNAP_ERROR


@wp.kernel
def judge_steps(
    launch: LaunchRange,
    allows_local: int,
    clock: Clock,
    bodies: wp.array[Body],
    summaries: wp.array[StepSummary],
    islands: Islands,
    any_iterating: wp.array[int],
    any_searching: wp.array[int],
    stale: wp.array[int],
) -> None:
    """End the islands that have converged. Give the others a first step length, and say if they go on."""
    for rank in grid_stride(launch, wp.tid()):
        index = item_at(launch, rank)
        islands.states[index].step_length = ZERO
        if islands.states[index].iterating == 0:
            continue
        island = islands.states[index]
        total = STEP_SUMMARIES.total(summaries, islands.runs.spans[index])
        if total.stiffness_ratio > STIFF_RATIO:
            total.error = wp.max(total.error, wp.length(total.contact_change) / total.mass)
        if total.diverged == 1:
            clock.failed[bodies[index].world] = 1
        # The proximal term shortens the step, which must not pass for convergence.
        undamped_error = total.error * (ONE + island.proximal_weight)
        has_converged = island.collision_free == 1 and island.is_local == 0 and undamped_error <= ONE
        if total.grounded == 0 and island.proximal_weight == ZERO and island.solves <= HALVING_PASSES // 2:
            # Bodies that have just parted from an island still share its errors.
            allowed = MOMENTUM_TOLERANCE * bodies[index].tolerance * total.mass
            has_converged = has_converged and wp.length(total.missing_momentum) <= allowed
        if has_converged and total.excess_work > ZERO and may_retry(clock, bodies[index].world):
            give_up(clock, bodies[index].world)
        if total.diverged == 1 or has_converged:
            islands.states[index].active = 0
            islands.states[index].iterating = 0
            raise_flag(stale)
            continue
        if (
            island.proximal_weight > ZERO
            and total.travel > RUNAWAY_TRAVEL
            and may_retry(clock, bodies[index].world)
        ):
            islands.states[index].runs_away = 1
            islands.states[index].iterating = 0
            raise_flag(stale)
            continue
        if (
            allows_local == 1
            and island.iterations == 0
            and suits_local_solves(islands.runs.spans[index], total)
        ):
            island.is_local = 1
            if island.solves > GLOBAL_SOLVES and undamped_error > ONE:
                islands.states[index].is_local = 1  # this iteration has only measured each body's error
                islands.states[index].iterations = 1
                raise_flag(any_iterating)
                continue
        island.step_length = total.step_limit
        if may_cycle(island, total.error) and island.proximal_weight < DAMPING_PROXIMAL_WEIGHT:
            island.step_length = wp.min(island.step_length, DAMPED_STEP_LENGTH)
        earlier_cuts = wp.where(island.cuts > ZERO, island.cuts, ONE)
        island.cuts = wp.where(total.step_limited == 1, wp.max(total.step_limit * earlier_cuts, TINY), ZERO)
        island.stiffness_ratio = total.stiffness_ratio
        island.shortest_step = ZERO
        island.longest_step = island.step_length
        island.line_search_trial = 1
        raise_flag(any_searching)
        by_mass = wp.where(total.grounded == 0 and island.is_local == 0, ONE / total.mass, ZERO)
        island.missing_velocity = by_mass * total.missing_momentum
        island.step_velocity = by_mass * total.step_momentum
        island.collision_free = 0
        island.iterations = island.iterations + 1
        # The first guess strains a stiff body. Until a close solve has undone that, its stress locks it, and
        # a small step does not show convergence.
        may_be_locked = island.stiffness_ratio > STIFF_RATIO and island.solves == 1 and island.iterations < 2
        most = wp.clamp(island.solves, FIRST_NEWTON_ITERATIONS, MOST_NEWTON_ITERATIONS)
        if island.stiffness_ratio > NEARLY_RIGID_RATIO:
            most = wp.max(most, STIFF_NEWTON_ITERATIONS)
        if island.is_local == 1 and island.solves > GLOBAL_SOLVES:
            most = wp.max(most, LOCAL_ITERATIONS)
        # One direct solve is as a rule enough. The iteration after the pass checks that, as a second would.
        is_enough = total.is_direct == 1 and island.solves == 1 and total.step_limit == ONE
        if follows_contacts(island, total) or (is_enough and island.stiffness_ratio <= STIFF_RATIO):
            most = 1
        if (total.error <= ONE and not may_be_locked) or island.iterations >= most:
            island.iterating = 0
            raise_flag(stale)
        else:
            raise_flag(any_iterating)
        islands.states[index] = island


@wp.kernel
def take_steps(launch: LaunchRange, islands: Islands, step: wp.array[vec6], particles: Particles) -> None:
    for rank in grid_stride(launch, wp.tid()):
        place = item_at(launch, rank)
        island = islands.runs.of[place]
        length = islands.states[island].step_length
        if length > ZERO:
            particle = islands.particles[place]
            correction = joined(momentum_correction(islands, island), vec3())
            particles.trial[particle] = particles.trial[particle] + length * step[particle] + correction
            particles.proximal_center[particle] = particles.proximal_center[particle] + correction
