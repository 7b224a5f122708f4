"""The mechanisms' part in the course of a coupled step."""

import warp as wp

from mime_warp.kernels.base.algebra import HALF, HUGE, ONE, ZERO, angular, f64, linear
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import LARGEST_LINK_ROTATION
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import add_row_forces, add_row_stiffness
from mime_warp.kernels.chains.attached_particles import (
    JointUnknowns,
    deviation_of,
    find_link_moves,
    move_attached,
    step_of,
)
from mime_warp.kernels.chains.coordinates import add_effort
from mime_warp.kernels.chains.dense import (
    copy_vector,
    scale_matrix,
)
from mime_warp.kernels.chains.kicks import find_kicks
from mime_warp.kernels.chains.kinematics import place_links, spread_twists
from mime_warp.kernels.chains.matrices import factorise, solve
from mime_warp.kernels.chains.model import EFFORT, SPRING, Chains, Coordinate, Mechanism, row_in
from mime_warp.kernels.types.clock import Clock, is_stepping, limit_substep, may_commit
from mime_warp.kernels.types.contacts import Outcome
from mime_warp.kernels.types.islands import Islands
from mime_warp.kernels.types.particles import ARTICULATED, DEPENDENT, Body, Extrapolation, Particles
from mime_warp.kernels.types.surfaces import Move

wp.set_module_options(OPTIONS)


@wp.func(inline=False)
def factorise_with_rows(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    scale_matrix(own, world, ONE, chains.inertial, chains.factors)
    add_row_stiffness(chains, own, world, chains.factors)
    factorise(chains, own, world, True)


@wp.func(inline=True)
def warm_start(chains: wp.ref[Chains], own: Mechanism, world: int, unknowns: JointUnknowns) -> None:
    """Guess the velocities, supposing that contacts bear what they did and only the rows' goals changed."""
    copy_vector(own, world, chains.zeros, chains.change)
    for index in range(own.coordinates.first, own.coordinates.end):
        each = chains.coordinates[world, index]
        for place in range(each.rows.first, each.rows.end):
            row = chains.rows[world, place]
            before = unknowns.committed[world, place]
            force = wp.clamp(before.force, before.low, before.high)
            add_effort(chains, own, each, world, -force, chains.change)
            if row.low < row.high and (before.side == 0 or force != ZERO):  # or a limit may have been reached
                chains.rows[world, place].side = before.side
    add_row_forces(chains, own, world, chains.last, chains.change)
    factorise_with_rows(chains, own, world)
    solve(chains, own, world, chains.change)
    for k in range(own.freedoms.first, own.freedoms.end):
        unknowns.trial[world, k] = chains.last[world, k] + chains.change[world, k]


@wp.func(inline=True)
def limit_crushing(chains: wp.ref[Chains], each: Coordinate, world: int) -> None:
    """Bound what a joint of unlimited strength adds to its force in free motion, so that a jam stalls it."""
    if each.contact_force_limit > ZERO:
        row = chains.rows[world, each.rows.first]
        row.low = wp.where(row.side < 0, row.low, row.force - each.contact_force_limit)
        row.high = wp.where(row.side > 0, row.high, row.force + each.contact_force_limit)
        chains.rows[world, each.rows.first] = row
    elif each.servo >= 0:
        servo = chains.servos[world, each.servo]
        if servo.is_derived == 1 and servo.mode != EFFORT and servo.effort >= HUGE:
            most = f64(ZERO)
            for place in range(each.rows.first, each.rows.end):
                if chains.kinds[world, place] < SPRING:
                    most += chains.rows[world, place].force
            most = wp.abs(most) + each.stall_force
            row = chains.rows[world, each.rows.first]
            row.low = wp.clamp(row.low, -most, most)
            row.high = wp.clamp(row.high, -most, most)
            chains.rows[world, each.rows.first] = row


@wp.func(inline=True)
def enter_solve(chains: wp.ref[Chains], own: Mechanism, world: int, particles: wp.ref[Particles]) -> None:
    """After the free motion: put the links' particles at their start, and bound the rows."""
    for index in range(own.attached.first, own.attached.end):
        attached = chains.attached[world, index]
        particle = row_in(attached.particle, world)
        if particles.role[particle] == ARTICULATED:
            pose = chains.start_poses[world, attached.link] * attached.pose
            particles.position[particle] = pose.p
            particles.orientation[particle] = pose.q
            tree = chains.links[world, attached.link].tree
            if tree >= 0:  # a light foot bears it all, and its contacts' penalties must be ready for that
                particles.mass[particle] = chains.tree_states[world, tree].mass
    for index in range(own.coordinates.first, own.coordinates.end):
        limit_crushing(chains, chains.coordinates[world, index], world)


@wp.func
def is_handle(particles: wp.ref[Particles], particle: int) -> bool:
    """Of a rod's clamp. It shows its link's rotation only up to half a turn."""
    return particles.role[particle] != ARTICULATED and particles.mass[particle] == ZERO


@wp.kernel
def begin(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    clock: Clock,
    supported: wp.array[int],
    particles: Particles,
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or not is_stepping(clock, world):
            continue
        is_supported = bool(False)
        twists_rod = bool(False)
        for index in range(own.attached.first, own.attached.end):
            particle = row_in(chains.attached[world, index].particle, world)
            is_supported = is_supported or supported[particles.body[particle]] == 1
            twists_rod = twists_rod or is_handle(particles, particle)
        enter_solve(chains, own, world, particles)
        copy_vector(own, world, chains.zeros, unknowns.safe)
        copy_vector(own, world, chains.zeros, unknowns.proximal_center)
        copy_vector(own, world, chains.predicted, unknowns.trial)
        if is_supported or twists_rod:
            spread_twists(chains, own, world, chains.last)
            for index in range(own.attached.first, own.attached.end):
                particle = row_in(chains.attached[world, index].particle, world)
                if supported[particles.body[particle]] == 1 or is_handle(particles, particle):
                    spin = angular(chains.twists[world, chains.attached[world, index].link])
                    limit_substep(
                        clock, world, clock.substeps[world].dt * wp.length(spin) / LARGEST_LINK_ROTATION
                    )
        if is_supported:
            warm_start(chains, own, world, unknowns)
        move_attached(chains, own, world, unknowns.trial, particles)


@wp.kernel
def shorten_guess(
    launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, islands: Islands, particles: Particles
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0:
            continue
        island = islands.states[islands.label[row_in(own.body, world)]]
        if island.active == 1:
            for k in range(own.freedoms.first, own.freedoms.end):
                unknowns.trial[world, k] = island.free_fraction * unknowns.trial[world, k]
            move_attached(chains, own, world, unknowns.trial, particles)


@wp.func(inline=True)
def go_partway(
    own: Mechanism, world: int, unknowns: JointUnknowns, move_fraction: f64, target: wp.array2d[f64]
) -> None:
    for k in range(own.freedoms.first, own.freedoms.end):
        safe = unknowns.safe[world, k]
        trial = unknowns.trial[world, k]
        target[world, k] = wp.where(move_fraction >= ONE, trial, safe + move_fraction * (trial - safe))


@wp.kernel
def sweep(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    clock: Clock,
    bodies: wp.array[Body],
    moves: wp.array[Move],
    particles: Particles,
) -> None:
    """Find where each link's move ends, and how its path curves."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0 or not is_stepping(clock, world):
            continue
        move_fraction = moves[row_in(own.body, world)].move_fraction
        dt = chains.substeps[world].dt
        for half in range(1, 3):
            go_partway(own, world, unknowns, HALF * f64(half) * move_fraction, chains.middle)
            place_links(chains, own, world, chains.middle, chains.end_poses)
            for index in range(own.attached.first, own.attached.end):
                particle = row_in(chains.attached[world, index].particle, world)
                step = step_of(chains, index, world, particles)
                between = HALF * (particles.safe[particle] + step)
                particles.arcs[particle].bulge = dt * linear(particles.arcs[particle].end - between)
                particles.arcs[particle].end = step
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.middle[world, k] = chains.middle[world, k] - unknowns.safe[world, k]
        find_link_moves(chains, own, world, chains.middle, unknowns)
        for index in range(own.attached.first, own.attached.end):
            particle = row_in(chains.attached[world, index].particle, world)
            link_move = unknowns.link_moves[world, chains.attached[world, index].link]
            particles.arcs[particle].rotation = link_move.rotation
            particles.arcs[particle].deviation = deviation_of(
                chains, world, index, bodies[particles.body[particle]], link_move
            )


@wp.kernel
def advance(
    launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, islands: Islands, particles: Particles
) -> None:
    """As `advance_particles`."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first < 0:
            continue
        island = islands.states[islands.label[row_in(own.body, world)]]
        if island.active == 0:
            continue
        if island.blocked_passes == 0:
            go_partway(own, world, unknowns, island.move_fraction, unknowns.safe)
        elif island.in_substep == 1:
            go_partway(own, world, unknowns, island.move_fraction, unknowns.trial)
            move_attached(chains, own, world, unknowns.trial, particles)
        copy_vector(own, world, unknowns.safe, unknowns.proximal_center)


@wp.kernel
def find_approaches(
    launch: LaunchRange, chains: Chains, unknowns: JointUnknowns, outcome: Outcome, particles: Particles
) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        is_touched = bool(False)
        for index in range(own.attached.first, wp.where(own.body.first >= 0, own.attached.end, 0)):
            body = particles.body[row_in(chains.attached[world, index].particle, world)]
            is_touched = is_touched or outcome.fresh[body] * outcome.supported[body] == 1
        for is_free in range(wp.where(is_touched, 2, 0)):
            place_links(
                chains, own, world, wp.where(is_free == 1, chains.predicted, chains.last), chains.end_poses
            )
            for index in range(own.attached.first, own.attached.end):
                particle = row_in(chains.attached[world, index].particle, world)
                particles.approaches[particle].initial = particles.approaches[particle].free
                particles.approaches[particle].free = step_of(chains, index, world, particles)


@wp.kernel
def commit(
    launch: LaunchRange,
    chains: Chains,
    unknowns: JointUnknowns,
    clock: Clock,
    outcome: Outcome,
    particles: Particles,
) -> None:
    """Hand the safe velocities over to be published, and keep the rows for the next warm start."""
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if own.body.first >= 0 and may_commit(clock, world):
            copy_vector(own, world, unknowns.safe, chains.predicted)
            for place in range(own.rows.first, own.rows.end):
                unknowns.committed[world, place] = chains.rows[world, place]
            is_touched = bool(False)
            is_pushed = bool(False)
            for index in range(own.attached.first, own.attached.end):
                particle = row_in(chains.attached[world, index].particle, world)
                is_pinned = particles.role[particle] == DEPENDENT
                is_touched = is_touched or is_pinned or outcome.supported[particles.body[particle]] == 1
                is_pushed = is_pushed or is_pinned or outcome.foreign[particles.body[particle]] == 1
            # A lone tree's contacts with itself add up to nothing, whatever error the solver has left.
            is_lone = own.is_anchored == 0 and own.trees.end - own.trees.first == 1
            chains.touched[world, own.index] = int(is_touched)
            trend = Extrapolation(ONE, ONE, 0)
            if is_touched:
                trend = particles.extrapolations[row_in(own.body, world)]
                place_links(chains, own, world, chains.predicted, chains.end_poses)
            factorise_with_rows(chains, own, world)
            find_kicks(chains, own, world, True, is_touched, is_pushed or (is_touched and not is_lone), trend)
