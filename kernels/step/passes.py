"""The outer loop: each collision pass checks the move from the safe velocities to the trial ones.

An island that stays blocked goes part of the way, and then gets a proximal term that pulls it toward its safe
velocities, as in Levenberg and Marquardt's method. That shortens its moves until they pass.
"""

import warp as wp

from mime_warp.kernels.base.algebra import HUGE, ONE, ZERO, f64, vec6
from mime_warp.kernels.base.launching import LaunchRange, grid_stride, raise_flag
from mime_warp.kernels.base.thresholds import (
    COARSE_RATIO,
    COSTLY_SOLVES,
    CURVED_PASS_PERIOD,
    FALLBACK_FRACTION,
    FALLBACK_PASSES,
    HALVING_PASSES,
    LARGE_ISLAND_FALLBACK_PASSES,
    LARGEST_PROXIMAL_WEIGHT,
    LARGEST_SWEPT_ROTATION,
    MOST_PASSES,
    PROXIMAL_DECAY,
    PROXIMAL_GROWTH,
    STIFF_RATIO,
)
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.collision.placement import end_of_move
from mime_warp.kernels.types.clock import Clock, Substep, give_up, is_stepping, may_retry, struggle
from mime_warp.kernels.types.counters import PASSES
from mime_warp.kernels.types.islands import Island, Islands, island_at
from mime_warp.kernels.types.particles import (
    ARTICULATED,
    FIXED,
    IMMOVABLE,
    ORIENTED,
    Approach,
    Arc,
    Body,
    Particles,
    is_soft_solid,
)
from mime_warp.kernels.types.summaries import MINIMUM, PASS_SUMMARIES, PassSummary
from mime_warp.kernels.types.surfaces import Move, Neighbours, Surfaces, most_drift

wp.set_module_options(OPTIONS)


@wp.struct
class Progress:
    """What a body carries from one pass's island into the next. See `Island`."""

    active: int
    solves: int
    blocked_passes: int
    falls_back: int
    move_fraction: f64
    proximal_weight: f64


@wp.kernel
def begin_particles(
    launch: LaunchRange,
    islands: Islands,
    bodies: wp.array[Body],
    supported: wp.array[int],
    particles: Particles,
    drifts: wp.array[f64],
) -> None:
    """`trial` holds the last step's velocity, which is the better guess for a body that is held up."""
    for particle in grid_stride(launch, wp.tid()):
        body = particles.body[particle]
        drifts[particle] = wp.where(bodies[body].motion == FIXED, ZERO, HUGE)
        if particles.role[particle] == IMMOVABLE:
            particles.predicted[particle] = vec6()
        if particles.role[particle] == IMMOVABLE or islands.states[islands.label[body]].active == 0:
            particles.trial[particle] = vec6()
            particles.approaches[particle] = Approach(vec6(), vec6(), 1)
        else:
            predicted = particles.predicted[particle]
            particles.approaches[particle] = Approach(particles.trial[particle], predicted, supported[body])
            if supported[body] == 0 and bodies[body].pinned == 0:
                particles.trial[particle] = predicted
        if particles.role[particle] == ARTICULATED:
            particles.arcs[particle] = Arc()
        particles.safe[particle] = vec6()
        particles.proximal_center[particle] = vec6()


@wp.kernel
def begin_islands(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    islands: Islands,
    substeps: wp.array[Substep],
    cleared: wp.array[vec6],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        substeps[index] = clock.substeps[bodies[index].world]
        cleared[index] = vec6(HUGE)
        island = Island()
        if islands.label[index] == index and bodies[index].motion != FIXED:
            island.active = int(is_stepping(clock, bodies[index].world))
        islands.states[index] = island


@wp.kernel
def shorten_guess(launch: LaunchRange, islands: Islands, particles: Particles) -> None:
    for particle in grid_stride(launch, wp.tid()):
        fraction = islands.states[island_at(particles, islands, particle)].free_fraction
        particles.trial[particle] = fraction * particles.trial[particle]


@wp.func
def is_curved(blocked_passes: int) -> int:
    """Vertices follow their arcs until that meets an obstacle. Then most passes take them straight.

    The arcs of a rolling body's corners dip into the floor, though it may start and end clear of it.
    Straight paths shrink the body on the way instead, which in turn would pinch an axle.
    """
    return wp.where(blocked_passes % CURVED_PASS_PERIOD == 0, 1, 0)


@wp.kernel
def note_progress(
    launch: LaunchRange, islands: Islands, progress: wp.array[Progress], moves: wp.array[Move]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        island = islands.states[islands.label[index]]
        carried = Progress()
        carried.move_fraction = ONE
        if island.active == 1:
            carried.active = 1
            carried.blocked_passes = island.blocked_passes
            carried.solves = island.solves
            carried.proximal_weight = island.proximal_weight
            is_large = island.is_local == 1 or island.is_squeezed == 1
            most = wp.where(is_large, LARGE_ISLAND_FALLBACK_PASSES, FALLBACK_PASSES)
            if island.blocked_passes >= most and island.proximal_weight == ZERO:
                carried.falls_back = 1
                carried.move_fraction = FALLBACK_FRACTION * island.free_fraction
        progress[index] = carried
        moves[index].move_fraction = ONE
        moves[index].curved = is_curved(carried.blocked_passes)


@wp.kernel
def summarise_progress(
    launch: LaunchRange,
    surfaces: Surfaces,
    neighbours: Neighbours,
    particles: Particles,
    progress: wp.array[Progress],
    islands: Islands,
    summaries: wp.array[PassSummary],
) -> None:
    for place in grid_stride(launch, wp.tid()):
        particle = islands.particles[place]
        body = particles.body[particle]
        carried = progress[body]
        summary = PassSummary()
        has_neighbours = neighbours.starts[body + 1] > neighbours.starts[body]
        if particles.role[particle] == ARTICULATED:
            summary.rotation = particles.arcs[particle].rotation
        elif has_neighbours and is_curved(carried.blocked_passes) == 1:
            summary.rotation = surfaces.frame_motions[body].rotation
        summary.proximal_weight = carried.proximal_weight
        summary.move_fraction = carried.move_fraction
        summary.solid_fraction = ONE
        if is_soft_solid(surfaces.bodies[body]):
            summary.solid_fraction = particles.step_limit[particle]
        else:
            summary.move_fraction = wp.min(carried.move_fraction, particles.step_limit[particle])
        summary.active_count = carried.active
        summary.falls_back = carried.falls_back
        summary.is_squeezed = surfaces.squeezed[body]
        summary.solves = carried.solves
        summary.blocked_passes = carried.blocked_passes
        summaries[place] = summary


@wp.kernel
def renew_islands(launch: LaunchRange, summaries: wp.array[PassSummary], islands: Islands) -> None:
    """A body that had converged becomes active again if it now shares an island with an active one."""
    for index in grid_stride(launch, wp.tid()):
        island = Island()
        island.move_fraction = ONE
        if islands.label[index] == index:
            total = PASS_SUMMARIES.total(summaries, islands.runs.spans[index])
            if total.active_count > 0:
                substep = LARGEST_SWEPT_ROTATION / wp.max(total.rotation, LARGEST_SWEPT_ROTATION)
                island.active = 1
                island.proximal_weight = total.proximal_weight / f64(total.active_count)
                island.falls_back = total.falls_back
                island.is_squeezed = total.is_squeezed
                island.move_fraction = wp.min(substep, total.move_fraction)
                # A whole move ends at Newton's iterate, whose tets are sound, so they may flatten on the way.
                # One that has turned over must, and parts of that move would never get past it.
                if island.move_fraction < ONE:
                    island.move_fraction = wp.min(island.move_fraction, total.solid_fraction)
                island.in_substep = int(substep < wp.min(total.move_fraction, total.solid_fraction))
                island.solves = total.solves
                island.blocked_passes = total.blocked_passes
        islands.states[index] = island


@wp.kernel
def shorten_moves(
    launch: LaunchRange, islands: Islands, moves: wp.array[Move], any_shortened: wp.array[int]
) -> None:
    for index in grid_stride(launch, wp.tid()):
        moves[index].move_fraction = islands.states[islands.label[index]].move_fraction
        if moves[index].move_fraction < ONE:
            raise_flag(any_shortened)


@wp.kernel
def recall_moves(
    launch: LaunchRange,
    particles: Particles,
    moves: wp.array[Move],
    cleared: wp.array[vec6],
    surfaces: Surfaces,
) -> None:
    """Two bodies that both end where the last pass found them free of collision need no search."""
    for index in grid_stride(launch, wp.tid()):
        particle = surfaces.bodies[index].first_particle
        end = end_of_move(particles, particle, moves[index].move_fraction)
        is_same = particles.role[particle] == ORIENTED and end == cleared[index]
        surfaces.known[index] = wp.where(is_same or surfaces.bodies[index].motion == FIXED, 1, 0)


@wp.kernel
def remember_moves(
    launch: LaunchRange,
    bodies: wp.array[Body],
    particles: Particles,
    islands: Islands,
    cleared: wp.array[vec6],
) -> None:
    for index in grid_stride(launch, wp.tid()):
        island = islands.label[index]
        if islands.states[island].active == 1:
            particle = bodies[index].first_particle
            end = end_of_move(particles, particle, islands.states[island].move_fraction)
            cleared[index] = wp.where(particles.impact_time[particle] < ONE, vec6(HUGE), end)


@wp.kernel
def sort_by_island(
    launch: LaunchRange, values: wp.array[f64], islands: Islands, by_place: wp.array[f64]
) -> None:
    for place in grid_stride(launch, wp.tid()):
        by_place[place] = values[islands.particles[place]]


@wp.kernel
def limit_guess(launch: LaunchRange, limits: wp.array[f64], islands: Islands) -> None:
    """Find the fraction of its first guess that an island may take without crushing an element."""
    for index in grid_stride(launch, wp.tid()):
        if islands.states[index].active == 1:
            islands.states[index].free_fraction = MINIMUM.total(limits, islands.runs.spans[index])


@wp.kernel
def judge_moves(launch: LaunchRange, impact_times: wp.array[f64], islands: Islands) -> None:
    """Record whether each island's move was free of collision, and adapt its proximal weight."""
    for index in grid_stride(launch, wp.tid()):
        if islands.states[index].active == 0:
            continue
        earliest = MINIMUM.total(impact_times, islands.runs.spans[index])
        islands.states[index].free_fraction = earliest * islands.states[index].move_fraction
        weight = islands.states[index].proximal_weight
        if islands.states[index].falls_back == 1 and weight == ZERO:
            weight = ONE
        elif earliest < ONE:
            weight = wp.min(PROXIMAL_GROWTH * weight, LARGEST_PROXIMAL_WEIGHT)
        else:
            weight *= PROXIMAL_DECAY
        islands.states[index].proximal_weight = weight
        islands.states[index].blocked_passes = wp.where(
            earliest < ONE, islands.states[index].blocked_passes + 1, 0
        )
        if islands.states[index].free_fraction == ONE:
            islands.states[index].collision_free = 1


@wp.kernel
def advance_particles(
    launch: LaunchRange, bodies: wp.array[Body], islands: Islands, particles: Particles, drifts: wp.array[f64]
) -> None:
    """A blocked island stays put: going part of the way would only leave it too near the obstacle."""
    for particle in grid_stride(launch, wp.tid()):
        island = island_at(particles, islands, particle)
        if islands.states[island].active == 0:
            continue
        if drifts[particle] > most_drift(bodies[particles.body[particle]].gap):
            drifts[particle] = ZERO  # so this pass has searched all that is near it
        reached = end_of_move(particles, particle, islands.states[island].move_fraction)
        if islands.states[island].blocked_passes == 0:
            particles.safe[particle] = reached
        elif islands.states[island].in_substep == 1:
            particles.trial[particle] = reached  # from further round, the solve would not feel the obstacle
        particles.proximal_center[particle] = particles.safe[particle]


@wp.func
def gains_by_halving(clock: Clock, islands: Islands, index: int) -> bool:
    """Whether the island's passes are spent on errors of linearisation, which a half substep quarters.

    That is so while its moves are blocked. It also gains while its elasticity outweighs its inertia, but not
    so far that a few halvings make no difference. Rigid bodies that only converge slowly, as in a taut chain,
    do so at any length. A small island would save less than the rest of its world would lose.
    A squeezed body's free passes are spent on vertices that snap over ridges, as they do at any length.
    """
    island = islands.states[index]
    is_soft = island.stiffness_ratio > COARSE_RATIO and island.stiffness_ratio < STIFF_RATIO
    size = islands.runs.spans[index].end - islands.runs.spans[index].first
    is_most = 2 * size > islands.particles.shape[0] // clock.paces.shape[0]
    return is_most and (island.blocked_passes > 0 or (is_soft and island.is_squeezed == 0))


@wp.kernel
def find_active(
    launch: LaunchRange,
    clock: Clock,
    bodies: wp.array[Body],
    counters: wp.array[wp.int64],
    islands: Islands,
    any_active: wp.array[int],
    rejected: wp.array[int],
) -> None:
    """Give up an island that has had all its passes. `rejected` flags each world, and then any."""
    for index in grid_stride(launch, wp.tid()):
        if islands.states[index].active == 0:
            continue
        world = bodies[index].world
        passes = int(counters[PASSES])
        if 4 * passes > HALVING_PASSES:
            struggle(clock, world)
        if 2 * islands.states[index].solves > COSTLY_SOLVES and gains_by_halving(clock, islands, index):
            struggle(clock, world)
            if islands.states[index].solves > COSTLY_SOLVES and may_retry(clock, world):
                clock.verdicts[world].is_costly = 1
        most = wp.where(may_retry(clock, world), HALVING_PASSES, MOST_PASSES)
        if passes < most and islands.states[index].runs_away == 0:
            raise_flag(any_active)
            continue
        islands.states[index].active = 0
        give_up(clock, world)
        if may_retry(clock, world):
            rejected[world] = 1
            rejected[rejected.shape[0] - 1] = 1
