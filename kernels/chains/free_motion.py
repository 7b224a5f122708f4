"""The velocities that a mechanism would have untouched, with its drives, limits and loops.

Forces that go with the square of the velocity are taken at the middle of the step, which keeps the energy.
A fixed-point iteration finds that middle, and where it would be slow, Newton's method.
"""

import warp as wp

from mime_warp.kernels.algebra import HALF, HUGE, ONE, TWO, ZERO, f64
from mime_warp.kernels.chains.coordinates import find_curves
from mime_warp.kernels.chains.dense import copy_vector, factorise, row_times, scale_matrix, solve
from mime_warp.kernels.chains.dynamics import find_forces, find_inertia, load_links
from mime_warp.kernels.chains.energy import find_middle, share_without_gain
from mime_warp.kernels.chains.kinematics import is_placed, load_velocities, place_links, place_start
from mime_warp.kernels.chains.laws import set_rows
from mime_warp.kernels.chains.model import Chains, Mechanism, entry_of
from mime_warp.kernels.chains.rows import add_row_forces, add_row_stiffness, foresee_rows, switch_rows
from mime_warp.kernels.lanes import Lanes, share
from mime_warp.kernels.step.model import Clock

wp.set_module_options({"enable_backward": False})

# Squares of the last change over the velocities, at which to stop. What is left is smaller by the turn.
SETTLED = f64(1e-9)
SETTLED_LOOP = f64(1e-16)
ROUNDING = f64(1e-24)  # the square of a move, in rad or m, that is too small to matter
BRISK = f64(0.1)  # the square of a turn in a step, or of a rate of convergence, that calls for Newton
DIVERGED = f64(1e4)  # the square of a growth of the change, in one iteration
MOST_ITERATIONS = wp.constant(30)  # beside two for each row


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
def find_change(chains: Chains, own: Mechanism, world: int, any_acts: bool) -> None:
    for k in range(own.freedoms[0], own.freedoms[1]):
        chains.middle[world, k] = chains.last[world, k] - chains.free[world, k]
    for k in range(own.freedoms[0], own.freedoms[1]):
        inertial = row_times(own, world, chains.inertial, k, chains.middle)
        chains.change[world, k] = chains.forces[world, k] + inertial
    if any_acts:
        add_row_forces(chains, own, world, chains.free, chains.change)
    solve(own, world, chains.factors, chains.change)


@wp.func(inline=True)
def take_stride(chains: Chains, own: Mechanism, world: int, turn: f64):  # type: ignore[no-untyped-def]
    """Along the `change`. Returns its size, a size too small to matter, and whether rows switched."""
    stride = foresee_rows(chains, own, world, chains.free, chains.change)
    settled = wp.where(own.has_gauges == 1, SETTLED_LOOP, SETTLED / wp.clamp(turn, SETTLED, ONE))
    size = f64(ZERO)
    enough = f64(ZERO)
    for k in range(own.freedoms[0], own.freedoms[1]):
        change = chains.change[world, k]
        velocity = chains.free[world, k] + stride * change
        chains.free[world, k] = velocity
        weight = chains.inertial[world, entry_of(own, k, k)]
        size += weight * change * change
        enough += weight * (settled * velocity * velocity + ROUNDING / (chains.dt * chains.dt))
    return size, enough, switch_rows(chains, own, world, chains.free, stride)


@wp.func(inline=True)
def iterate(chains: Chains, own: Mechanism, world: int, spin: f64, any_acts: bool, is_frozen: bool) -> f64:
    """From the forces at hand, which stay as they are if it `is_frozen`.

    `spin` is from `find_forces`, and `any_acts` from `set_rows`. Returns the new spin, or -1 if it fails.
    """
    fastest = f64(spin)
    is_brisk = bool(not is_frozen and own.has_rotors == 1)
    has_switched = bool(True)
    before = f64(HUGE)
    for iteration in range(MOST_ITERATIONS + 2 * (own.rows[1] - own.rows[0])):
        is_brisk = is_brisk or (not is_frozen and chains.dt * chains.dt * fastest > BRISK)
        if own.has_gauges == 1:
            place_links(chains, own, world, chains.free, chains.ahead)
            find_curves(chains, own, world, chains.free)
        if has_switched or is_brisk:
            scale_matrix(own, world, ONE, chains.inertial, chains.factors)
            if any_acts or iteration > 0:
                add_row_stiffness(chains, own, world, chains.factors)
            if is_brisk:
                add_gyroscopic_stiffness(chains, own, world)
            factorise(own, world, not is_brisk, chains.factors)
        find_change(chains, own, world, any_acts or iteration > 0)
        size, enough, switched = take_stride(
            chains, own, world, wp.where(is_brisk, ONE, chains.dt * chains.dt * fastest)
        )
        has_switched = switched
        if size <= enough and not has_switched:
            return fastest
        if not size < DIVERGED * before:
            break
        if not is_frozen:
            is_brisk = is_brisk or size > BRISK * before
            find_middle(chains, own, world)
            fastest = find_forces(chains, own, world, chains.forces)
        before = wp.where(has_switched, HUGE, size)
    return -ONE


@wp.func(inline=False)
def restrain(chains: Chains, own: Mechanism, world: int, is_lost: bool) -> bool:
    """Keep a step that is too long for the motion from making energy. Returns whether it had to."""
    if is_lost:
        copy_vector(own, world, chains.still, chains.middle)
        copy_vector(own, world, chains.last, chains.free)
        find_forces(chains, own, world, chains.forces)
        set_rows(chains, own, world)
    for attempt in range(wp.where(is_lost, 0, 1), 3):
        if attempt == 1:
            kept = share_without_gain(chains, own, world)
            if kept == ONE:
                return is_lost
            for k in range(own.freedoms[0], own.freedoms[1]):
                momentum = row_times(own, world, chains.inertial, k, chains.last)
                chains.forces[world, k] = kept * chains.forces[world, k] - (ONE - kept) * momentum
        else:
            iterate(chains, own, world, ZERO, True, True)
    return True


@wp.kernel
def predict(lanes: Lanes, clock: Clock, chains: Chains) -> None:
    for thread in share(lanes, wp.tid()):
        world = thread // chains.mechanisms.shape[0]
        own = chains.mechanisms[thread % chains.mechanisms.shape[0]]
        load_velocities(chains, own, world, chains.last)
        for k in range(own.freedoms[0], own.freedoms[1]):
            chains.free[world, k] = chains.last[world, k] + chains.trend[world, k]
        find_middle(chains, own, world)
        if not is_placed(chains, own, world):
            place_start(chains, own, world)
        load_links(chains, own, world)
        spin = find_forces(chains, own, world, chains.forces)
        find_inertia(chains, own, world)
        is_sound, any_acts = set_rows(chains, own, world)
        spin = iterate(chains, own, world, spin, any_acts, False)
        chains.unsettled[world, own.index] = 0
        if spin < ZERO or chains.dt * chains.dt * spin > BRISK:
            chains.unsettled[world, own.index] = int(restrain(chains, own, world, spin < ZERO))
        for k in range(own.freedoms[0], own.freedoms[1]):
            is_sound = is_sound and wp.abs(chains.free[world, k]) < f64(1e30)
        for index in range(own.coordinates[0], own.coordinates[1]):
            each = chains.coordinates[index]
            if each.crush > ZERO:
                chains.free[world, each.freedom] = chains.rows[world, each.rows[0]].goal
        if not is_sound:
            clock.failed[world] = 1
