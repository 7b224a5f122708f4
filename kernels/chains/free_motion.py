"""The velocities that a mechanism would have untouched, with its drives, limits and loops.

Forces that go with the square of the velocity are taken at the middle of the step, which keeps the energy.
A fixed-point iteration finds that middle, and where it would be slow, Newton's method.
"""

import warp as wp

from mime_warp.kernels.algebra import HALF, HUGE, ONE, TWO, ZERO, f64
from mime_warp.kernels.chains.coordinates import find_curves
from mime_warp.kernels.chains.dense import copy_vector, factorise, row_times, scale_matrix, solve
from mime_warp.kernels.chains.dynamics import find_forces, find_inertia, load_links
from mime_warp.kernels.chains.kinematics import find_axes, load_velocities, place_links
from mime_warp.kernels.chains.laws import set_rows
from mime_warp.kernels.chains.model import PRESCRIBED, Chains, Mechanism, entry_of
from mime_warp.kernels.chains.rows import add_row_forces, add_row_stiffness, foresee_rows, switch_rows
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.step.model import Clock

wp.set_module_options({"enable_backward": False})

# Squares of the last change over the velocities, at which to stop. What is left is smaller by the turn.
SETTLED = f64(1e-8)
SETTLED_LOOP = f64(1e-16)
ROUNDING = f64(1e-24)  # the square of a move, in rad or m, that is too small to matter
BRISK = f64(0.1)  # the square of a turn in a step, or of a rate of convergence, that calls for Newton
MOST_ITERATIONS = wp.constant(40)  # beside two for each row


@wp.func(inline=False)
def add_gyroscopic_stiffness(chains: Chains, own: Mechanism, world: int) -> None:
    """To the `factors`. The forces are quadratic in the velocities, so central differences are exact."""
    for column in range(own.freedoms[0], own.freedoms[1]):
        middle = chains.middle[world, column]
        for side in range(-1, 2, 2):
            chains.middle[world, column] = middle + f64(side)
            find_forces(chains, own, world, chains.change)
            for row in range(own.freedoms[0], own.freedoms[1]):
                entry = entry_of(own, row, column)
                slope = f64(side) * chains.change[world, row] / TWO
                chains.factors[world, entry] = chains.factors[world, entry] - HALF * slope
        chains.middle[world, column] = middle


@wp.func(inline=True)
def find_change(chains: Chains, own: Mechanism, world: int) -> None:
    for k in range(own.freedoms[0], own.freedoms[1]):
        chains.middle[world, k] = chains.last[world, k] - chains.free[world, k]
    for k in range(own.freedoms[0], own.freedoms[1]):
        inertial = row_times(own, world, chains.inertial, k, chains.middle)
        chains.change[world, k] = chains.forces[world, k] + inertial
    add_row_forces(chains, own, world, chains.free, chains.change)
    solve(own, world, chains.factors, chains.change)


@wp.kernel
def predict(lanes: Lanes, clock: Clock, chains: Chains) -> None:
    for thread in share(lanes, wp.tid()):
        world = thread // chains.mechanisms.shape[0]
        own = chains.mechanisms[thread % chains.mechanisms.shape[0]]
        load_velocities(chains, own, world, chains.last)
        copy_vector(own, world, chains.last, chains.free)
        place_links(chains, own, world, chains.still, chains.starts)
        find_axes(chains, own, world, chains.starts)
        load_links(chains, own, world)
        is_sound = bool(True)
        is_settled = bool(False)
        is_brisk = bool(False)
        has_switched = bool(True)
        before = f64(HUGE)
        for iteration in range(MOST_ITERATIONS + 2 * (own.rows[1] - own.rows[0])):
            for k in range(own.freedoms[0], own.freedoms[1]):
                chains.middle[world, k] = HALF * (chains.last[world, k] + chains.free[world, k])
            if chains.dt * chains.dt * find_forces(chains, own, world, chains.forces) > BRISK:
                is_brisk = True
            if iteration == 0:
                find_inertia(chains, own, world)
                is_sound = set_rows(chains, own, world)
            if own.has_gauges == 1:
                place_links(chains, own, world, chains.free, chains.ahead)
                find_curves(chains, own, world, chains.free)
            if has_switched or is_brisk:
                scale_matrix(own, world, ONE, chains.inertial, chains.factors)
                add_row_stiffness(chains, own, world, chains.factors)
                if is_brisk:
                    add_gyroscopic_stiffness(chains, own, world)
                factorise(own, world, not is_brisk, chains.factors)
            find_change(chains, own, world)
            stride = foresee_rows(chains, own, world, chains.free, chains.change)
            size = f64(ZERO)
            enough = f64(ZERO)
            for k in range(own.freedoms[0], own.freedoms[1]):
                change = chains.change[world, k]
                velocity = chains.free[world, k] + stride * change
                chains.free[world, k] = velocity
                weight = chains.inertial[world, entry_of(own, k, k)]
                size += weight * change * change
                enough += weight * wp.where(own.has_gauges == 1, SETTLED_LOOP, SETTLED) * velocity * velocity
                enough += weight * ROUNDING / (chains.dt * chains.dt)
                is_sound = is_sound and wp.abs(velocity) < f64(1e30)
            has_switched = switch_rows(chains, own, world, chains.free, stride)
            is_settled = size <= enough and not has_switched
            if is_settled or not is_sound:
                break
            is_brisk = is_brisk or (size > BRISK * before and iteration > 1)
            before = wp.where(has_switched, HUGE, size)
        for index in range(own.coordinates[0], own.coordinates[1]):
            each = chains.coordinates[index]
            if each.crush > ZERO and chains.kinds[each.rows[0]] == PRESCRIBED:
                chains.free[world, each.freedom] = chains.rows[world, each.rows[0]].goal
        chains.unsettled[world, own.index] = wp.where(is_settled, 0, 1)
        if not is_sound:
            clock.failed[world] = 1
