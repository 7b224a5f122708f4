"""The velocities that a mechanism would have with no contact, but with its drives, limits and loops.

Coriolis and centrifugal forces are taken at the substep's start, between its mean velocities and the last
one's. That is symmetric in time, and so keeps the energy. A fixed-point iteration solves for it, or Newton's
method where that would be slow and the matrix is dense.
"""

import warp as wp

from mime_warp.kernels.base.algebra import (
    HALF,
    HUGE,
    ONE,
    TINY,
    TWO,
    ZERO,
    angular,
    f64,
    linear,
)
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.thresholds import (
    CORIOLIS_ONSET,
    DIVERGENT_GROWTH,
    FAST_SQUARED_ROTATION,
    FREE_MOTION_TOLERANCE,
    LARGEST_CORIOLIS_ROTATION,
    LARGEST_JOINT_SPEED,
    LARGEST_LOOP_ROTATION,
    LEAST_GEOMETRIC_SCALE,
    LOOP_FREE_MOTION_TOLERANCE,
    LOOP_ROTATION_DECAY,
    MOST_FREE_MOTION_ITERATIONS,
    NEGLIGIBLE_SQUARED_MOVE,
    SLOW_CONVERGENCE,
    SMALL_LOOP_MOVE,
)
from mime_warp.kernels.base.tracing import frozen, is_traced
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.chains.active_set import add_row_forces, add_row_stiffness, ratio_test, switch_rows
from mime_warp.kernels.chains.coordinates import find_rate_corrections
from mime_warp.kernels.chains.dense import (
    copy_vector,
    scale_matrix,
)
from mime_warp.kernels.chains.dynamics import (
    find_forces,
    find_inertia,
    find_midpoint_velocities,
    last_weight,
    load_links,
)
from mime_warp.kernels.chains.floating import load_trees
from mime_warp.kernels.chains.kicks import find_kicks
from mime_warp.kernels.chains.kinematics import (
    find_axes,
    is_placed,
    joint_twist,
    load_velocities,
    place_links,
    place_start,
    spread_twists,
)
from mime_warp.kernels.chains.loops import (
    add_loop_geometric_stiffness,
    needs_implicit_loops,
    relinearise_loops,
)
from mime_warp.kernels.chains.matrices import factorise, multiply_by, solve
from mime_warp.kernels.chains.model import Chains, Mechanism, entry_of, is_recursive
from mime_warp.kernels.chains.prefetch import fetch_next_world
from mime_warp.kernels.chains.row_setup import set_rows
from mime_warp.kernels.types.clock import (
    Clock,
    give_up,
    is_cold,
    limit_substep,
    waits,
)
from mime_warp.kernels.types.particles import Extrapolation

wp.set_module_options(OPTIONS)


@wp.func(inline=False)
def add_gyroscopic_stiffness(chains: wp.ref[Chains], own: Mechanism, world: int) -> None:
    """To the `factors`. The forces are quadratic in the velocities, so central differences are exact."""
    weight = ONE - last_weight(chains.substeps[world])
    for column in range(own.freedoms.first, own.freedoms.end):
        middle = chains.middle[world, column]
        for side in range(-1, 2, 2):
            chains.middle[world, column] = middle + f64(side)
            find_forces(chains, own, world, chains.change)
            for row in range(own.freedoms.first, own.freedoms.end):
                entry = entry_of(own, row, column)
                slope = f64(side) * chains.change[world, row] / TWO
                chains.factors[world, entry] = chains.factors[world, entry] - weight * slope
        chains.middle[world, column] = middle


@wp.func(inline=True)
def find_change(chains: wp.ref[Chains], own: Mechanism, world: int, any_acts: bool) -> None:
    """Solve for the next `change` of the predicted velocities, with the `factors` at hand."""
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.middle[world, k] = chains.last[world, k] - chains.predicted[world, k]
    multiply_by(chains, own, world, chains.inertial, ONE, chains.middle)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.change[world, k] = chains.forces[world, k] + chains.product[world, k]
    if any_acts:
        add_row_forces(chains, own, world, chains.predicted, chains.change)
    solve(chains, own, world, chains.change)


@wp.func(inline=True)
def take_step(chains: wp.ref[Chains], own: Mechanism, world: int, tolerance: f64, most: f64):  # type: ignore[no-untyped-def]
    """Add at `most` that fraction of the `change` to the predicted velocities.

    Returns the change's squared size weighted by inertia, the size below which it has converged, and whether
    any row switched sides.
    """
    step_length = frozen(wp.min(ratio_test(chains, own, world, chains.predicted, chains.change), most))
    size = f64(ZERO)
    enough = f64(ZERO)
    dt = chains.substeps[world].dt
    for k in range(own.freedoms.first, own.freedoms.end):
        change = chains.change[world, k]
        velocity = chains.predicted[world, k] + step_length * change
        chains.predicted[world, k] = velocity
        weight = chains.inertial[world, entry_of(own, k, k)]
        size += weight * change * change
        enough += weight * (tolerance * velocity * velocity + NEGLIGIBLE_SQUARED_MOVE / (dt * dt))
    return size, enough, switch_rows(chains, own, world, chains.predicted, step_length)


@wp.func(inline=True)
def iterate(
    chains: wp.ref[Chains], own: Mechanism, world: int, spin: f64, any_acts: bool, is_free: bool
) -> f64:
    """Solve for the predicted velocities, with the loops' Jacobians of the step's start.

    `spin` is from `find_forces`, and `any_acts` from `set_rows`. Returns the new `spin`, or -1 if the
    iteration does not converge. Unless the mechanism `is_free`, it will not move as predicted, so its forces
    and loops stay as the last velocities make them.
    """
    fastest = f64(spin)
    uses_newton = bool(own.has_rotors == 1)
    has_switched = bool(True)
    before = f64(HUGE)
    dt = chains.substeps[world].dt
    for iteration in range(MOST_FREE_MOTION_ITERATIONS + 2 * (own.rows.end - own.rows.first)):
        turn = dt * dt * fastest
        uses_newton = is_free and not is_recursive(own) and (uses_newton or turn > FAST_SQUARED_ROTATION)
        if own.has_loops == 1 and (is_free or iteration == 0):
            place_links(chains, own, world, chains.predicted, chains.end_poses)
            find_rate_corrections(chains, own, world, chains.predicted)
        if has_switched or uses_newton:
            scale_matrix(own, world, ONE, chains.inertial, chains.factors)
            if any_acts or iteration > 0:
                add_row_stiffness(chains, own, world, chains.factors)
            if uses_newton:
                add_gyroscopic_stiffness(chains, own, world)
            factorise(chains, own, world, not uses_newton)
        find_change(chains, own, world, any_acts or iteration > 0)
        tolerance = FREE_MOTION_TOLERANCE / wp.where(uses_newton, ONE, wp.max(turn, FREE_MOTION_TOLERANCE))
        size, enough, switched = take_step(
            chains, own, world, wp.where(own.has_loops == 1, LOOP_FREE_MOTION_TOLERANCE, tolerance), ONE
        )
        has_switched = switched
        if (size <= enough or not is_free) and not has_switched:
            return fastest
        if not size < wp.where(own.has_loops == 1, ONE, DIVERGENT_GROWTH) * before:
            break
        uses_newton = uses_newton or size > SLOW_CONVERGENCE * before
        if is_free:
            find_midpoint_velocities(chains, own, world, chains.predicted)
            fastest = find_forces(chains, own, world, chains.forces)
        if own.has_loops == 1 and dt * (wp.sqrt(fastest) - wp.sqrt(spin)) > LARGEST_LOOP_ROTATION:
            break  # it may close the loop some whole turns away
        before = wp.where(has_switched or iteration == 0, HUGE, size)
    return -ONE


@wp.func(inline=False)
def solve_implicitly(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Newton's method with the `forces` fixed, and the loops' Jacobians taken at the step's end.

    Returns whether it converged.
    """
    has_converged = bool(False)
    knows_forces = bool(False)
    scale = f64(ONE)
    last_scale = f64(ZERO)
    geometric = f64(ZERO)
    dt = chains.substeps[world].dt
    for iteration in range(MOST_FREE_MOTION_ITERATIONS + 2 * (own.rows.end - own.rows.first)):
        scale_matrix(own, world, ONE, chains.inertial, chains.factors)
        last_geometric = geometric
        if own.has_loops == 1:
            place_links(chains, own, world, chains.predicted, chains.end_poses)
            find_axes(chains, own, world, chains.end_poses)
            relinearise_loops(chains, own, world)
            find_rate_corrections(chains, own, world, chains.predicted)
            geometric = add_loop_geometric_stiffness(
                chains, own, world, scale * f64(knows_forces), chains.factors
            )
        add_row_stiffness(chains, own, world, chains.factors)
        factorise(chains, own, world, True)
        find_change(chains, own, world, True)
        turn = f64(ZERO)
        move = f64(ZERO)
        for index in range(own.links.first, wp.where(own.has_loops == 1, own.links.end, 0)):
            twist = dt * joint_twist(chains, chains.links[world, index], world, chains.change)
            turn = wp.max(turn, wp.length(angular(twist)))
            move = wp.max(move, wp.max(turn, wp.length(linear(twist)) / own.size))
        most = LARGEST_LOOP_ROTATION / (ONE + f64(iteration) / LOOP_ROTATION_DECAY)
        # Near a dead point the first change is wild, since it knows neither the forces nor their bounds.
        longest = wp.where(not knows_forces and turn > most, ZERO, most / wp.max(turn, most))
        size, enough, switched = take_step(chains, own, world, FREE_MOTION_TOLERANCE, longest)
        # A stiffness that is falling fast was too high, and has made the change look small.
        is_small = own.has_loops == 1 and move < SMALL_LOOP_MOVE and geometric >= HALF * last_geometric
        has_converged = (size <= enough or (is_small and knows_forces)) and not switched
        if is_traced() and not knows_forces:  # at rest, the first change has had no geometric stiffness
            has_converged = False
        knows_forces = knows_forces or not switched
        if has_converged:
            break
        # The secant rule of Barzilai and Borwein. `kicks` keeps the last change meanwhile.
        product = f64(ZERO)
        square = f64(TINY)
        for k in range(own.freedoms.first, own.freedoms.end):
            weighted = chains.inertial[world, entry_of(own, k, k)] * chains.kicks[world, k]
            product += weighted * chains.change[world, k]
            square += weighted * chains.kicks[world, k]
            chains.kicks[world, k] = chains.change[world, k]
        secant = wp.where(last_scale > ZERO, last_scale - scale * product / square, scale)
        last_scale = wp.where(longest == ONE and not switched, scale, ZERO)
        scale = frozen(wp.clamp(secant, wp.max(HALF * scale, LEAST_GEOMETRIC_SCALE), ONE))
    find_axes(chains, own, world, chains.start_poses)
    return has_converged


@wp.func(inline=False)
def recover(chains: wp.ref[Chains], own: Mechanism, world: int) -> bool:
    """Redo a substep whose iteration failed, or whose loops must be implicit. Returns whether that converged.

    What the iteration reached may be wild, so this starts from the last velocities, and takes the Coriolis
    forces there. If they are too large to be explicit, it drops them and fails.
    """
    dt = chains.substeps[world].dt
    copy_vector(own, world, chains.last, chains.middle)
    copy_vector(own, world, chains.last, chains.predicted)
    is_slow = dt * dt * find_forces(chains, own, world, chains.forces) <= FAST_SQUARED_ROTATION
    if not is_slow:
        copy_vector(own, world, chains.zeros, chains.middle)
        find_forces(chains, own, world, chains.forces)
    set_rows(chains, own, world)
    return solve_implicitly(chains, own, world) and is_slow and own.has_loops == 1


@wp.func(inline=False)
def coriolis_rotation(chains: wp.ref[Chains], own: Mechanism, world: int) -> f64:
    """In rad: the most that Coriolis and centrifugal forces add to a link's rotation in the substep.

    Unlike the rotation itself, this lets a balanced rotor take long steps.
    """
    copy_vector(own, world, chains.zeros, chains.middle)
    find_forces(chains, own, world, chains.change)
    for k in range(own.freedoms.first, own.freedoms.end):
        chains.change[world, k] = chains.forces[world, k] - chains.change[world, k]
    solve(chains, own, world, chains.change)
    spread_twists(chains, own, world, chains.change)
    fastest = f64(ZERO)
    for index in range(own.links.first, own.links.end):
        twist = chains.twists[world, index]
        fastest = wp.max(
            fastest, wp.max(wp.length(angular(twist)), HALF * wp.length(linear(twist)) / own.size)
        )
    substep = chains.substeps[world]
    return fastest * substep.dt * substep.dt / substep.inertia_dt


@wp.kernel
def predict(launch: LaunchRange, clock: Clock, chains: Chains) -> None:
    for thread in grid_stride(launch, wp.tid()):
        world = thread // chains.mechanisms.shape[1]
        own = chains.mechanisms[world, thread % chains.mechanisms.shape[1]]
        if waits(clock, world):
            continue
        fetch_next_world(chains, own, world, False)
        substep = clock.substeps[world]
        # Without its contacts, a driven finger would fly off. So they decide its Coriolis forces.
        is_free = is_cold(substep) or chains.touched[world, own.index] == 0
        load_velocities(chains, own, world, chains.last)
        for k in range(own.freedoms.first, own.freedoms.end):
            chains.predicted[world, k] = chains.last[world, k]
            if not is_cold(substep):
                chains.last[world, k] = chains.last[world, k] - chains.last_kicks[world, k]
                chains.predicted[world, k] = chains.last[world, k] + wp.where(
                    is_free, chains.trend[world, k], ZERO
                )
        find_midpoint_velocities(chains, own, world, chains.predicted)
        if is_traced() or not is_placed(chains, own, world):
            place_start(chains, own, world)
        load_links(chains, own, world)
        if own.trees.first < own.trees.end:
            load_trees(chains, own, world)
        spin = find_forces(chains, own, world, chains.forces)
        if find_inertia(chains, own, world):
            find_forces(chains, own, world, chains.forces)
        is_sound, any_acts = set_rows(chains, own, world)
        reached = iterate(chains, own, world, spin, any_acts, is_free)
        is_implicit = bool(reached < ZERO)
        if is_traced() and is_free:  # the substep has been taken once already
            is_implicit = is_implicit or chains.implicit[world, own.index] == 1
        elif own.has_loops == 1 and is_free and not is_implicit:
            is_implicit = needs_implicit_loops(chains, own, world)
        chains.implicit[world, own.index] = int(is_implicit or not is_free)
        if is_implicit:
            if not recover(chains, own, world) and is_free:
                give_up(clock, world)
        else:
            spin = reached
        if not is_traced() and substep.dt * substep.dt * spin > CORIOLIS_ONSET and own.has_rotors == 0:
            excess = coriolis_rotation(chains, own, world) / LARGEST_CORIOLIS_ROTATION
            limit_substep(clock, world, wp.sqrt(excess))
        for k in range(own.freedoms.first, own.freedoms.end):
            is_sound = is_sound and wp.abs(chains.predicted[world, k]) < LARGEST_JOINT_SPEED
        for index in range(own.coordinates.first, own.coordinates.end):
            each = chains.coordinates[world, index]
            if each.contact_force_limit > ZERO and chains.rows[world, each.rows.first].side == 0:
                chains.predicted[world, each.freedom] = chains.rows[world, each.rows.first].goal
        for place in range(own.rows.first, wp.where(any_acts, 0, own.rows.end)):
            any_acts = any_acts or chains.rows[world, place].side == 0
        if not is_traced() or own.body.first < 0:  # the coupled solve finds them anew
            find_kicks(chains, own, world, any_acts, False, False, Extrapolation(ONE, ONE, 0))
        if not is_sound:
            clock.failed[world] = 1
